"""One output of a model as a formula, in which what jumps is kept apart from what is smooth.

The parts that jump are *plateaus*: their `hold` gives values that stay the same between two
crossings. A formula takes those values from its `Site`, so it is smooth in the site's rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.model import Model
from tdaxai.models.smooth import Network, Smooth
from tdaxai.paths.front import Front
from tdaxai.paths.geometry.segments import sum_by
from tdaxai.paths.woods import Woods
from tdaxai.tabular.table import BATCH_CELLS, Table


class Site(NamedTuple):
    """Rows of a table, and what each plateau holds there. A flat formula needs no rows.

    `fronts` may hold a faster form of some of the formula's fronts.
    """

    table: Table
    rows: Any
    held: dict[Any, Floats]
    fronts: dict[Front, Callable[[Floats], Floats]]

    def through(self, front: Front, rows: Floats) -> Floats:
        return self.fronts[front](rows) if front in self.fronts else front(self.table, rows)


class Linear(NamedTuple):
    """A weighted sum."""

    weights: Floats
    offset: float

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.offset

    def gradient(self, inputs: Floats) -> Floats:
        return np.broadcast_to(self.weights, inputs.shape)


class Calibration(NamedTuple):
    """One class's probability, from the score of each class, or of the second of two."""

    calibrators: list[Any]
    column: int

    def __call__(self, scores: Floats) -> Floats:
        if len(self.calibrators) == 1:  # two classes, or a temperature
            chances = self.calibrators[0].predict(scores)
            return (chances.T if chances.ndim == 2 else (1 - chances, chances))[self.column]
        pairs = zip(self.calibrators, scores.T, strict=True)
        chances = np.array([each.predict(score) for each, score in pairs])
        chances[:, ~chances.any(axis=0)] = 1.0
        return chances[self.column] / chances.sum(axis=0)

    def gradient(self, scores: Floats) -> Floats:
        return slopes_of(self.__call__, scores)


def slopes_of(function: Callable[[Floats], Floats], scores: Floats) -> Floats:
    """The gradient of a cheap function of a few scores, whose scale is about 1."""
    steps = 1e-6 * np.eye(scores.shape[1])
    return np.column_stack([function(scores + s) - function(scores - s) for s in steps]) / 2e-6


