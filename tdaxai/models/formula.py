"""One output of a model as a tree of parts, in which what jumps is kept apart from what is smooth.

A part that jumps has a *state*, such as the sums of the leaves that a row reaches, which stays the
same between two jumps. A formula takes the states from its `Site`, so that it is smooth in the
site's rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.affine import Linear
from tdaxai.models.model import Model
from tdaxai.models.networks import Network
from tdaxai.models.preprocessing import BATCH_CELLS, Front, Inputs
from tdaxai.models.smooth import Smooth
from tdaxai.models.trees.ensemble import Ensemble


class JumpingPart(Protocol):
    """A part of a formula whose state changes only by jumps."""

    def state(self, inputs: Inputs, rows: Floats) -> Floats:
        """A row of numbers for each row."""

    def tree_parts(self) -> list["TreePart"]:
        """The trees at whose splits it jumps."""


class Site(NamedTuple):
    """Rows, and the state of each jumping part there. A flat formula needs only the states.

    `fronts` may hold a faster form of some of the formula's fronts.
    """

    inputs: Inputs
    rows: Floats
    states: dict[Any, Floats]
    fronts: dict[Front, Callable[[Floats], Floats]]

    def through(self, front: Front, rows: Floats) -> Floats:
        """A front's columns."""
        return self.fronts[front](rows) if front in self.fronts else front(self.inputs, rows)


