"""Features kept up to date as points arrive: an arrival changes only the cells under its tent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.landscapeshap.sampled.arrivals import Arrivals, Steps
from tdaxai.landscapeshap.sampled.cells import MAX_WORK, Cells
from tdaxai.landscapeshap.sampled.formula import Projection

LEAST_BATCH_ROWS = 4
UNWRITTEN = -1  # in place of an output's index, while no row shows the current features


class Walker:
    """Plays permutations, and hands the rows that they pass through to `finish` in batches.

    Parameters
    ----------
    cells : Cells
    projection : Projection
        What a row holds.
    finish : callable
        From rows and their norms to outputs. It may overwrite, keep or return what it gets, and
        may reuse what it returns.
    batch_values : int
        The numbers in a batch of rows.
    guide : ndarray or None
        A row of weights on the features for each span of time.
    """

    def __init__(
        self,
        cells: Cells,
        projection: Projection,
        finish: Callable[[Floats, Floats], Floats],
        batch_values: int,
        guide: Floats | None = None,
    ) -> None:
        # Reading the matrix is most of a walk's time, and its rounding is far below sampling error.
        single = projection._replace(matrix=projection.matrix.astype(np.float32))
        guide = np.empty((0, cells.width)) if guide is None else np.ascontiguousarray(guide)
        jumps = cells.vectors @ projection.matrix[cells.sum_columns]
        self._plan = _Plan(cells, single, jumps, guide)
        self._finish = finish
        self._row_width = projection.matrix.shape[1] or cells.width
        self._batch_rows = max(batch_values // self._row_width, LEAST_BATCH_ROWS)

    def steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        """Walk each permutation as far as its last measured arrival."""
        arrivals = Arrivals._make(map(np.ascontiguousarray, arrivals))
        stops = arrivals.stops
        shape = arrivals.players.shape
        steps = Steps(
            outputs=np.empty(0),
            before=np.zeros(shape, dtype=np.int64),
            after=np.zeros(shape, dtype=np.int64),
            linear=np.zeros(shape),
        )
        # An arrival writes up to two rows: the one before it and the one after.
        capacity = min(self._batch_rows, 2 * int(arrivals.measured.sum()) + 2)
        state = _new_state(self._plan)
        outputs = [steps.outputs]
        while state.order < len(stops):
            # `finish` may hold on to these, so no batch shares them with another.
            rows = np.empty((capacity, self._row_width))
            norms = np.empty(capacity)
            count = 0
            while state.order < len(stops) and count + 2 <= capacity:
                count += _walk(
                    *self._plan,
                    arrivals,
                    stops,
                    skip_idle,
                    state,
                    rows[count:],
                    norms[count:],
                    steps,
                )
            if count:
                outputs.append(self._finish(rows[:count], norms[:count]).copy())
        return steps._replace(outputs=np.concatenate(outputs))


class _Plan(NamedTuple):
    """What all walks of one walker share."""

    cells: Cells
    projection: Projection
    jumps: Floats  # what each player's vector adds to the products
    guide: Floats


class _State(NamedTuple):
    """Where a walk stands between two calls of the kernel."""

    cursor: Ints  # permutation, place, rows written, and the index of the current output
    stacks: Floats  # per node, the tallest tents so far
    filled: Ints
    features: Floats
    products: Floats
    norm: Floats
    changed: Ints  # the columns that an arrival changes, with what leaves and what enters each
    leaving: Floats
    entering: Floats

    @property
    def order(self) -> int:
        return self.cursor[0]


def _new_state(plan: _Plan) -> _State:
    cells = plan.cells
    n_nodes = len(cells.depths)
    # Changes are read four at a time.
    room = cells.width + 4
    return _State(
        cursor=np.zeros(4, dtype=np.int64),
        stacks=np.zeros((n_nodes, cells.depths.max(initial=0))),
        filled=np.zeros(n_nodes, dtype=np.int64),
        features=np.zeros(cells.width),
        products=plan.projection.start.copy(),
        norm=np.zeros(1),
        changed=np.zeros(room, dtype=np.uint64),
        leaving=np.zeros(room),
        entering=np.zeros(room),
    )


@kernel
def _walk(
    cells: Cells,
    projection: Projection,
    jumps: Floats,
    guide: Floats,
    arrivals: Arrivals,
    stops: Ints,
    skip_idle: bool,
    state: _State,
    rows: Floats,
    norms: Floats,
    steps: Steps,
) -> int:
    """Go on from the cursor until `rows` is full or `MAX_WORK` is done; count the rows written.

    This is one function because passing its arrays to helpers costs more than an arrival does.
    Indices without sign save the check for negative ones.
    """
    starts, nodes, heights, depths, columns, strides, factors, vectors, sum_columns, _ = cells
    matrix, start, squares, slopes = projection
    players, measured, spans = arrivals
    _, before, after, linear = steps
    cursor, stacks, filled, features, products, last_norm, changed, leaving, entering = state
    order = cursor[0]
    place = cursor[1]
    n_written = cursor[2]
    current = cursor[3]
    reported = products if len(products) else features
    norm = last_norm[0]
    count = 0
    work = 0
    while order < len(players) and count + 2 <= len(rows) and work < MAX_WORK:
        if place == stops[order]:
            # Start the next permutation from the empty diagram.
            order += 1
            place = 0
            current = 0
            norm = 0.0
            filled.fill(0)
            features.fill(0.0)
            for unit in range(len(products)):
                products[unit] = start[unit]
            work += len(features)
            continue

        # Slide the tent into each stack that it is tall enough for, from below.
        player = players[order, place]
        n_changed = 0
        for entry in range(starts[player], starts[player + 1]):
            node = np.uint64(nodes[entry])
            height = heights[entry]
            layer = filled[node]
            held = 0.0
            factor = factors[node]
            if layer < depths[node]:
                filled[node] += 1
            else:
                layer -= 1
                held = stacks[node, layer]
            while height > held:
                above = stacks[node, np.uint64(layer - 1)] if layer else np.inf
                kept = min(above, height)
                stacks[node, np.uint64(layer)] = kept
                slot = np.uint64(n_changed)
                changed[slot] = columns[node] + layer * strides[node]
                leaving[slot] = held * factor
                entering[slot] = kept * factor
                n_changed += 1
                layer -= 1
                held = above
        n_stacked = n_changed
        for index in range(len(sum_columns)):
            if vectors[player, index] != 0.0:
                changed[n_changed] = sum_columns[index]
                leaving[n_changed] = 0.0
                entering[n_changed] = vectors[player, index]
                n_changed += 1

        # Write the row before the arrival, unless it is the last one written.
        is_wanted = measured[order, place] and (n_changed > 0 or not skip_idle)
        if is_wanted and current == UNWRITTEN:
            for index in range(len(reported)):
                rows[count, index] = reported[index]
            norms[count] = norm
            count += 1
            current = n_written + count

        # Update the features and the norm. From here on, `entering` holds the net changes.
        for index in range(n_changed):
            column = changed[index]
            old = features[column]
            # In this order a column with one source is exactly its height: ties stay ties.
            new = (old - leaving[index]) + entering[index]
            features[column] = new
            entering[index] = new - old
            norm += (new - old) * (squares[column] * (new + old) + slopes[column])
        if is_wanted and len(guide):
            span = np.uint64(spans[order, place])
            added = 0.0
            for index in range(n_changed):
                added += entering[index] * guide[span, changed[index]]
            linear[order, place] = added

        # Update the products by four columns at a time, which loads and stores them less often.
        for index in range(n_stacked, n_stacked + 3):
            entering[index] = 0.0
        for at in range(0, n_stacked if len(products) else 0, 4):
            a = changed[at]
            b = changed[at + 1]
            c = changed[at + 2]
            d = changed[at + 3]
            change_a = np.float32(entering[at])
            change_b = np.float32(entering[at + 1])
            change_c = np.float32(entering[at + 2])
            change_d = np.float32(entering[at + 3])
            for unit in range(len(products)):
                first_pair = change_a * matrix[a, unit] + change_b * matrix[b, unit]
                second_pair = change_c * matrix[c, unit] + change_d * matrix[d, unit]
                products[unit] += first_pair + second_pair
        if n_changed > n_stacked:
            for unit in range(len(products)):
                products[unit] += jumps[player, unit]

        # Write the row after the arrival.
        if is_wanted:
            for index in range(len(reported)):
                rows[count, index] = reported[index]
            norms[count] = norm
            count += 1
            before[order, place] = current
            current = n_written + count
            after[order, place] = current
        elif n_changed:
            current = UNWRITTEN
        work += starts[player + 1] - starts[player] + len(sum_columns)
        work += n_changed * (1 + len(products))
        place += 1
    cursor[0] = order
    cursor[1] = place
    cursor[2] = n_written + count
    cursor[3] = current
    last_norm[0] = norm
    return count
