"""Interventional Shapley values of deep trees, with 64 references at a time in one word."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from tdaxai.compiled import Floats, kernel
from tdaxai.models.trees.ensemble import Splits, goes_left
from tdaxai.tabular.tree_features import Forest

WORD = 64
trailing_zeros: Any = numbers.trailing_zeros


@kernel
def _going_left(splits: Splits, node: int, column: Floats) -> int:
    word: Any = 0
    if splits.member_bounds[node] < splits.member_bounds[node + 1]:
        for at in range(len(column)):
            word |= np.int64(goes_left(splits, node, column[at])) << at
        return word
    threshold = splits.threshold[node]
    missing_left = splits.missing_left[node]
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
    splits = forest.splits
    shares = forest.shares
    n_levels = forest.depth + 2
    sides = np.empty(len(value), np.int64)
    is_known = np.zeros(len(value), np.bool_)
    joined = np.zeros(credit.shape[1], np.int64)
    is_kept = np.zeros(credit.shape[1], np.bool_)
    n_joined = np.zeros(WORD, np.uint64)
    gains = np.zeros(WORD)
    # A fork holds the node's far child, its feature, the references that go there, and a stage.
    forks = np.empty((n_levels, 4), np.int64)
    marks = np.empty(n_levels)
    everyone = -1 if len(weights) == WORD else (1 << len(weights)) - 1
    for root in splits.roots:
        for row in range(len(rows)):
            for reference in range(WORD):
                gains[reference] = 0.0
            node = root
            alive = everyone
            height = 0
            n_kept = 0
            loss = 0.0
            while True:
                while (alive != 0) & (splits.feature[node] >= 0):
                    column = splits.feature[node]
                    if not is_known[node]:
                        sides[node] = _going_left(splits, node, references[column])
                        is_known[node] = True
                    is_left = goes_left(splits, node, rows[row, column])
                    feature = forest.owner[column]
                    parting = alive & (sides[node] ^ -np.int64(is_left)) & ~joined[feature]
                    near = splits.right[node]
                    far = splits.left[node]
                    if is_left:
                        near, far = far, near
                    node = near
                    if not parting:
                        continue
                    forks[height, 0] = far
                    forks[height, 1] = feature
                    forks[height, 2] = parting
                    forks[height, 3] = is_kept[feature]
                    mark = 0.0
                    if is_kept[feature]:
                        alive &= ~parting
                    else:
                        joined[feature] |= parting
                        while parting:
                            at = np.uint64(trailing_zeros(parting))
                            n_joined[at] += np.uint64(1)
                            mark = mark + gains[at]
                            parting = parting & (parting - 1)
                    marks[height] = mark
                    height = height + 1
                leaf_loss = 0.0
                while alive:
                    at = np.uint64(trailing_zeros(alive))
                    alive = alive & (alive - 1)
                    worth = weights[at] * value[node]
                    gains[at] += worth * shares[n_joined[at], np.uint64(n_kept)]
                    leaf_loss += worth * shares[np.uint64(n_kept), n_joined[at]]
                loss += leaf_loss
                while height and forks[height - 1, 3] == 2:
                    height = height - 1
                    n_kept = n_kept - 1
                    credit[row, forks[height, 1]] -= loss - marks[height]
                    is_kept[forks[height, 1]] = False
                if not height:
                    break
                top = height - 1
                node = forks[top, 0]
                feature = forks[top, 1]
                alive = forks[top, 2]
                if forks[top, 3]:
                    height = top
                    continue
                parting = alive
                mark = 0.0
                while parting:
                    at = np.uint64(trailing_zeros(parting))
                    n_joined[at] -= np.uint64(1)
                    mark = mark + gains[at]
                    parting = parting & (parting - 1)
                credit[row, feature] += mark - marks[top]
                joined[feature] &= ~alive
                is_kept[feature] = True
                n_kept = n_kept + 1
                forks[top, 3] = 2
                marks[top] = loss
