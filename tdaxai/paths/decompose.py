"""A formula as a sum of terms, each with its own fastest way to credit, which is linear."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.affine import Linear
from tdaxai.models.arrays import dense
from tdaxai.models.formula import Composite, Formula, TreePart, TreeScore
from tdaxai.models.preprocessing import Front
from tdaxai.paths.geometry.segments import Segments, sum_by
from tdaxai.paths.gig.corners import Effort, merge_crossings
from tdaxai.paths.gig.piecewise import Flows, Jumps, Marks, Walk
from tdaxai.paths.gig.timeline import Timeline, switches
from tdaxai.paths.gig.tree_paths import TreePaths
from tdaxai.sampling.game import batches
from tdaxai.tabular.table import Table
from tdaxai.tabular.treeshap.values import TreeShapley

WALK_CELLS = 2**22

# The interventional Shapley values of a table's rows, against references that it knows.
ShapleyValues = Callable[[Table, Floats], Floats]


class TreeSum:
    """A sum of trees: exact along any path, and for interventional Shapley."""

    def __init__(self, trees: TreePaths, value: Floats) -> None:
        self._trees = trees
        self._value = np.ascontiguousarray(value)
        # A booster grows a tree per class, and those of the other classes are worth nothing.
        roots = trees.ensemble.roots
        self._roots = roots[np.logical_or.reduceat(value != 0, roots)]

    def credit(self, table: Table, segments: Segments, effort: Effort) -> tuple[Floats, None]:
        """Each segment's credits, which have no variance."""
        return self._trees.credit(table, segments, self._roots, self._value), None

    def steps(
        self, table: Table, segments: Segments, effort: Effort, marks: Marks | None
    ) -> tuple[Jumps, None]:
        """The credit in the order in which it arises. All of it comes in jumps."""
        crossings = self._trees.crossings(table, segments)
        instants, labels = merge_crossings(crossings.segment, crossings.tick, crossings.slack)
        size = crossings.part * self._value[crossings.leaf]
        return Jumps(instants.take(labels), crossings.feature, size, np.zeros(len(size))), None

    def shapley(self, table: Table, weights: Floats) -> ShapleyValues:
        """Interventional Shapley values against the table's rows, as a function of other rows."""
        return TreeShapley(self._trees, self._roots, self._value, table, weights)


class Additive:
    """A weighted sum of columns that each come from one feature.

    No path matters to it, by Theorem 1 of "An exploration of the influence of path choice in
    game-theoretic attribution algorithms".
    """

    def __init__(self, front: Front, weights: Floats) -> None:
        self._front = front
        self._weights = weights

    def credit(self, table: Table, segments: Segments, effort: Effort) -> tuple[Floats, None]:
        """Each segment's credits, which have no variance."""
        levels = self._levels(table, segments.points)
        return levels[segments.last] - levels[segments.first], None

    def steps(
        self, table: Table, segments: Segments, effort: Effort, marks: Marks | None
    ) -> tuple[Jumps, Flows]:
        """The credit in the order in which it arises, in pieces that end at the marks."""
        switching = switches(segments)
        instants, labels = merge_crossings(switching.segment, switching.tick, switching.slack)
        credit, _ = self.credit(table, segments, effort)
        size = credit[switching.segment, switching.feature]
        jumps = Jumps(instants.take(labels), switching.feature, size, np.zeros(len(size)))

        every = np.arange(len(segments.first))
        cuts = [Marks(every, np.zeros(len(every))), Marks(every, np.ones(len(every)))]
        if marks is not None:
            cuts.append(marks)
        segment, time = map(np.concatenate, zip(*cuts, strict=True))
        order = np.lexsort((time, segment))
        segment = segment[order]
        time = time[order]
        before_any_switch = np.full(len(time), -1.0)
        changes = np.diff(
            self._levels(table, segments.at(segment, time, before_any_switch)), axis=0
        )
        middle = (time[:-1] + time[1:]) / 2
        on_one_segment = np.diff(segment) == 0
        return jumps, Flows(
            segment[1:][on_one_segment], middle[on_one_segment], changes[on_one_segment]
        )

    def shapley(self, table: Table, weights: Floats) -> ShapleyValues:
        """Interventional Shapley values against the table's rows, as a function of other rows."""
        levels = self._levels(table, table.rows)
        # Measured from one reference, so that a feature which never differs gets exactly zero.
        return partial(self._change_from, levels[0] + weights @ (levels - levels[0]))

    def _change_from(self, mean: Floats, table: Table, rows: Floats) -> Floats:
        return self._levels(table, rows) - mean

    def _levels(self, table: Table, rows: Floats) -> Floats:
        """Each feature's part of the sum."""

        def finish(columns: Any) -> Floats:
            return self._front.sum_by_feature(dense(columns) * self._weights)

        return self._front(table, rows, finish)


