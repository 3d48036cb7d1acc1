"""A formula as a sum of terms, each with its own fastest way to credit. Credit is linear."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.steps import dense
from tdaxai.paths import patterns
from tdaxai.paths.bitsets import WORD, credit_bitsets
from tdaxai.paths.formula import Composite, Formula, Linear, TreeScore, by_owner
from tdaxai.paths.front import Front
from tdaxai.paths.geometry.segments import Legs, sum_by
from tdaxai.paths.gig.corners import Effort, merge_crossings
from tdaxai.paths.gig.piecewise import Flows, Jumps, Marks, Walk, switches
from tdaxai.paths.woods import Woods
from tdaxai.tabular.table import Table

WALK_CELLS = 2**22


class TreeSum:
    """A sum of trees: exact along any path, and for interventional Shapley."""

    def __init__(self, woods: Woods, value: Floats) -> None:
        self._woods = woods
        self._value = np.ascontiguousarray(value)
        roots = woods.ensemble.roots
        # A booster grows a tree per class, and those of the other classes are worth nothing.
        self._roots = roots[np.logical_or.reduceat(value != 0, roots)]

    def credit(self, table: Table, legs: Legs, effort: Effort) -> tuple[Floats, None]:
        return self._woods.credit(table, legs, self._roots, self._value), None

    def steps(
        self, table: Table, legs: Legs, effort: Effort, marks: Marks | None
    ) -> tuple[Jumps, None]:
        cuts = self._woods.cuts(table, legs)
        instants, labels = merge_crossings(*cuts[:3])
        when = instants.take(labels)
        size = cuts.part * self._value[cuts.leaf]
        return Jumps(when, cuts.feature, size, np.zeros(len(size))), None

    def prepare(self, table: Table, weights: Floats) -> Callable[[Table, Floats], Floats]:
        """Interventional Shapley values against the table's rows, as a function of other rows."""
        return _TreeShapley(self._woods, self._roots, self._value, table, weights)


