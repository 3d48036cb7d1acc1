"""Interventional Shapley values of shallow trees, at a cost of rows plus references.

A leaf asks something of each of its d features, and a row's pattern says which of them it fails.
Against a reference that fails the set A, a row that fails a disjoint set B reaches the leaf when
all of A join and none of B. So the references matter only through the weight of each pattern.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.models.trees.ensemble import Splits, goes_left
from tdaxai.tabular.tree_features import Forest

MAX_WIDTH = 12
MAX_PATTERNS = 2**23
ROWS_AT_ONCE = 1024
# Tables pay off while a leaf has at most this many disjoint pairs of patterns per reference.
PAIRS_PER_REFERENCE = 40
N_SET = np.bitwise_count(np.arange(2**MAX_WIDTH)).astype(np.uint8)


class Outline(NamedTuple):
    """The nodes of some trees, tree by tree: splits from the root down, and leaves by width.

    Attributes
    ----------
    inner, leaves : ndarray
        A row per node: its number, then the bit of its feature, or a leaf's number of bits.
    features : ndarray
        For each leaf, the feature behind each bit.
    bounds : ndarray
        A row per tree, and one more: where its splits start, and where its leaves do.
    """

    inner: Ints
    leaves: Ints
    features: Ints
    bounds: Ints

    def shallow(self, n_references: int) -> Bools:
        """The trees that are worth tables of patterns, as far as those fit in memory."""
        starts = self.bounds[:-1, 1]
        widths = np.minimum(self.leaves[:, 1], MAX_WIDTH + 1)
        n_pairs = np.add.reduceat(np.where(widths > MAX_WIDTH, np.inf, 3.0**widths), starts)
        pays = n_pairs <= PAIRS_PER_REFERENCE * n_references * np.diff(self.bounds[:, 1])
        sizes = np.where(pays, np.add.reduceat(2.0**widths, starts), np.inf)
        order = np.argsort(sizes, kind="stable")
        pays[order] = np.cumsum(sizes[order]) <= MAX_PATTERNS
        return pays


def outline_trees(forest: Forest) -> Outline:
    """The outline of all the forest's trees."""
    inner, leaves, features, bounds = _walk(forest)
    trees = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds[:, 1]))
    # In runs of one width, the processor can predict the loop over a leaf's bits.
    order = np.argsort(trees * (forest.depth + 1) + leaves[:, 1], kind="stable")
    return Outline(inner, leaves[order], features[order], bounds)


@kernel
def _walk(forest: Forest) -> tuple[Ints, Ints, Ints, Ints]:
    splits = forest.splits
    size = len(forest.splits.feature)
    inner = np.empty((size, 2), np.uint32)
    leaves = np.empty((size, 2), np.uint32)
    features = np.empty((size, MAX_WIDTH), np.uint32)
    bounds = np.zeros((len(splits.roots) + 1, 2), np.int64)
    stack = np.empty((forest.depth + 2, 2), np.int64)
    branch = np.empty(forest.depth + 1, np.int64)
    n_inner = n_leaves = 0
    for tree in range(len(splits.roots)):
        level = 0
        stack[0, 0] = splits.roots[tree]
        stack[0, 1] = 0
        while level >= 0:
            node = stack[level, 0]
            width = stack[level, 1]
            if splits.feature[node] < 0:
                leaves[n_leaves, 0] = node
                leaves[n_leaves, 1] = width
                for bit in range(min(width, MAX_WIDTH)):
                    features[n_leaves, bit] = branch[bit]
                n_leaves = n_leaves + 1
                level = level - 1
                continue
            bit = 0
            branch[width] = forest.owner[splits.feature[node]]
            while branch[bit] != branch[width]:
                bit += 1
            inner[n_inner, 0] = node
            inner[n_inner, 1] = bit
            width = max(width, bit + 1)
            stack[level, 0] = splits.right[node]
            stack[level, 1] = width
            n_inner = n_inner + 1
            level = level + 1
            stack[level, 0] = splits.left[node]
            stack[level, 1] = width
        bounds[tree + 1, 0] = n_inner
        bounds[tree + 1, 1] = n_leaves
    return inner[:n_inner], leaves[:n_leaves], features[:n_leaves], bounds


