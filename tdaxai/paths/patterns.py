"""Interventional Shapley values of shallow trees, at a cost of rows plus references.

A leaf asks something of each of its d features, and a row's pattern says which of them it fails.
Against a reference that fails the set A, a row that fails a disjoint set B reaches the leaf when
all of A join and none of B. So the references matter only through the weight of each pattern.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.models.trees.ensemble import Splits, goes_left
from tdaxai.paths.crossings import Forest

MAX_WIDTH = 12
ROWS_AT_ONCE = 1024
N_SET = np.bitwise_count(np.arange(2**MAX_WIDTH)).astype(np.int64)

# For each node, from the root down and left before right: its number; its place on the stack; and
# the bit of its feature in the patterns, or at a leaf the number of bits.
NODE, LEVEL, BIT = range(3)


class Outline(NamedTuple):
    """Trees in the order of a walk, with each tree's first step and its cost in patterns."""

    steps: Ints
    starts: Ints
    n_patterns: Floats
    n_pairs: Floats


@kernel
def outline_trees(forest: Forest) -> Outline:
    """Walk every tree. `n_pairs` is the mean number of disjoint pairs of patterns at a leaf."""
    splits, n_trees = forest.splits, len(forest.splits.roots)
    steps, starts = np.empty((len(splits.feature), 3), np.int32), np.zeros(n_trees + 1, np.int64)
    n_patterns, n_pairs = np.zeros(n_trees), np.zeros(n_trees)
    stack, features = (
        np.empty((forest.depth + 2, 2), np.int64),
        np.empty(forest.depth + 1, np.int64),
    )
    at = 0
    for tree in range(n_trees):
        level, stack[0, 0], stack[0, 1] = 0, splits.roots[tree], 0
        while level >= 0:
            node, width = stack[level, 0], stack[level, 1]
            steps[at, NODE], steps[at, LEVEL], steps[at, BIT] = node, level, width
            if splits.feature[node] < 0:
                n_patterns[tree] += 2.0**width if width <= MAX_WIDTH else np.inf
                n_pairs[tree] += 3.0**width
                level -= 1
            else:
                bit, features[width] = 0, forest.owner[splits.feature[node]]
                while features[bit] != features[width]:
                    bit += 1
                steps[at, BIT], width = bit, max(width, bit + 1)
                stack[level, 0], stack[level, 1] = splits.right[node], width
                level += 1
                stack[level, 0], stack[level, 1] = splits.left[node], width
            at += 1
        starts[tree + 1] = at
        n_pairs[tree] /= (at - starts[tree] + 1) // 2
    return Outline(steps[:at], starts, n_patterns, n_pairs)


@kernel
def _branch(splits: Splits, node: int, bit: int, column: Floats, right: Ints, left: Ints) -> None:
    """The rows' patterns at a node's children; `right` comes in as those at the node."""
    if splits.member_bounds[node] < splits.member_bounds[node + 1]:
        for row in range(len(column)):
            is_left = goes_left(splits, node, column[row])
            left[row] = right[row] | (not is_left) << bit
            right[row] |= is_left << bit
        return
    threshold, missing_left = splits.threshold[node], splits.missing_left[node]
    for row in range(len(column)):
        is_left = (column[row] <= threshold) | (np.isnan(column[row]) & missing_left)
        left[row] = right[row] | (not is_left) << bit
        right[row] |= is_left << bit


@kernel
def weigh_patterns(
    forest: Forest, steps: Ints, columns: Floats, weights: Floats, tables: Floats
) -> None:
    """Add each reference's weight to its pattern at every leaf. `columns` is (columns, rows)."""
    splits, patterns = forest.splits, np.zeros((forest.depth + 2, columns.shape[1]), np.uint32)
    base = 0
    for at in range(len(steps)):
        node, level, bit = steps[at, NODE], steps[at, LEVEL], steps[at, BIT]
        if splits.feature[node] >= 0:
            column = columns[splits.feature[node]]
            _branch(splits, node, bit, column, patterns[level], patterns[level + 1])
            continue
        for row in range(len(weights)):
            tables[np.uint64(base + patterns[level, row]), 0] += weights[row]
            patterns[level, row] = 0
        base += 1 << bit


@kernel
def sum_patterns(forest: Forest, steps: Ints, value: Floats, tables: Floats) -> None:
    """Turn each leaf's weights into two sums for each pattern B of a row.

    With a = |A| and b = |B|, they run over the non-empty patterns A disjoint from B, weighted by
    shares[a, b] and shares[a, b - 1]. A feature j outside B gets the first at B less the second at
    B + j, which leaves the patterns that hold j. The spare second sum at the empty B holds the
    weight of the references that reach the leaf.
    """
    weights, shares, base = np.empty(2**MAX_WIDTH), forest.shares, 0
    for at in range(len(steps)):
        node, size = steps[at, NODE], 1 << steps[at, BIT]
        if forest.splits.feature[node] >= 0:
            continue
        for pattern in range(size):
            weights[pattern] = tables[base + pattern, 0] * value[node]
        for pattern in range(size):
            free, b = (size - 1) & ~pattern, N_SET[pattern]
            others, first, second = free, 0.0, 0.0
            while others:
                first += weights[others] * shares[N_SET[others], b]
                second += weights[others] * shares[N_SET[others], max(b - 1, 0)]
                others = (others - 1) & free
            tables[base + pattern, 0], tables[base + pattern, 1] = first, second
        tables[base, 1] = weights[0]
        base += size


@kernel
def credit_patterns(
    forest: Forest, steps: Ints, tables: Floats, columns: Floats, credit: Floats
) -> None:
    """Add each row's credit, from the tables of `sum_patterns`."""
    splits, patterns = forest.splits, np.zeros((forest.depth + 2, columns.shape[1]), np.uint32)
    features, base = np.empty(MAX_WIDTH + 1, np.int64), 0
    for at in range(len(steps)):
        node, level, bit = steps[at, NODE], steps[at, LEVEL], steps[at, BIT]
        if splits.feature[node] >= 0:
            features[bit], column = (
                forest.owner[splits.feature[node]],
                columns[splits.feature[node]],
            )
            _branch(splits, node, bit, column, patterns[level], patterns[level + 1])
            continue
        for row in range(len(credit)):
            pattern = np.int64(patterns[level, row])
            first, second = tables[base + pattern, 0], tables[base + pattern, 1]
            # shares[b, a] is shares[a, b - 1] - shares[a, b], and 1 / b where a is 0.
            loss = second - first + tables[base, 1] * forest.shares[N_SET[pattern], 0]
            for slot in range(bit):
                gain = first - tables[np.uint64(base + (pattern | 1 << slot)), 1]
                credit[row, np.uint64(features[slot])] += -loss if pattern >> slot & 1 else gain
            patterns[level, row] = 0
        base += 1 << bit