class _TreeShapley:
    """Tables of patterns for the shallow trees, and the references themselves for the deep."""

    def __init__(
        self, woods: Woods, roots: Ints, value: Floats, table: Table, weights: Floats
    ) -> None:
        self._woods = woods
        self._value = value
        self._weights = weights
        self._columns = woods.columns(table, table.rows).T
        self._outline = patterns.outline_trees(woods.some(roots))
        is_shallow = self._outline.shallow(len(weights))
        self._shallow = woods.some(roots[is_shallow])
        self._deep = woods.some(roots[~is_shallow])
        if not is_shallow.all():
            self._outline = patterns.outline_trees(self._shallow)
        sizes = np.diff(woods.ensemble.roots, append=len(value))
        self._n_nodes = sizes[np.isin(woods.ensemble.roots, roots[is_shallow])].max(initial=0)
        self._tables = np.zeros((int((2.0 ** self._outline.leaves[:, 1]).sum()), 2))
        if self._n_nodes:
            for some, room in self._batches(len(weights)):
                columns = self._columns[:, some].copy()
                patterns.weigh_patterns(
                    self._shallow, self._outline, columns, weights[some], room, self._tables
                )
            patterns.sum_patterns(self._outline.leaves, value, woods.forest.shares, self._tables)

    def __call__(self, table: Table, rows: Floats) -> Floats:
        numbers = self._woods.columns(table, rows)
        credit = np.zeros(rows.shape)
        for some, room in self._batches(len(rows)):
            columns = numbers[some].T.copy()
            patterns.credit_patterns(
                self._shallow, self._outline, columns, self._tables, room, credit[some]
            )
        for some in _slices(len(self._weights) if len(self._deep.splits.roots) else 0, WORD):
            columns = self._columns[:, some].copy()
            weights = self._weights[some]
            credit_bitsets(self._deep, self._value, columns, weights, numbers, credit)
        return credit

    def _batches(self, n_rows: int) -> Iterator[tuple[slice, Ints]]:
        """Runs of rows, each with room for its patterns at the nodes of any shallow tree."""
        if self._n_nodes:
            size = min(n_rows, patterns.ROWS_AT_ONCE, WALK_CELLS // self._n_nodes + 1)
            room = np.zeros((self._n_nodes, size), np.uint16)
            yield from ((some, room) for some in _slices(n_rows, size))


class Additive:
    """A weighted sum of columns that each come from one feature: no path matters (Theorem 1)."""

    def __init__(self, front: Front, weights: Floats) -> None:
        self._front = front
        self._weights = weights

    def credit(self, table: Table, legs: Legs, effort: Effort) -> tuple[Floats, None]:
        levels = self._levels(table, legs.points)
        return levels[legs.last] - levels[legs.first], None

    def steps(
        self, table: Table, legs: Legs, effort: Effort, marks: Marks | None
    ) -> tuple[Jumps, Flows]:
        leg, tick, slack, feature = switches(legs)
        instants, labels = merge_crossings(leg, tick, slack)
        size = self.credit(table, legs, effort)[0][leg, feature]
        jumps = Jumps(instants.take(labels), feature, size, 0 * size)
        every = np.arange(len(legs.first))
        marks = marks or Marks(every, 0.0 * every)
        leg = np.concatenate([every, every, marks.leg])
        time = np.concatenate([np.zeros(len(every)), np.ones(len(every)), marks.time])
        order = np.lexsort((time, leg))
        leg = leg[order]
        time = time[order]
        levels = self._levels(table, legs.at(leg, time, np.full(len(time), -1.0)))
        kept = np.diff(leg) == 0
        middle = (time[:-1] + time[1:]) / 2
        return jumps, Flows(leg[1:][kept], middle[kept], np.diff(levels, axis=0)[kept])

    def prepare(self, table: Table, weights: Floats) -> Callable[[Table, Floats], Floats]:
        levels = self._levels(table, table.rows)
        # Measured from one reference, so that a feature which never differs gets exactly zero.
        return partial(self._change_from, levels[0] + weights @ (levels - levels[0]))

    def _change_from(self, mean: Floats, table: Table, rows: Floats) -> Floats:
        return self._levels(table, rows) - mean

    def _levels(self, table: Table, rows: Floats) -> Floats:
        def finish(columns: Any) -> Floats:
            terms = dense(columns) * self._weights
            return by_owner(terms, self._front, rows.shape[1]) if self._front.steps else terms

        return self._front(table, rows, finish)


class Piecewise:
    """Any other formula."""

    def __init__(self, formula: Formula, weight: float) -> None:
        self.formula = formula
        self._weight = weight

    def credit(self, table: Table, legs: Legs, effort: Effort) -> tuple[Floats, Floats]:
        """Each leg's credits, and their variance."""
        credit, variance = np.zeros((2, *legs.switch.shape))
        for some in _slices(len(credit), self._legs_at_once(credit.shape[1])):
            jumps, flows = self.steps(table, legs.take(some), effort, None)
            cells = jumps.when.leg * credit.shape[1] + jumps.feature
            shape = credit[some].shape
            credit[some] = sum_by(flows.leg, flows.credit, shape[0])
            for total, parts in ((credit, jumps.size), (variance, jumps.variance)):
                total[some] += np.bincount(cells, parts, credit[some].size).reshape(shape)
        return credit, variance

    def steps(
        self, table: Table, legs: Legs, effort: Effort, marks: Marks | None
    ) -> tuple[Jumps, Flows]:
        """The credit in the order in which it arises, in pieces that end at the marks."""
        walk = Walk(self.formula, table, legs, effort)
        weight = self._weight
        jumps = walk.jumps()
        flows = walk.flows(marks)
        jumps = jumps._replace(size=weight * jumps.size, variance=weight**2 * jumps.variance)
        return jumps, flows._replace(credit=weight * flows.credit)

    def _legs_at_once(self, n_features: int) -> int:
        woods = self.formula.woods()
        n_lines = sum(len(each.ensemble.roots) * (each.forest.depth + 1) for each in woods)
        width = sum(len(each.ensemble.offset) for each in woods) + 8
        if not isinstance(self.formula, TreeScore):
            n_lines = n_lines + 32 + self.formula.n_kinks
            width = width + max(n_features, self.formula.width // 2)
        return max(WALK_CELLS // (n_lines * width + n_features), 1)


Term = TreeSum | Additive | Piecewise


def split_terms(formula: Formula, weight: float = 1.0) -> Iterator[Term]:
    """The terms of `weight` times a formula, less its constant."""
    if isinstance(formula, TreeScore) and formula.trees.ensemble.link is None:
        yield TreeSum(formula.trees, weight * formula.trees.ensemble.value[:, formula.column])
    elif (
        isinstance(formula, Composite)
        and isinstance(formula.top, Linear)
        and (formula.front is None or formula.front.lineage.is_columnwise)
    ):
        weights = weight * formula.top.weights
        for member, share in zip(formula.members, weights, strict=False):
            yield from split_terms(member, share)
        if formula.front is not None:
            yield Additive(formula.front, weights[len(formula.members) :])
    else:
        yield Piecewise(formula, weight)


def _slices(length: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, length, size))