class Piecewise:
    """Any other formula, times a weight."""

    def __init__(
        self, formula: Formula, weight: float, trees: Mapping[TreePart, TreePaths]
    ) -> None:
        self.formula = formula
        self._weight = weight
        self._trees = trees

    def credit(self, table: Table, segments: Segments, effort: Effort) -> tuple[Floats, Floats]:
        """Each segment's credits, and their variance."""
        credit = np.zeros(segments.switch.shape)
        variance = np.zeros(segments.switch.shape)
        n_segments, n_features = segments.switch.shape
        for some in batches(n_segments, self._segments_at_once(n_features)):
            jumps, flows = self.steps(table, segments.take(some), effort, None)
            credit[some] = sum_by(flows.segment, flows.credit, some.stop - some.start)
            cells = jumps.when.segment * n_features + jumps.feature
            for total, parts in ((credit[some], jumps.size), (variance[some], jumps.variance)):
                total += np.bincount(cells, parts, total.size).reshape(total.shape)
        return credit, variance

    def steps(
        self, table: Table, segments: Segments, effort: Effort, marks: Marks | None
    ) -> tuple[Jumps, Flows]:
        """The credit in the order in which it arises, in pieces that end at the marks."""
        walk = Walk(self.formula, Timeline(self.formula, self._trees, table, segments), effort)
        weight = self._weight
        jumps = walk.jumps()
        flows = walk.flows(marks)
        jumps = jumps._replace(size=weight * jumps.size, variance=weight**2 * jumps.variance)
        return jumps, flows._replace(credit=weight * flows.credit)

    def _segments_at_once(self, n_features: int) -> int:
        """How many segments fit in the working memory, by a guess at their stretches."""
        trees = [self._trees[part] for part in self.formula.tree_parts()]
        n_stretches = sum(len(each.ensemble.roots) * (each.forest.depth + 1) for each in trees)
        width = sum(len(each.ensemble.offset) for each in trees) + 8
        if not isinstance(self.formula, TreeScore):
            n_stretches += 32 + self.formula.n_kinks
            width += max(n_features, self.formula.width // 2)
        return WALK_CELLS // (n_stretches * width + n_features)


Term = TreeSum | Additive | Piecewise


def split_terms(formula: Formula, trees: Mapping[TreePart, TreePaths]) -> list[Term]:
    """The terms that add up to a formula, but for its constant."""
    return [_as_term(summand, weight, trees) for weight, summand in formula.summands()]


def _as_term(formula: Formula, weight: float, trees: Mapping[TreePart, TreePaths]) -> Term:
    if isinstance(formula, TreeScore) and formula.trees.ensemble.link is None:
        value = formula.trees.ensemble.value[:, formula.column]
        return TreeSum(trees[formula.trees], weight * value)
    if isinstance(formula, Composite) and isinstance(formula.head, Linear):
        front = formula.front
        if front is not None and front.lineage.is_columnwise:
            return Additive(front, weight * formula.head.weights)
    return Piecewise(formula, weight, trees)
