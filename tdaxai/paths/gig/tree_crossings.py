"""Where straight segments cross the splits of trees, and a sum of trees' credit there.

This is Generalized Integrated Gradients for trees, and replaces Algorithm 1 of "An exploration of
the influence of path choice in game-theoretic attribution algorithms".

A leaf is a box. A segment enters it at the last of its entry times and leaves at the first of its
exit times. Times are whole ticks, and a key is a time with its column in the low bits, so that
one integer minimum or maximum finds both.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.models.trees.ensemble import goes_left
from tdaxai.tabular.tree_features import Forest

TICKS = 2**38
COLUMN_BITS = 22
MAX_COLUMNS = 2**COLUMN_BITS - 1
BEFORE = -TICKS
AFTER = 2 * TICKS
NEVER = 3 * TICKS

# `lines[column, segment]` holds the column's two ends, and the rate and shift that turn a split's
# position into ticks.
START, END, RATE, SHIFT = range(4)
# The columns of a record, which says that a segment enters or leaves a leaf.
SEGMENT, LEAF, KEY = range(3)


class Ledger(NamedTuple):
    """Where the kernels put their findings: in `records` if it has room, else in `credit`.

    `total` holds the number of records, which may be more than there was room for.
    """

    credit: Floats
    records: Ints
    parts: Floats
    total: Ints


@kernel
def tick_at(position: float, rate: float, shift: float) -> int:
    """When a line reaches a position that lies between its ends."""
    return int(min(max(position * rate + shift, 0.0), float(TICKS)))


@kernel
def _record(ledger: Ledger, segment: int, leaf: int, key: int, part: float) -> None:
    """Note that a segment enters or leaves a leaf. With no room left, only count it."""
    at = np.uint64(min(ledger.total[0], len(ledger.parts) - 1))
    ledger.records[at, SEGMENT] = segment
    ledger.records[at, LEAF] = leaf
    ledger.records[at, KEY] = key
    ledger.parts[at] = part
    ledger.total[0] += 1


@kernel
def cross_trees(
    forest: Forest, position: Floats, value: Floats, lines: Floats, slack: Ints, ledger: Ledger
) -> None:
    """GIG away from corners: a leaf's value goes to the entering column, from the leaving one.

    All segments go down a tree together. One that nears a corner or meets categories goes on alone.
    `slack[segment, column]` says by how many ticks rounding may have moved a crossing. The last
    column of it holds the largest, and that of the credit takes what belongs to a segment's ends.
    """
    splits = forest.splits
    credit = ledger.credit
    n_levels = forest.depth + 2
    outside = lines.shape[0]
    n_segments = lines.shape[1]
    segments = np.empty(n_levels * (n_segments + 1), np.uint32)
    entries = np.empty(len(segments), np.int64)
    exits = np.empty(len(segments), np.int64)
    nodes = np.empty(n_levels, np.int64)
    counts = np.empty(n_levels, np.int64)
    margins = np.empty(n_segments, np.int64)
    aside = np.empty((n_segments, 3), np.int64)
    stack = np.empty((n_levels, 4), np.int64)
    passed = np.empty((n_levels + 2, 3), np.int64)
    for segment in range(n_segments):
        margins[segment] = (2 * slack[segment, outside] + 1) << COLUMN_BITS
    for root in splits.roots:
        for segment in range(n_segments):
            segments[segment] = segment
            entries[segment] = BEFORE << COLUMN_BITS | outside
            exits[segment] = AFTER << COLUMN_BITS | outside
        level = 0
        nodes[0] = root
        counts[0] = n_segments
        while level >= 0:
            node = nodes[level]
            base = level * (n_segments + 1)
            items = range(np.uint64(base), np.uint64(base + counts[level]))
            column = splits.feature[node]
            if column < 0 or not counts[level]:
                if len(ledger.parts):
                    for item in items:
                        if entries[item] & MAX_COLUMNS != outside:
                            _record(ledger, int(segments[item]), node, entries[item], 1.0)
                        if exits[item] & MAX_COLUMNS != outside:
                            _record(ledger, int(segments[item]), node, exits[item], -1.0)
                else:
                    worth = value[node]
                    for item in items:
                        credit[segments[item], entries[item] & MAX_COLUMNS] += worth
                        credit[segments[item], exits[item] & MAX_COLUMNS] -= worth
                level -= 1
                continue
            threshold = splits.threshold[node]
            place = position[node]
            strip = np.uint64(column)
            low = splits.left[node]
            high = splits.right[node]
            sign = 1.0
            if splits.missing_left[node]:
                # NaN is never low, so mirror a split that sends it left.
                low, high = high, low
                sign = -1.0
                threshold = np.nextafter(-threshold, -np.inf)
            by_category = splits.member_bounds[node] < splits.member_bounds[node + 1]
            # Segments on the high side are packed in place, and those on the low one level up.
            high_end = base
            low_end = base + n_segments + 1
            n_aside = 0
            for item in items:
                at = segments[item]
                entry = entries[item]
                exit_ = exits[item]
                starts_low = sign * lines[strip, at, START] <= threshold
                ends_low = sign * lines[strip, at, END] <= threshold
                time = tick_at(place, lines[strip, at, RATE], lines[strip, at, SHIFT])
                key = (time + NEVER * (starts_low == ends_low)) << COLUMN_BITS | column
                if by_category | (min(abs(key - entry), abs(key - exit_)) <= margins[at]):
                    aside[n_aside, 0] = at
                    aside[n_aside, 1] = entry
                    aside[n_aside, 2] = exit_
                    n_aside += 1
                    continue
                # Arithmetic instead of branches, which the processor could not predict.
                swap = (low_end - high_end) * starts_low
                early = np.uint64(high_end + swap)
                late = np.uint64(low_end - swap)
                segments[early] = at
                entries[early] = entry
                exits[early] = min(exit_, key)
                segments[late] = at
                entries[late] = max(entry, key)
                exits[late] = exit_
                surplus = (int(key > entry) - int(key < exit_)) * starts_low
                low_end += (key < exit_) + surplus
                high_end += (key > entry) - surplus
            if n_aside:
                alone = aside[:n_aside]
                _round_corners(
                    forest, position, value, lines, slack, ledger, node, alone, stack, passed
                )
            nodes[level] = high
            counts[level] = high_end - base
            level += 1
            nodes[level] = low
            counts[level] = low_end - base - n_segments - 1


@kernel
def _round_corners(
    forest: Forest,
    position: Floats,
    value: Floats,
    lines: Floats,
    slack: Ints,
    ledger: Ledger,
    top: int,
    alone: Ints,
    stack: Ints,
    passed: Ints,
) -> None:
    """GIG below a node for single segments, with Shapley values at each corner.

    `alone` has a row for each: the segment, its entry key and its exit key.
    A crossing within rounding of the segment's entry or exit happens at that very time. `passed`
    holds the crossings on the current branch: key, time, and 1 if the branch lies after it.
    """
    splits = forest.splits
    owner = forest.owner
    outside = lines.shape[0]
    for item in range(len(alone)):
        segment = alone[item, 0]
        node = top
        entry = alone[item, 1]
        exit_ = alone[item, 2]
        height = n_passed = 0
        for late in range(2):
            key = entry if late else exit_
            if key & MAX_COLUMNS != outside:
                passed[n_passed, 0] = key
                passed[n_passed, 1] = key >> COLUMN_BITS
                passed[n_passed, 2] = late
                n_passed += 1
        while True:
            column = splits.feature[node]
            opens = entry >> COLUMN_BITS
            closes = exit_ >> COLUMN_BITS
            if column < 0:
                n_in = n_out = 0
                for at in range(n_passed):
                    n_in += passed[at, 2] & (passed[at, 1] == opens)
                    n_out += (1 - passed[at, 2]) & (passed[at, 1] == closes)
                gain = forest.shares[n_in, n_out if opens == closes else 0]
                loss = forest.shares[n_out, n_in if opens == closes else 0]
                for at in range(n_passed):
                    if passed[at, 1] == (opens if passed[at, 2] else closes):
                        key = passed[at, 0]
                        part = gain if passed[at, 2] else -loss
                        if len(ledger.parts):
                            _record(ledger, segment, node, key, part)
                        else:
                            ledger.credit[segment, key & MAX_COLUMNS] += part * value[node]
                if not height:
                    break
                height -= 1
                node = stack[height, 0]
                entry = stack[height, 1]
                exit_ = stack[height, 2]
                n_passed = stack[height, 3]
                passed[n_passed - 1, 2] = 1
                continue
            first = splits.right[node]
            second = splits.left[node]
            starts_left = goes_left(splits, node, lines[column, segment, START])
            if starts_left:
                first, second = second, first
            if starts_left == goes_left(splits, node, lines[column, segment, END]):
                node = first
                continue
            tick = tick_at(
                position[node], lines[column, segment, RATE], lines[column, segment, SHIFT]
            )
            time = tick
            key = tick << COLUMN_BITS | column
            if abs(tick - opens) <= slack[segment, column] + slack[segment, entry & MAX_COLUMNS]:
                time = opens
            elif abs(tick - closes) <= slack[segment, column] + slack[segment, exit_ & MAX_COLUMNS]:
                time = closes
            side = 1 if time < opens else 0 if time > closes else -1
            for at in range(n_passed):
                # A feature cannot be on both sides of one corner.
                if passed[at, 1] == time and owner[passed[at, 0] & MAX_COLUMNS] == owner[column]:
                    side = passed[at, 2]
            if side >= 0:
                node = second if side else first
                continue
            passed[n_passed, 0] = key
            passed[n_passed, 1] = time
            passed[n_passed, 2] = 0
            n_passed += 1
            snapped = entry if time == opens else exit_ if time == closes else key
            stack[height, 0] = second
            stack[height, 1] = snapped
            stack[height, 2] = exit_
            stack[height, 3] = n_passed
            node = first
            exit_ = snapped
            height = height + 1
