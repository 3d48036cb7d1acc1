"""Features kept up to date as points arrive: an arrival changes only the cells under its tent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock, check_table
from tdaxai.topology.tents import tent_spans


class Cells(NamedTuple):
    """All blocks in flat arrays. A node is one grid point of one landscape.

    Player i has the tent ``heights[starts[i]:starts[i + 1]]`` over those of `nodes`, and adds
    ``vectors[i]`` to the features (an empty row if nothing is additive). Layer k of a node is the
    column ``columns + k * strides``.
    """

    starts: Ints
    nodes: Ints
    heights: Floats
    depths: Ints
    columns: Ints
    strides: Ints
    factors: Floats
    vectors: Floats
    width: int

    @property
    def owners(self) -> Ints:
        """The player of each of `heights`."""
        return np.repeat(np.arange(len(self.vectors)), np.diff(self.starts))


class Projection(NamedTuple):
    """What a walk reports for features x: ``start + x @ matrix``, or x if the matrix is empty.

    Beside it goes the norm ``squares · x² + slopes · x``, which a radial kernel needs.
    """

    matrix: Floats
    start: Floats
    squares: Floats
    slopes: Floats

    @classmethod
    def onto(cls, matrix: Floats) -> "Projection":
        """Products with a matrix, without a norm."""
        no_norm = np.zeros(len(matrix))
        return cls(np.ascontiguousarray(matrix), np.zeros(matrix.shape[1]), no_norm, no_norm)


class Arrivals(NamedTuple):
    """Permutations, a row each: who arrives, whether it is measured, and in which span."""

    players: Ints
    measured: Bools
    spans: Ints

    @classmethod
    def untimed(cls, players: Ints, measured: Bools) -> "Arrivals":
        """Arrivals that all fall in the first span."""
        return cls(players, measured, np.zeros_like(players))

    @property
    def stops(self) -> Ints:
        """The number of arrivals up to the last measured one, in each permutation."""
        return (self.measured * np.arange(1, self.players.shape[1] + 1)).max(axis=1, initial=0)


class Steps(NamedTuple):
    """The outputs along some permutations, and for each arrival the index of those around it.

    Index 0 stands for the empty coalition and is not among `outputs`, which start at 1. An arrival
    that is not measured, or is skipped for changing nothing, has 0 before and after. `linear` is
    what a measured arrival adds under the guide's weights for its span.
    """

    outputs: Floats
    before: Ints
    after: Ints
    linear: Floats


def flatten_blocks(blocks: list[Block], n_players: int, width: int) -> Cells:
    """Lay the blocks out for the kernels."""
    tents = [block for block in blocks if isinstance(block, TentBlock)]
    n_sums = width if len(tents) < len(blocks) else 0
    spans = [tent_spans(block.points, block.grid) for block in tents]
    # A tent's cell takes about eight numbers while it is laid out.
    n_cells = sum((stops - starts).sum() for starts, stops in spans)
    check_table(n_players, n_sums + 8 * n_cells / max(n_players, 1))
    vectors = np.zeros((n_players, n_sums))
    for block in blocks:
        if isinstance(block, SumBlock):
            vectors[block.players, block.columns] += block.vectors * block.factor
    no_ints = np.empty(0, dtype=np.int64)
    sizes = [len(block.grid) for block in tents]
    entries: list[tuple[Ints, Ints, Floats]] = [(no_ints, no_ints, np.empty(0))]
    columns = [no_ints]
    for block, (starts, stops), first_node in zip(
        tents, spans, np.cumsum([0, *sizes]), strict=False
    ):
        rows = np.repeat(np.arange(len(starts)), stops - starts)
        nodes = np.arange(len(rows)) + (stops - np.cumsum(stops - starts))[rows]
        heights = block.height(block.points[rows, 0], block.points[rows, 1], block.grid[nodes])
        up = heights > 0
        entries.append((block.players[rows[up]], nodes[up] + first_node, heights[up]))
        columns.append(block.column + np.arange(len(block.grid)))
    owners, nodes, heights = map(np.concatenate, zip(*entries, strict=True))
    order = owners.argsort(kind="stable")
    return Cells(
        starts=owners[order].searchsorted(np.arange(n_players + 1)),
        nodes=nodes[order],
        heights=heights[order],
        depths=np.repeat([block.n_layers for block in tents], sizes).astype(np.int64),
        columns=np.concatenate(columns),
        strides=np.repeat(sizes, sizes).astype(np.int64),
        factors=np.repeat([float(block.factor) for block in tents], sizes),
        vectors=vectors,
        width=width,
    )


class Walker:
    """Plays permutations, and hands the rows that they pass through to `finish` in batches.

    `guide` has a row of weights on the features for each span of time.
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
        self._projection = projection._replace(matrix=projection.matrix.astype(np.float32))
        self._cells = cells
        self._finish = finish
        self._guide = np.empty((0, cells.width)) if guide is None else np.ascontiguousarray(guide)
        self._jumps = cells.vectors @ projection.matrix[: cells.vectors.shape[1]]
        self._row_width = projection.matrix.shape[1] or cells.width
        self._batch_rows = max(batch_values // self._row_width, 16)

    def steps(self, arrivals: Arrivals, skip_idle: bool) -> Steps:
        """Walk each permutation as far as its last measured arrival."""
        cells = self._cells
        shape = arrivals.players.shape
        arrivals = Arrivals._make(map(np.ascontiguousarray, arrivals))
        before, after = np.zeros((2, *shape), dtype=np.int64)
        steps = Steps(np.empty(0), before, after, np.zeros(shape))
        capacity = min(self._batch_rows, 2 * int(arrivals.measured.sum()) + 2)
        state = _new_state(cells, self._projection)
        outputs = []
        plan = (
            cells,
            self._projection,
            self._jumps,
            self._guide,
            arrivals,
            arrivals.stops,
            skip_idle,
        )
        while state.cursor[0] < shape[0]:
            # `finish` may overwrite, keep or return what it gets, and may reuse what it returns.
            rows = np.empty((capacity, self._row_width))
            norms = np.empty(capacity)
            if count := _walk(*plan, state, rows, norms, steps):
                outputs.append(self._finish(rows[:count], norms[:count]).copy())
        return steps._replace(outputs=np.concatenate(outputs)) if outputs else steps


def coalition_features(cells: Cells, players: Ints, masks: Bools) -> Floats:
    """The features of each coalition; a mask has a column for each of `players`."""
    sizes = masks.sum(axis=1)
    orders = players[np.argsort(~masks, axis=1, kind="stable")]
    is_last = np.arange(1, len(players) + 1) == sizes[:, None]
    whole_rows = Projection.onto(np.empty((cells.width, 0)))
    walker = Walker(cells, whole_rows, lambda rows, _: rows, (2 * len(masks) + 2) * cells.width)
    steps = walker.steps(Arrivals.untimed(orders, is_last), skip_idle=False)
    features = np.zeros((len(masks), cells.width))
    features[sizes > 0] = steps.outputs.reshape(-1, cells.width)[steps.after[is_last] - 1]
    return features


class _State(NamedTuple):
    cursor: Ints  # permutation, place, rows written, and the row that shows the state (or -1)
    stacks: Floats  # per node, the tallest tents so far
    filled: Ints
    features: Floats
    products: Floats
    norm: Floats
    changed: Ints  # the columns that an arrival changes, with what leaves and what enters each
    leaving: Floats
    entering: Floats


def _new_state(cells: Cells, projection: Projection) -> _State:
    n_nodes = len(cells.depths)
    room = cells.width + 4
    return _State(
        cursor=np.zeros(4, dtype=np.int64),
        stacks=np.zeros((n_nodes, cells.depths.max(initial=0))),
        filled=np.zeros(n_nodes, dtype=np.int64),
        features=np.zeros(cells.width),
        products=projection.start.copy(),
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
    """Go on from the cursor until `rows` is full, and return the number of rows written.

    This is one function because passing its arrays to helpers costs more than an arrival does.
    """
    starts, nodes, heights, depths, columns, strides, factors, vectors, _ = cells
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
    while order < len(players) and count + 2 <= len(rows):
        if place == stops[order]:
            order = order + 1
            place = 0
            current = 0
            norm = 0.0
            filled.fill(0)
            features.fill(0.0)
            for unit in range(len(products)):
                products[unit] = start[unit]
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
                layer, held = layer - 1, stacks[node, layer - 1]
            while height > held:
                above = stacks[node, np.uint64(layer - 1)] if layer else np.inf
                stacks[node, np.uint64(layer)] = kept = min(above, height)
                slot = np.uint64(n_changed)
                changed[slot] = columns[node] + layer * strides[node]
                leaving[slot] = held * factor
                entering[slot] = kept * factor
                n_changed = n_changed + 1
                layer = layer - 1
                held = above
        n_stacked = n_changed
        for index in range(vectors.shape[1]):
            if vectors[player, index] != 0.0:
                changed[n_changed] = index
                leaving[n_changed] = 0.0
                entering[n_changed] = vectors[player, index]
                n_changed = n_changed + 1
        wanted = measured[order, place] and (n_changed > 0 or not skip_idle)
        if wanted and current < 0:
            for index in range(len(reported)):
                rows[count, index] = reported[index]
            norms[count], count, current = norm, count + 1, n_written + count + 1
        for index in range(n_changed):
            column = changed[index]
            old = features[column]
            # In this order a column with one source is exactly its height: ties stay ties.
            features[column] = new = (old - leaving[index]) + entering[index]
            entering[index] = new - old
            norm += (new - old) * (squares[column] * (new + old) + slopes[column])
        if wanted and len(guide):
            span = np.uint64(spans[order, place])
            added = 0.0
            for index in range(n_changed):
                added += entering[index] * guide[span, changed[index]]
            linear[order, place] = added
        # Four columns at a time, so that the products are loaded and stored less often.
        for index in range(n_stacked, n_stacked + 3):
            entering[index] = 0.0
        for at in range(0, n_stacked if len(products) else 0, 4):
            a = changed[at]
            b = changed[at + 1]
            c = changed[at + 2]
            d = changed[at + 3]
            w = np.float32(entering[at])
            x = np.float32(entering[at + 1])
            y = np.float32(entering[at + 2])
            z = np.float32(entering[at + 3])
            for unit in range(len(products)):
                pair = w * matrix[a, unit] + x * matrix[b, unit]
                products[unit] += pair + (y * matrix[c, unit] + z * matrix[d, unit])
        for unit in range(len(products) if n_changed > n_stacked else 0):
            products[unit] += jumps[player, unit]
        if wanted:
            for index in range(len(reported)):
                rows[count, index] = reported[index]
            norms[count] = norm
            count = count + 1
            before[order, place] = current
            after[order, place] = n_written + count
            current = n_written + count
        elif n_changed:
            current = -1
        place += 1
    cursor[0] = order
    cursor[1] = place
    cursor[2] = n_written + count
    cursor[3] = current
    last_norm[0] = norm
    return count
