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
from tdaxai.landscapeshap.inputs.own_steps import OwnSteps
from tdaxai.landscapeshap.inputs.pipeline import KnownPipeline
from tdaxai.landscapeshap.inputs.samples import Average
from tdaxai.landscapeshap.sampled.cells import Cells, coalition_features, flatten_blocks
from tdaxai.landscapeshap.structure import Structure
from tdaxai.landscapeshap.trees.split_counts import Counts, read_counts, scores_along
from tdaxai.landscapeshap.walk import Walk
from tdaxai.models import checks
from tdaxai.models.model import Model
from tdaxai.models.probes import threshold_rows

# A parsed form is compared with the user's steps until it has agreed on this many arrivals.
ENOUGH_ARRIVALS = 64
# Where any diagram may round its way across a threshold, each is compared on this many.
ROUNDING_ARRIVALS = 512


class LinearCredit(NamedTuple):
    """An affine model's weights and intercept, the credits, and the players that it sees."""

    weights: Floats
    intercept: float
    values: Floats
    seen: Bools


@dataclass
class Problem:
    """A score column, with the scores of the user's `own` steps on the empty and whole diagram."""

    average: Average
    own: OwnSteps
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

    def check_repeatable(self) -> None:
        """Refuse steps that give other scores when they are asked about each end alone."""

        def ask() -> Floats:
            wholes = [[part.whole_source()] for part in self.average.parts]
            empties = [[part.empty_source()] for part in self.average.parts]
            return np.vstack(
                [self.own.answer(self.average, end).scores for end in (wholes, empties)]
            )

        earlier = np.array([self.whole, self.empty])
        spread = float(np.ptp(earlier, axis=0).max())
        checks.check_repeatable(self.own.model, earlier, ask(), ask, spread)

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

    @property
    def structure(self) -> Structure:
        """What can be read of the score column."""
        return self.pipeline.structure(self.column)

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
        if self.structure.linear is None:
            return None
        weights, intercept = self.structure.linear
        n_players = self.average.starts[-1]
        values, seen = linear_credit(self.blocks, weights, n_players)

        def follows(walk: Walk) -> bool:
            blocks = keep_players(self.blocks, walk.players)
            parts = [keep_players(blocks, np.flatnonzero(mask)) for mask in walk.masks]
            sums = [linear_credit(part, weights, len(walk.players))[0].sum() for part in parts]
            return self.agrees(intercept + np.array(sums), walk.scores[:, self.column])

        own = np.array([self.base_value, self.prediction])
        ends = np.array([intercept, intercept + values.sum()])
        if self.agrees(ends, own) and self._passes(("closed form", self.column), follows):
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
            return is_close and self.agrees(self.model.scores(columns), walk.scores)

        is_whole = _are_close(self.pipeline.joined(whole), self.features[None])
        return is_whole and self._passes("cells", follows)

    @cached_property
    def counts(self) -> list[Counts] | str:
        """For a model of trees and affine terms, each ensemble's splits as counts of points.

        Otherwise, why they are not.
        """
        structure = self.structure
        if len(self.average.parts) > 1 or self.cells.vectors.shape[1]:
            return "the features are not the landscapes of one diagram"
        counts = []
        for term in structure.trees:
            own = read_counts(term.score.trees, structure.inputs, self.cells)
            if isinstance(own, str):
                return own
            counts.append(own)
        n_players = self.average.starts[-1]

        def gives(own: Floats, places: Ints, sizes: Ints) -> bool:
            scores = self._scores_by_counts(counts, places, sizes)
            # A constant term is left out of the counts, and has no part in the credit.
            return self.agrees(scores - scores[0] + own[0], own)

        def follows(walk: Walk) -> bool:
            places = np.full(n_players, n_players)
            places[walk.players] = np.arange(1, len(walk.scores))
            sizes = np.arange(len(walk.scores))
            return gives(walk.scores[:, self.column], places, sizes) and self._splits_hold(walk)

        ends = np.array([self.base_value, self.prediction])
        all_at_once = np.ones(n_players, dtype=np.int64)
        has_the_ends = gives(ends, all_at_once, np.array([0, n_players]))
        if has_the_ends and self._passes(("counts", self.column), follows):
            return counts
        return "their parsed copy departs from the model's own output"

    def _scores_by_counts(self, counts: list[Counts], places: Ints, sizes: Ints) -> Floats:
        """The score after each of `sizes` arrivals, but for a constant."""
        scores = np.zeros(len(sizes))
        for term, own in zip(self.structure.trees, counts, strict=True):
            scores += term.weight * scores_along(term.score, own, places, sizes)
        if self.structure.weights is not None:
            players = np.flatnonzero(places <= sizes[-1])
            masks = places[players] <= sizes[:, None]
            scores += coalition_features(self.cells, players, masks) @ self.structure.weights
        return scores

    def _splits_hold(self, walk: Walk) -> bool:
        """Whether the trees, as read, give the model's output on both sides of some thresholds."""
        formula = self.structure.formula
        inputs = self.structure.inputs
        everyone = np.arange(self.average.starts[-1])
        whole = coalition_features(self.cells, everyone, everyone[None] >= 0)
        some = coalition_features(self.cells, walk.players, walk.masks[:: len(walk.masks) // 8 + 1])
        rows = np.vstack([whole, some])
        rows = np.vstack([whole, threshold_rows(formula, inputs, rows, inputs.coded)])
        own = inputs.apply(self.model.scores, rows)[:, self.column]
        return checks.compare(formula, self.model, self.column, inputs, rows, own).is_faithful

    @cached_property
    def _dtypes(self) -> frozenset[np.dtype[Any]]:
        given = [selection.points for part in self.selections for selection in part]
        return frozenset(array.dtype for array in [*given, self.features])

    @property
    def _is_single_precision(self) -> bool:
        return any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in self._dtypes)

    @cached_property
    def rounding_may_decide(self) -> bool:
        """Whether the model may jump, and the parsed features may differ in their last bits.

        They may in single precision, and where fractions are added up in another order.
        """
        if self.structure.linear or self.structure.smooth:
            return False
        vectors = self.cells.vectors
        adds_fractions = len(self.average.parts) > 1 or bool((vectors != vectors.round()).any())
        return adds_fractions or self._is_single_precision

    @cached_property
    def _walk(self) -> Walk:
        length = ROUNDING_ARRIVALS if self.rounding_may_decide else ENOUGH_ARRIVALS
        return Walk(self.own, self.average, length, self.pipeline.width)

    def agrees(self, parsed: Floats, own: Floats) -> bool:
        """Whether some scores are those of the user's steps, but for rounding."""
        return checks.agrees(self.own.model, parsed, own, self.structure.formula)

    def _passes(self, form: Hashable, follows: Callable[[Walk], bool]) -> bool:
        """Whether a parsed form follows the user's own steps, point by point."""
        n_passed = self.pipeline.n_passed
        key = (form, self._dtypes)
        is_settled = n_passed.get(key, 0) >= ENOUGH_ARRIVALS
        if is_settled and not self.rounding_may_decide:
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