class Formula:
    """A number for each row.

    Attributes
    ----------
    is_flat : bool
        Whether it changes only where a plateau does.
    has_gradient, calls_model : bool
        Whether `change` works, and whether `value` calls the user's model.
    width, n_kinks : int
        The most numbers that it holds for a row, and about how often it bends along a leg.
    """

    is_flat = True
    has_gradient = True
    calls_model = False
    width = 1
    n_kinks = 0

    def batch_size(self, table: Table) -> int:
        """How many rows to evaluate at once."""
        return min(table.batch_size, BATCH_CELLS // self.width) // 4 + 1

    def value(self, site: Site) -> Floats:
        raise NotImplementedError

    def change(self, site: Site, shift: Floats) -> Floats:
        """The gradient times a small shift of each row, feature by feature."""
        return np.zeros(shift.shape)

    def plateaus(self) -> Iterator[Any]:
        """Each is a `Woods`, a `Stepwise` or a `Machine`."""
        return iter(())

    def fronts(self) -> Iterator[Front]:
        """The fronts of the smooth parts, if each of their columns comes from one feature."""
        return iter(())

    def woods(self) -> list[Woods]:
        """All the trees inside."""
        groups = ([p] if isinstance(p, Woods) else p.members for p in self.plateaus())
        return list(dict.fromkeys(woods for group in groups for woods in group))

    def site(self, table: Table, rows: Floats) -> Site:
        """The site at which the formula gives the model's output on the rows."""
        return Site(
            table, rows, {p: p.hold(table, rows) for p in dict.fromkeys(self.plateaus())}, {}
        )


@dataclass(eq=False)
class TreeScore(Formula):
    """One output column of a tree ensemble."""

    trees: Woods
    column: int

    def value(self, site: Site) -> Floats:
        sums = site.held[self.trees]
        link = self.trees.ensemble.link
        return (sums if link is None else link(sums))[:, self.column]

    def plateaus(self) -> Iterator[Woods]:
        yield self.trees


@dataclass(eq=False)
class Stepwise(Formula):
    """Any function of nothing but trees, such as a vote: the model itself gives its values."""

    model: Model
    column: int
    members: list[Woods]

    def hold(self, table: Table, rows: Floats) -> Floats:
        return table.apply(self.model.scores, rows)

    def value(self, site: Site) -> Floats:
        return site.held[self][:, self.column]

    def plateaus(self) -> Iterator["Stepwise"]:
        yield self


class Opaque(Formula):
    """A model that can only be called, perhaps with a gradient that its user wrote."""

    is_flat = False
    calls_model = True

    def __init__(self, model: Model, column: int, gradient: Callable[..., Any] | None) -> None:
        self.model = model
        self.column = column
        self.gradient = gradient
        self.has_gradient = gradient is not None

    def value(self, site: Site) -> Floats:
        return site.table.apply(self.model.scores, site.rows)[:, self.column]

    def change(self, site: Site, shift: Floats) -> Floats:
        slopes = np.where(shift != 0, site.table.apply(self._slopes, site.rows), 0.0)
        if not np.isfinite(slopes).all():
            raise ValueError("The gradient is NaN or inf on a path. Fix it, or leave it out.")
        return slopes * shift

    def _slopes(self, rows: Any) -> Floats:
        assert self.gradient is not None
        slopes = np.asarray(self.gradient(rows), dtype=float)
        if slopes.ndim == 3 and slopes.shape[1] > self.column:
            slopes = slopes[:, self.column]
        if slopes.shape != rows.shape:
            raise ValueError(
                f"The gradient has shape {slopes.shape} for rows of shape {rows.shape}. "
                "It must be (rows, features), or (rows, outputs, features)."
            )
        return slopes


class Composite(Formula):
    """A weighted sum or a smooth model, of other formulas and then of a front's columns."""

    def __init__(
        self, top: Linear | Smooth | Calibration, members: list[Formula], front: Front | None
    ) -> None:
        self.top = top
        self.members = members
        self.front = front
        self.is_flat = front is None and all(member.is_flat for member in members)
        widths = [1, *(member.width for member in members), front.width if front else 0]
        self.n_kinks = sum(member.n_kinks for member in members)
        self._relu = None
        if isinstance(top, Smooth):
            widths.append(top.core.first.shape[1])
            if isinstance(top.core, Network) and top.core.activation == "relu" and not members:
                self._relu = top.core
                self.n_kinks += sum(map(len, top.core.biases)) // 2
        self.width = max(widths)
        self.calls_model = any(member.calls_model for member in members)
        self.has_gradient = all(member.has_gradient for member in members) and (
            front is None or front.lineage.is_columnwise
        )

    def value(self, site: Site) -> Floats:
        return self.top(self._inputs(site))

    def change(self, site: Site, shift: Floats) -> Floats:
        slopes = self._top_gradient(site)
        total = np.zeros(shift.shape)
        for slope, member in zip(slopes.T, self.members, strict=False):
            if not member.is_flat:
                total += slope[:, None] * member.change(site, shift)
        if self.front is None:
            return total
        slopes = slopes[:, len(self.members) :]
        if not self.front.steps:
            return total + slopes * shift
        ahead, behind = (site.through(self.front, site.rows + step) for step in (shift, -shift))
        return total + by_owner(slopes * (ahead - behind) / 2, self.front, shift.shape[1])

    def plateaus(self) -> Iterator[Any]:
        return (plateau for member in self.members for plateau in member.plateaus())

    def fronts(self) -> Iterator[Front]:
        yield from (front for member in self.members for front in member.fronts())
        if self.front is not None and self.front.lineage.is_columnwise:
            yield self.front

    def kinks(self, table: Table, starts: Floats, ends: Floats) -> tuple[Ints, Floats]:
        """Where a ReLU network bends between pairs of rows: the pair, and the share of the way."""
        found = [m.kinks(table, starts, ends) for m in self.members if isinstance(m, Composite)]
        if self._relu and self.front and isinstance(self.top, Smooth):
            start, end = (self.top.front(self.front(table, rows)) for rows in (starts, ends))
            found.append(_relu_kinks(self._relu, start, end))
        pairs, shares = zip((np.zeros(0, dtype=np.int64), np.zeros(0)), *found, strict=True)
        return np.concatenate(pairs), np.concatenate(shares)

    def _top_gradient(self, site: Site) -> Floats:
        return self.top.gradient(self._inputs(site))

    def _inputs(self, site: Site) -> Floats:
        columns = [member.value(site) for member in self.members]
        if self.front is not None:
            columns.append(site.through(self.front, site.rows))
        return columns[0] if len(columns) == 1 and not self.members else np.column_stack(columns)


def by_owner(columns: Floats, front: Front, n_features: int) -> Floats:
    """Credit for a front's columns, as credit for the features behind them."""
    return sum_by(front.lineage.owner, columns.T, n_features).T


def _relu_kinks(network: Network, start: Floats, end: Floats) -> tuple[Ints, Floats]:
    """Each layer's sums are linear between the kinks of the layers before it."""
    pair = np.repeat(np.arange(len(start)), 2)
    share = np.tile([0.0, 1.0], len(start))
    for depth in range(1, len(network.weights)):
        values = start[pair] + share[:, None] * (end - start)[pair]
        for weights, bias in zip(network.weights[:depth], network.biases, strict=False):
            sums = values @ weights + bias
            values = np.maximum(sums, 0.0)
        turns = (sums[:-1] * sums[1:] < 0) & (pair[:-1] == pair[1:])[:, None]
        at, unit = np.nonzero(turns)
        part = sums[at, unit] / (sums[at, unit] - sums[at + 1, unit])
        pair = np.concatenate([pair, pair[at]])
        share = np.concatenate([share, share[at] + part * (share[at + 1] - share[at])])
        order = np.lexsort((share, pair))
        pair = pair[order]
        share = share[order]
    return pair, share
