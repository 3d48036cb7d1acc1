"""One thing to explain: a diagram or an average of some, a class, and the model's own outputs."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.blocks import Block, keep_players
from tdaxai.landscapeshap.closed_form import linear_credit
from tdaxai.landscapeshap.inputs.featurizers import Selection
from tdaxai.landscapeshap.inputs.pipeline import KnownPipeline
from tdaxai.landscapeshap.inputs.samples import Average
from tdaxai.landscapeshap.sampled.incremental import Cells, coalition_features, flatten_blocks
from tdaxai.landscapeshap.structure import tree_scores
from tdaxai.landscapeshap.trees.split_counts import Counts
from tdaxai.landscapeshap.walk import Walk
from tdaxai.models.model import Model

UNFAITHFUL = "The parsed model departs from the model's own output, so the model itself was called."

# A parsed form is compared with the user's steps until it has agreed on this many arrivals.
ENOUGH_ARRIVALS = 64
# In single precision any diagram may round its way across a threshold, so each is compared.
SINGLE_PRECISION_ARRIVALS = 512


class LinearCredit(NamedTuple):
    """An affine model's weights and intercept, the credits, and the players that it sees."""

    weights: Floats
    intercept: float
    values: Floats
    seen: Bools


@dataclass
class Problem:
    """A score column, with the user's own scores on the empty and on the whole diagram."""

    average: Average
    model: Model
    column: int
    empty: Floats
    whole: Floats
    notes: list[str] = field(default_factory=list, kw_only=True)

    @property
    def base_value(self) -> float:
        return float(self.empty[self.column])

    @property
    def prediction(self) -> float:
        return float(self.whole[self.column])

    @property
    def n_cut_off(self) -> int:
        """The number of bars that are known to run past the end of a grid."""
        return 0

    def result(self, values: Floats, method: str, n_unseen: int, **fields: Any) -> Explanation:
        """An explanation with these credits, known exactly."""
        diagram = self.average.diagram
        notes = list(self.notes)
        if n_cut_off := self.n_cut_off:
            notes.append(
                f"The grid ends before {n_cut_off} of the {len(values)} bars. "
                "What runs past its end gets no credit."
            )
        if n_unseen:
            notes.append(f"The model cannot see {n_unseen} of the {len(values)} points.")
        fields = {"base_value": self.base_value, "prediction": self.prediction} | fields
        return Explanation(
            **fields,
            values=values,
            lower=values,
            upper=values,
            method=method,
            **self.model.describe(self.column, len(self.whole)),
            notes=tuple(notes),
            points=diagram.points,
            dims=diagram.dims,
            sources=self.average.sources if len(self.average.parts) > 1 else None,
        )


