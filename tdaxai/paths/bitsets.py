"""Interventional Shapley values of deep trees, with 64 references at a time in one word."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from tdaxai.compiled import Floats, kernel
from tdaxai.models.trees.ensemble import Splits, goes_left
from tdaxai.paths.crossings import Forest

WORD = 64
trailing_zeros: Any = numbers.trailing_zeros


@kernel
def _going_left(splits: Splits, node: int, column: Floats) -> int:
    word: Any = 0
    if splits.member_bounds[node] < splits.member_bounds[node + 1]:
        for at in range(len(column)):
            word |= np.int64(goes_left(splits, node, column[at])) << at
        return word
    threshold, missing_left = splits.threshold[node], splits.missing_left[node]
    for at in range(len(column)):
        word |= np.int64((column[at] <= threshold) | (np.isnan(column[at]) & missing_left)) << at
    return word


@kernel
def credit_bitsets(
    forest: Forest, value: Floats, references: Floats, weights: Floats, rows: Floats, credit: Floats
) -> None:
    """Add each row's credit against up to 64 references, given as (columns, references).

    At a leaf, each reference that can reach it has `n_joined` features that must come from the row,
    and all have the same `n_kept` that must not. A feature's credit is what the leaves below add to
    the running `gains` and `loss` between the node where it took its side and the return there.
    """
    splits, shares, n_levels = forest.splits, forest.shares, forest.depth + 2
    sides, is_known = np.empty(len(value), np.int64), np.zeros(len(value), np.bool_)
    joined, is_kept = np.zeros(credit.shape[1], np.int64), np.zeros(credit.shape[1], np.bool_)
    n_joined, gains = np.zeros(WORD, np.uint64), np.zeros(WORD)
    # A fork holds the node's far child, its feature, the references that go there, and a stage.
    forks, marks = np.empty((n_levels, 4), np.int64), np.empty(n_levels)
    everyone = -1 if len(weights) == WORD else (1 << len(weights)) - 1
    for root in splits.roots:
        for row in range(len(rows)):
            for reference in range(WORD):
                gains[reference] = 0.0
            node, alive, height, n_kept, loss = root, everyone, 0, 0, 0.0
            while True:
                while (alive != 0) & (splits.feature[node] >= 0):
                    column = splits.feature[node]
                    if not is_known[node]:
                        sides[node] = _going_left(splits, node, references[column])
                        is_known[node] = True
                    is_left, feature = (
                        goes_left(splits, node, rows[row, column]),
                        forest.owner[column],
                    )
                    parting = alive & (sides[node] ^ -np.int64(is_left)) & ~joined[feature]
                    near, far = splits.right[node], splits.left[node]
                    if is_left:
                        near, far = far, near
                    node = near
                    if not parting:
                        continue
                    forks[height, 0], forks[height, 1], forks[height, 2] = far, feature, parting
                    forks[height, 3], mark = is_kept[feature], 0.0
                    if is_kept[feature]:
                        alive &= ~parting
                    else:
                        joined[feature] |= parting
                        while parting:
                            at = np.uint64(trailing_zeros(parting))
                            n_joined[at] += np.uint64(1)
                            mark, parting = mark + gains[at], parting & (parting - 1)
                    marks[height], height = mark, height + 1
                leaf_loss = 0.0
                while alive:
                    at, alive = np.uint64(trailing_zeros(alive)), alive & (alive - 1)
                    worth = weights[at] * value[node]
                    gains[at] += worth * shares[n_joined[at], np.uint64(n_kept)]
                    leaf_loss += worth * shares[np.uint64(n_kept), n_joined[at]]
                loss += leaf_loss
                while height and forks[height - 1, 3] == 2:
                    height, n_kept = height - 1, n_kept - 1
                    credit[row, forks[height, 1]] -= loss - marks[height]
                    is_kept[forks[height, 1]] = False
                if not height:
                    break
                top = height - 1
                node, feature, alive = forks[top, 0], forks[top, 1], forks[top, 2]
                if forks[top, 3]:
                    height = top
                    continue
                parting, mark = alive, 0.0
                while parting:
                    at = np.uint64(trailing_zeros(parting))
                    n_joined[at] -= np.uint64(1)
                    mark, parting = mark + gains[at], parting & (parting - 1)
                credit[row, feature] += mark - marks[top]
                joined[feature] &= ~alive
                is_kept[feature], n_kept = True, n_kept + 1
                forks[top, 3], marks[top] = 2, loss