@kernel
def _find_patterns(splits: Splits, root: int, inner: Ints, columns: Floats, patterns: Ints) -> None:
    """Each row's pattern at every node of one tree, whose root has the first row of `patterns`."""
    for at in range(len(inner)):
        node = inner[at, 0]
        flag = 1 << inner[at, 1]
        here = np.uint64(node - root)
        column = np.uint64(splits.feature[node])
        left = np.uint64(splits.left[node] - root)
        right = np.uint64(splits.right[node] - root)
        by_category = splits.member_bounds[node] < splits.member_bounds[node + 1]
        threshold = splits.threshold[node]
        missing_left = splits.missing_left[node]
        for row in range(columns.shape[1]):
            x = columns[column, row]
            is_left = (x <= threshold) | (np.isnan(x) & missing_left)
            if by_category:
                is_left = goes_left(splits, int(node), x)
            patterns[left, row] = patterns[here, row] | flag * (not is_left)
            patterns[right, row] = patterns[here, row] | flag * is_left


@kernel
def weigh_patterns(
    forest: Forest, outline: Outline, columns: Floats, weights: Floats, room: Ints, tables: Floats
) -> None:
    """Add each reference's weight to its pattern at every leaf. `columns` is (columns, rows)."""
    bounds = outline.bounds
    base = 0
    for tree, root in enumerate(forest.splits.roots):
        inner = outline.inner[bounds[tree, 0] : bounds[tree + 1, 0]]
        _find_patterns(forest.splits, root, inner, columns, room)
        for at in range(bounds[tree, 1], bounds[tree + 1, 1]):
            leaf = np.uint64(outline.leaves[at, 0] - root)
            for row in range(len(weights)):
                tables[np.uint64(base + room[leaf, row]), 0] += weights[row]
            base += 1 << outline.leaves[at, 1]


@kernel
def sum_patterns(leaves: Ints, value: Floats, shares: Floats, tables: Floats) -> None:
    """Turn each leaf's weights into two sums for each pattern B of a row.

    With a = |A| and b = |B|, they run over the non-empty patterns A disjoint from B, weighted by
    shares[a, b] and shares[a, b - 1]. A feature j outside B gets the first at B less the second at
    B + j, which leaves the patterns that hold j. The spare second sum at the empty B holds the
    weight of the references that reach the leaf.
    """
    weights = np.empty(2**MAX_WIDTH)
    base = 0
    for at in range(len(leaves)):
        size = 1 << leaves[at, 1]
        for pattern in range(size):
            weights[pattern] = tables[base + pattern, 0] * value[leaves[at, 0]]
        for pattern in range(size):
            free = (size - 1) & ~pattern
            b = N_SET[pattern]
            others = free
            fewer = np.uint64(max(b - 1, 0))
            first = 0.0
            second = 0.0
            while others:
                weight = weights[np.uint64(others)]
                a = N_SET[np.uint64(others)]
                first = first + weight * shares[a, b]
                second = second + weight * shares[a, fewer]
                others = (others - 1) & free
            tables[base + pattern, 0] = first
            tables[base + pattern, 1] = second
        tables[base, 1] = weights[0]
        base += size


@kernel
def credit_patterns(
    forest: Forest, outline: Outline, columns: Floats, tables: Floats, room: Ints, credit: Floats
) -> None:
    """Add each row's credit, from the tables of `sum_patterns`."""
    bounds = outline.bounds
    features = outline.features
    shares = forest.shares
    base = 0
    parts = np.empty(2)
    for tree, root in enumerate(forest.splits.roots):
        inner = outline.inner[bounds[tree, 0] : bounds[tree + 1, 0]]
        _find_patterns(forest.splits, root, inner, columns, room)
        for at in range(np.uint64(bounds[tree, 1]), np.uint64(bounds[tree + 1, 1])):
            leaf = np.uint64(outline.leaves[at, 0] - root)
            width = int(outline.leaves[at, 1])
            for row in range(len(credit)):
                pattern = room[leaf, row]
                first = tables[np.uint64(base + pattern), 0]
                # shares[b, a] is shares[a, b - 1] - shares[a, b], and 1 / b where a is 0.
                parts[0] = first
                parts[1] = first - tables[base, 1] * shares[N_SET[pattern], 0]
                for bit in range(width):
                    # For a feature in B, B + j is B, so one formula serves both without a branch.
                    other = tables[np.uint64(base + (pattern | 1 << bit)), 1]
                    credit[row, features[at, bit]] += parts[np.uint64(pattern >> bit & 1)] - other
            base += 1 << width