@dataclass
class KnownProblem(Problem):
    """A problem whose featurizer is parsed. Each parsed form is checked before it is used.

    Attributes
    ----------
    features : ndarray
        What the user's own featurizer gives for the whole diagram.
    """

    pipeline: KnownPipeline
    features: Floats

    @cached_property
    def selections(self) -> list[list[Selection]]:
        return [self.pipeline.select(part) for part in self.average.parts]

    @cached_property
    def blocks(self) -> list[Block]:
        shares = zip(self.selections, self.average.starts, self.average.weights, strict=False)
        return [block for share in shares for block in self.pipeline.blocks(*share)]

    @cached_property
    def cells(self) -> Cells:
        return flatten_blocks(self.blocks, self.average.starts[-1], self.pipeline.width)

    @property
    def n_cut_off(self) -> int:
        return sum(map(self.pipeline.n_cut_off, self.selections))

    @cached_property
    def linear(self) -> LinearCredit | None:
        """The closed form, if the model is affine and the credits add up to its own outputs."""
        affine = self.pipeline.affine
        if affine is None:
            return None
        weights = affine.matrix[:, self.column]
        intercept = float(affine.offset[self.column])
        n_players = self.average.starts[-1]
        values, seen = linear_credit(self.blocks, weights, n_players)

        def follows(walk: Walk) -> bool:
            blocks = keep_players(self.blocks, walk.players)
            parts = [keep_players(blocks, np.flatnonzero(mask)) for mask in walk.masks]
            sums = [linear_credit(part, weights, len(walk.players))[0].sum() for part in parts]
            return self._agrees(intercept + np.array(sums), walk.scores[:, self.column])

        own = np.array([self.base_value, self.prediction])
        ends = np.array([intercept, intercept + values.sum()])
        if self._agrees(ends, own) and self._passes(("closed form", self.column), follows):
            return LinearCredit(weights, intercept, values, seen)
        return None

    def has_its_features(self) -> bool:
        """Whether the cells give what the user's own featurizer gives."""
        everyone = np.arange(self.average.starts[-1])
        whole = coalition_features(self.cells, everyone, everyone[None] >= 0)

        def follows(walk: Walk) -> bool:
            columns = coalition_features(self.cells, walk.players, walk.masks)
            features = self.pipeline.joined(columns)
            if not self._is_single_precision and np.array_equal(features, walk.features):
                return True
            # However close the features are, their rounding may move them across a threshold.
            is_close = _are_close(features, walk.features)
            return is_close and self._agrees(self.model.scores(columns), walk.scores)

        is_whole = _are_close(self.pipeline.joined(whole), self.features[None])
        return is_whole and self._passes("cells", follows)

    @cached_property
    def counts(self) -> Counts | str:
        """The trees' splits as counts of points, or why they are not."""
        counts = self.pipeline.counts(self.cells, len(self.average.parts))
        ensemble = self.pipeline.ensemble
        if isinstance(counts, str) or ensemble is None:
            return counts
        n_players = self.average.starts[-1]

        def gives(own: Floats, places: Ints, sizes: Ints) -> bool:
            scores = tree_scores(ensemble, counts, places, sizes)
            return self._agrees(scores, own, ensemble.resolution)

        def follows(walk: Walk) -> bool:
            places = np.full(n_players, n_players)
            places[walk.players] = np.arange(1, len(walk.scores))
            return gives(walk.scores, places, np.arange(len(walk.scores)))

        all_at_once = np.ones(n_players, dtype=np.int64)
        ends = np.array([0, n_players])
        if gives(np.array([self.empty, self.whole]), all_at_once, ends) and self._passes(
            "counts", follows
        ):
            return counts
        return "their parsed copy departs from the model's own output"

    @cached_property
    def _dtypes(self) -> frozenset[np.dtype[Any]]:
        given = [selection.points for part in self.selections for selection in part]
        return frozenset(array.dtype for array in [*given, self.features])

    @property
    def _is_single_precision(self) -> bool:
        return any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in self._dtypes)

    @property
    def _is_always_compared(self) -> bool:
        return self.pipeline.affine is None and self._is_single_precision

    @cached_property
    def _walk(self) -> Walk:
        length = SINGLE_PRECISION_ARRIVALS if self._is_always_compared else ENOUGH_ARRIVALS
        return Walk(self.pipeline.own, self.average, length, self.pipeline.width)

    def _agrees(self, parsed: Floats, own: Floats, resolution: float = 0.0) -> bool:
        return self.pipeline.own.model.agrees(parsed, own, resolution)

    def _passes(self, form: Hashable, follows: Callable[[Walk], bool]) -> bool:
        """Whether a parsed form follows the user's own steps, point by point."""
        n_passed = self.pipeline.n_passed
        key = (form, self._dtypes)
        is_settled = n_passed.get(key, 0) >= ENOUGH_ARRIVALS
        if is_settled and not self._is_always_compared:
            return True
        if not self.average.starts[-1]:
            return True
        passes = follows(self._walk)
        # A form that has failed once is compared for every diagram.
        n_passed[key] = n_passed.get(key, 0) + (len(self._walk.players) if passes else -math.inf)
        return passes


def linear_weights(problem: KnownProblem) -> Floats | None:
    """A weight per feature, if the model is affine and these give its own outputs."""
    return None if problem.linear is None else problem.linear.weights


def _are_close(parsed: Floats, own: Floats) -> bool:
    """Whether two tables of features agree to single precision."""
    if parsed.shape != own.shape:
        return False
    return bool(np.abs(parsed - own).max(initial=0.0) <= 1e-6 * np.abs(own).max(initial=0.0))
