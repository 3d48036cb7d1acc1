"""Where straight legs cross the splits of trees, and the credit that a sum of trees gives there.

A leaf is a box. A leg enters it at the last of its entry times and leaves at the first of its
exit times. Times are whole ticks, and a key is a time with its column in the low bits, so that
one integer minimum or maximum finds both.
"""

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.models.trees.ensemble import Splits, goes_left

TICKS = 2**38
COLUMN_BITS = 22
MAX_COLUMNS = 2**COLUMN_BITS - 1
BEFORE, AFTER, NEVER = -TICKS, 2 * TICKS, 3 * TICKS

# `lines[column, leg]` holds the column's two ends; the rate and shift that turn a split's position
# into ticks; and the slack, in ticks, within which rounding may have moved a crossing.
START, END, RATE, SHIFT, SLACK = range(5)


@kernel
def tick_at(position: float, rate: float, shift: float) -> int:
    """When a line reaches a position that lies between its ends."""
    return int(min(max(position * rate + shift, 0.0), float(TICKS)))


@kernel
def cross(
    splits: Splits, position: Floats, lines: Floats, node: int, leg: int
) -> tuple[int, int, int]:
    """The child that a leg starts in, the other child, and when it goes over (or NEVER)."""
    column = splits.feature[node]
    starts_left = goes_left(splits, node, lines[column, leg, START])
    time = NEVER
    if starts_left != goes_left(splits, node, lines[column, leg, END]):
        time = tick_at(position[node], lines[column, leg, RATE], lines[column, leg, SHIFT])
    if starts_left:
        return splits.left[node], splits.right[node], time
    return splits.right[node], splits.left[node], time


@kernel
def credit_leaves(
    splits: Splits,
    position: Floats,
    value: Floats,
    lines: Floats,
    slack: Ints,
    depth: int,
    credit: Floats,
    corners: Ints,
    tree: int,
) -> tuple[int, int]:
    """GIG away from corners: a leaf's value goes to the entering column, from the leaving one.

    All legs go down a tree together. One that nears a corner (within its largest `slack`) or meets
    categories is set aside in `corners`, as node, leg, entry key and exit key. This starts at
    `tree`, and returns the next tree and the number set aside once `corners` is half full.
    The last column of `credit` takes what belongs to the legs' own ends.
    """
    n_legs, outside = lines.shape[1], lines.shape[0]
    legs = np.empty((depth + 2) * (n_legs + 1), np.uint32)
    entries, exits = np.empty(len(legs), np.int64), np.empty(len(legs), np.int64)
    nodes, counts = np.empty(depth + 2, np.int64), np.empty(depth + 2, np.int64)
    n_corners = 0
    while tree < len(splits.roots) and 2 * n_corners <= len(corners):
        for leg in range(n_legs):
            legs[leg] = leg
            entries[leg] = BEFORE << COLUMN_BITS | outside
            exits[leg] = AFTER << COLUMN_BITS | outside
        level, nodes[0], counts[0] = 0, splits.roots[tree], n_legs
        while level >= 0:
            node, base = nodes[level], level * (n_legs + 1)
            items = range(np.uint64(base), np.uint64(base + counts[level]))
            column = splits.feature[node]
            if column < 0 or not counts[level]:
                for item in items:
                    credit[legs[item], entries[item] & MAX_COLUMNS] += value[node]
                    credit[legs[item], exits[item] & MAX_COLUMNS] -= value[node]
                level -= 1
                continue
            threshold, place = splits.threshold[node], position[node]
            missing_left = splits.missing_left[node]
            by_category = splits.member_bounds[node] < splits.member_bounds[node + 1]
            # Legs that go right are packed in place, and those that go left one level up.
            right, left = base, base + n_legs + 1
            for item in items:
                at, entry, exit_ = legs[item], entries[item], exits[item]
                start, end = lines[column, at, START], lines[column, at, END]
                starts_left = (start <= threshold) | (np.isnan(start) & missing_left)
                ends_left = (end <= threshold) | (np.isnan(end) & missing_left)
                time = tick_at(place, lines[column, at, RATE], lines[column, at, SHIFT])
                key = (time + NEVER * (starts_left == ends_left)) << COLUMN_BITS | column
                if by_category | (min(abs(key - entry), abs(key - exit_)) <= slack[at]):
                    if n_corners == len(corners):
                        return -1, 0
                    corners[n_corners, 0], corners[n_corners, 1] = node, at
                    corners[n_corners, 2], corners[n_corners, 3] = entry, exit_
                    n_corners += 1
                    continue
                # Arithmetic instead of branches, which the processor could not predict.
                swap = (left - right) * starts_left
                early, late = np.uint64(right + swap), np.uint64(left - swap)
                legs[early], entries[early], exits[early] = at, entry, min(exit_, key)
                legs[late], entries[late], exits[late] = at, max(entry, key), exit_
                surplus = (int(key > entry) - int(key < exit_)) * starts_left
                left += (key < exit_) + surplus
                right += (key > entry) - surplus
            nodes[level], counts[level] = splits.right[node], right - base
            level += 1
            nodes[level], counts[level] = splits.left[node], left - base - n_legs - 1
        tree += 1
    return tree, n_corners
