"""Interventional Shapley values of a sum of trees, each tree by the method that suits it."""

from collections.abc import Iterator

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.sampling.game import batches
from tdaxai.tabular.table import Table
from tdaxai.tabular.tree_features import TreeFeatures
from tdaxai.tabular.treeshap import deep, shallow

PATTERN_CELLS = 2**22
# One call for the deep trees gets about this many nodes times rows, so an interrupt is soon seen.
DEEP_CELLS = 2**26


class TreeShapley:
    """The values of any rows against a table's rows, under some trees with the given leaf values.

    For the shallow trees the references are summarised once, in tables of patterns. The deep ones
    meet the references themselves.
    """

    def __init__(
        self, trees: TreeFeatures, roots: Ints, value: Floats, table: Table, weights: Floats
    ) -> None:
        self._trees = trees
        self._value = value
        self._weights = weights
        self._references = trees.columns(table, table.rows).T
        self._outline = shallow.outline_trees(trees.with_roots(roots))
        is_shallow = self._outline.shallow(len(weights))
        self._shallow = trees.with_roots(roots[is_shallow])
        self._deep = trees.with_roots(roots[~is_shallow])
        if not is_shallow.all():
            self._outline = shallow.outline_trees(self._shallow)
        all_roots = trees.ensemble.roots
        sizes = np.diff(all_roots, append=len(value))
        self._most_shallow_nodes = sizes[np.isin(all_roots, roots[is_shallow])].max(initial=0)
        self._tables = np.zeros((int((2.0 ** self._outline.leaves[:, 1]).sum()), 2))
        if self._most_shallow_nodes:
            self._summarise_references()

    def __call__(self, table: Table, rows: Floats) -> Floats:
        numbers = self._trees.columns(table, rows)
        credit = np.zeros(rows.shape)
        for some, room in self._pattern_batches(len(rows)):
            columns = numbers[some].T.copy()
            shallow.credit_patterns(
                self._shallow, self._outline, columns, self._tables, room, credit[some]
            )
        if not len(self._deep.splits.roots):
            return credit
        for word in batches(len(self._weights), deep.WORD):
            references = self._references[:, word].copy()
            for some in batches(len(rows), DEEP_CELLS // len(self._value)):
                deep.credit_bitsets(
                    self._deep,
                    self._value,
                    references,
                    self._weights[word],
                    numbers[some],
                    credit[some],
                )
        return credit

    def _summarise_references(self) -> None:
        for some, room in self._pattern_batches(len(self._weights)):
            columns = self._references[:, some].copy()
            shallow.weigh_patterns(
                self._shallow, self._outline, columns, self._weights[some], room, self._tables
            )
        shallow.sum_patterns(self._outline.leaves, self._value, self._shallow.shares, self._tables)

    def _pattern_batches(self, n_rows: int) -> Iterator[tuple[slice, Ints]]:
        """Runs of rows, each with room for its patterns at the nodes of any shallow tree."""
        if self._most_shallow_nodes:
            size = min(n_rows, shallow.ROWS_AT_ONCE, PATTERN_CELLS // self._most_shallow_nodes + 1)
            room = np.zeros((self._most_shallow_nodes, size), np.uint16)
            yield from ((some, room) for some in batches(n_rows, size))