class Formula:
    """A number for each row.

    Attributes
    ----------
    is_flat : bool
        Whether it changes only where a state does.
    has_gradient : bool
        Whether `change` works.
    is_analytic : bool
        Whether `change` works without numerical differentiation.
    calls_model : bool
        Whether `value` calls something that was not read, which may do anything.
    width, n_kinks : int
        The most numbers that it holds for a row, and about how often it bends along a line.
    notes : tuple of str
        Why parts of a known kind were not read.
    """

    is_flat = True
    has_gradient = True
    is_analytic = True
    calls_model = False
    width = 1
    n_kinks = 0
    notes: tuple[str, ...] = ()

    def __call__(self, inputs: Inputs, rows: Floats) -> Floats:
        """The model's output on the rows, according to the formula."""
        size = self.batch_size(inputs)
        batches = np.split(rows, range(size, len(rows), size))
        return np.concatenate([self.value(self.site(inputs, batch)) for batch in batches])

    def value(self, site: Site) -> Floats:
        """The output at a site."""
        raise NotImplementedError

    def change(self, site: Site, shift: Floats) -> Floats:
        """The gradient times a small shift of each row, feature by feature."""
        return np.zeros(shift.shape)

    def jumping_parts(self) -> Iterator[JumpingPart]:
        """The parts that have a state."""
        return iter(())

    def fronts(self) -> Iterator[Front]:
        """The fronts of the smooth parts, if each of their columns comes from one feature."""
        return iter(())

    def summands(self, weight: float = 1.0) -> Iterator[tuple[float, "Formula"]]:
        """Weights and formulas that add up to `weight` times this one, but for a constant."""
        yield weight, self

    def tree_parts(self) -> list["TreePart"]:
        """All the trees inside."""
        parts = (trees for part in self.jumping_parts() for trees in part.tree_parts())
        return list(dict.fromkeys(parts))

    def site(self, inputs: Inputs, rows: Floats) -> Site:
        """The site at which the formula gives the model's output on the rows."""
        states = {part: part.state(inputs, rows) for part in dict.fromkeys(self.jumping_parts())}
        return Site(inputs, rows, states, {})

    def batch_size(self, inputs: Inputs) -> int:
        """How many rows to evaluate at once."""
        return min(inputs.batch_size, BATCH_CELLS // self.width) // 4 + 1


class TreePart:
    """The trees of a model, behind a front that makes each column from one feature.

    Attributes
    ----------
    magnitude : float
        The size of the numbers that the trees add up, which sets their rounding.
    """

    def __init__(self, model: Model, ensemble: Ensemble, front: Front) -> None:
        self.model = model
        self.ensemble = ensemble
        self.front = front
        self.magnitude = float(np.abs(ensemble.value).max() + np.abs(ensemble.offset).max())

    def state(self, inputs: Inputs, rows: Floats) -> Floats:
        """The sums of the trees, before any link."""
        return self.encode(inputs, rows, self.ensemble.sums)

    def tree_parts(self) -> list["TreePart"]:
        return [self]

    def encode(self, inputs: Inputs, rows: Floats, then: Callable[[Floats], Floats]) -> Floats:
        """A function of the numbers that the splits compare, applied a batch at a time."""

        def finish(columns: Any) -> Floats:
            return then(self.ensemble.encode(columns))

        may_round = self.ensemble.rounds_integers and inputs.form == "array"
        if (may_round or self.ensemble.to_codes is not None) and self.front.is_idle(inputs):
            return inputs.apply(finish, rows)
        return self.front(inputs, rows, finish)


class BorderPart(TreePart):
    """Splits that only say where a model may jump. It may also jump at any discrete feature."""


@dataclass(eq=False)
class TreeScore(Formula):
    """One output column of a tree ensemble."""

    trees: TreePart
    column: int

    def value(self, site: Site) -> Floats:
        return self.trees.ensemble.linked(site.states[self.trees])[:, self.column]

    def jumping_parts(self) -> Iterator[JumpingPart]:
        yield self.trees


@dataclass(eq=False)
class FunctionOfTrees(Formula):
    """Any function of nothing but trees, such as a vote. The model itself gives its values."""

    model: Model
    column: int
    members: list[TreePart]

    def state(self, inputs: Inputs, rows: Floats) -> Floats:
        """The model's own scores."""
        return inputs.apply(self.model.scores, rows)

    def value(self, site: Site) -> Floats:
        return site.states[self][:, self.column]

    def jumping_parts(self) -> Iterator[JumpingPart]:
        yield self

    def tree_parts(self) -> list[TreePart]:
        return self.members


class Opaque(Formula):
    """A model that can only be called, perhaps with a gradient that its user wrote."""

    is_flat = False
    calls_model = True

    def __init__(
        self,
        model: Model,
        column: int,
        notes: tuple[str, ...] = (),
        gradient: Callable[[Any], Any] | None = None,
    ) -> None:
        self.model = model
        self.column = column
        self.notes = notes
        self._gradient = gradient or model.gradient_of(column)
        self.has_gradient = self.is_analytic = self._gradient is not None

    def value(self, site: Site) -> Floats:
        return site.inputs.apply(self.model.scores, site.rows)[:, self.column]

    def change(self, site: Site, shift: Floats) -> Floats:
        slopes = np.where(shift != 0, site.inputs.apply(self._slopes, site.rows), 0.0)
        if not np.isfinite(slopes).all():
            raise ValueError("The gradient is NaN or inf on a path. Fix it, or leave it out.")
        return slopes * shift

    def _slopes(self, rows: Any) -> Floats:
        assert self._gradient is not None
        slopes = np.asarray(self._gradient(rows), dtype=float)
        if slopes.ndim == 3 and slopes.shape[1] > self.column:
            slopes = slopes[:, self.column]
        if slopes.shape != rows.shape:
            raise ValueError(
                f"The gradient has shape {slopes.shape} for rows of shape {rows.shape}. "
                "It must be (rows, features), or (rows, outputs, features)."
            )
        return slopes


class Head(Protocol):
    """A differentiable function of some columns."""

    def __call__(self, columns: Floats, /) -> Floats:
        """A number for each row."""

    def gradient(self, columns: Floats, /) -> Floats:
        """The gradient at each row."""


class Composite(Formula):
    """A `head` on the values of other formulas, followed by the columns of a front."""

    def __init__(self, head: Head, members: list[Formula], front: Front | None) -> None:
        self.head = head
        self.members = members
        self.front = front
        self.is_flat = front is None and all(member.is_flat for member in members)
        self.has_gradient = all(member.has_gradient for member in members)
        self.is_analytic = isinstance(head, Linear | Smooth)
        self.is_analytic &= all(member.is_analytic for member in members)
        self.calls_model = any(member.calls_model for member in members)
        self.width = max([1, *(member.width for member in members)])
        self.n_kinks = sum(member.n_kinks for member in members)
        self.notes = tuple(dict.fromkeys(note for member in members for note in member.notes))
        if front is not None:
            self.has_gradient &= front.lineage.is_columnwise
            self.is_analytic &= front.lineage.is_columnwise and front.is_straight
            self.calls_model |= not front.lineage.is_known
            self.width = max(self.width, front.width)
        self._relu: Network | None = None
        if isinstance(head, Smooth):
            self.width = max(self.width, head.core.first.shape[1])
            if isinstance(head.core, Network) and head.core.activation == "relu" and not members:
                self._relu = head.core
                self.n_kinks += sum(map(len, head.core.biases)) // 2

    def value(self, site: Site) -> Floats:
        return self.head(self.head_inputs(site))

    def change(self, site: Site, shift: Floats) -> Floats:
        slopes = self.head_gradient(site)
        total = np.zeros(shift.shape)
        for slope, member in zip(slopes.T, self.members, strict=False):
            if not member.is_flat:
                total += slope[:, None] * member.change(site, shift)
        if self.front is None:
            return total
        slopes = slopes[:, len(self.members) :]
        if not self.front.steps:
            return total + slopes * shift
        ahead = site.through(self.front, site.rows + shift)
        behind = site.through(self.front, site.rows - shift)
        return total + self.front.sum_by_feature(slopes * (ahead - behind) / 2)

    def jumping_parts(self) -> Iterator[JumpingPart]:
        return (part for member in self.members for part in member.jumping_parts())

    def fronts(self) -> Iterator[Front]:
        yield from (front for member in self.members for front in member.fronts())
        if self.front is not None and self.front.lineage.is_columnwise:
            yield self.front

    def summands(self, weight: float = 1.0) -> Iterator[tuple[float, Formula]]:
        if not isinstance(self.head, Linear) or not self.members:
            yield weight, self
            return
        for member, share in zip(self.members, self.head.weights, strict=False):
            yield from member.summands(weight * share)
        if self.front is not None:
            own = Linear(self.head.weights[len(self.members) :], 0.0)
            yield weight, Composite(own, [], self.front)

    def kinks(self, inputs: Inputs, starts: Floats, ends: Floats) -> tuple[Ints, Floats]:
        """Where a ReLU network bends between pairs of rows: the pair, and the share of the way."""
        found: list[tuple[Ints, Floats]] = [(np.zeros(0, dtype=np.int64), np.zeros(0))]
        found += [m.kinks(inputs, starts, ends) for m in self.members if isinstance(m, Composite)]
        if self._relu and self.front and isinstance(self.head, Smooth):
            start, end = (self.head.front(self.front(inputs, rows)) for rows in (starts, ends))
            found.append(self._relu.relu_kinks(start, end))
        pairs, shares = zip(*found, strict=True)
        return np.concatenate(pairs), np.concatenate(shares)

    def head_gradient(self, site: Site) -> Floats:
        """The gradient with respect to the head's inputs."""
        return self.head.gradient(self.head_inputs(site))

    def head_inputs(self, site: Site) -> Floats:
        """The members' values, and then the front's columns."""
        columns = [member.value(site) for member in self.members]
        if self.front is not None:
            columns.append(site.through(self.front, site.rows))
        return np.column_stack(columns) if self.members else columns[0]
