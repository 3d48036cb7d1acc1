"""Features kept up to date as points arrive: an arrival changes only the cells under its tent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock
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


def flatten_blocks(blocks: list[Block], n_players: int, width: int) -> Cells:
    """Lay the blocks out for the kernels."""
    tents = [block for block in blocks if isinstance(block, TentBlock)]
    vectors = np.zeros((n_players, width if len(tents) < len(blocks) else 0))
    for block in blocks:
        if isinstance(block, SumBlock):
            vectors[block.players, block.columns] += block.vectors * block.factor
    no_ints, sizes = np.empty(0, dtype=np.int64), [len(block.grid) for block in tents]
    entries, columns = [(no_ints, no_ints, np.empty(0))], [no_ints]
    for block, first_node in zip(tents, np.cumsum([0, *sizes]), strict=False):
        starts, stops = tent_spans(block.points, block.grid)
        rows = np.repeat(np.arange(len(starts)), stops - starts)
        nodes = np.arange(len(rows)) + (stops - np.cumsum(stops - starts))[rows]
        heights = block.height(block.points[rows, 0], block.points[rows, 1], block.grid[nodes])
        entries.append((block.players[rows], nodes + first_node, np.maximum(heights, 0.0)))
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
    """Plays permutations, and hands the rows that they pass through to `finish` in batches."""

    def __init__(
        self,
        cells: Cells,
        projection: Projection,
        finish: Callable[[Floats, Floats], Floats],
        batch_values: int,
    ) -> None:
        self._cells, self._projection, self._finish = cells, projection, finish
        self._jumps = cells.vectors @ projection.matrix[: cells.vectors.shape[1]]
        self._row_width = projection.matrix.shape[1] or cells.width
        self._batch_rows = max(batch_values // self._row_width, 16)

    def steps(self, orders: Ints, active: Bools, skip_idle: bool) -> tuple[Floats, Ints, Ints]:
        """The outputs along each order, and for each arrival the index of those before and after.

        Index 0 stands for the empty coalition and is not among the outputs, which start at 1.
        An arrival that is not active, or is skipped for changing nothing, has 0 for both.
        """
        cells, state = self._cells, _new_state(self._cells, self._projection)
        before, after = np.zeros((2, orders.size), dtype=np.int64)
        capacity = min(self._batch_rows, 2 * orders.size + 2)
        rows, norms = np.empty((capacity, self._row_width)), np.empty(capacity)
        cursor, outputs = np.zeros(3, dtype=np.int64), []
        arrivals = orders.ravel(), orders.shape[1], active, skip_idle
        while cursor[0] < orders.size:
            plan = cells, self._projection, self._jumps, state
            count = _walk(*plan, *arrivals, cursor, rows, norms, before, after)
            if count:
                outputs.append(self._finish(rows[:count], norms[:count]))
        values = np.concatenate(outputs) if outputs else np.empty(0)
        return values, before.reshape(orders.shape), after.reshape(orders.shape)


def coalition_features(cells: Cells, players: Ints, masks: Bools) -> Floats:
    """The features of each coalition; a mask has a column for each of `players`."""
    nothing = Projection.onto(np.empty((cells.width, 0)))
    features, jumps = np.empty((len(masks), cells.width)), np.empty((len(cells.vectors), 0))
    _gather(cells, nothing, jumps, _new_state(cells, nothing), players, masks, features)
    return features


class _State(NamedTuple):
    stacks: Floats  # per node, the tallest tents so far
    features: Floats
    products: Floats
    norm: Floats


def _new_state(cells: Cells, projection: Projection) -> _State:
    stacks = np.zeros((len(cells.depths), cells.depths.max(initial=0)))
    return _State(stacks, np.zeros(cells.width), projection.start.copy(), np.zeros(1))


@kernel
def _walk(
    cells: Cells,
    projection: Projection,
    jumps: Floats,
    state: _State,
    arrivals: Ints,
    n_per_order: int,
    active: Bools,
    skip_idle: bool,
    cursor: Ints,
    rows: Floats,
    norms: Floats,
    before: Ints,
    after: Ints,
) -> int:
    """Go on from `cursor` until `rows` is full, and return the number of rows written."""
    at, n_written, current = cursor[0], cursor[1], cursor[2]
    reported = state.products if len(state.products) else state.features
    count = 0
    while at < len(arrivals) and count + 2 <= len(rows):
        if at % n_per_order == 0:
            _clear(state, projection)
            current = 0
        player = arrivals[at]
        changes = _would_change(cells, state.stacks, player)
        measured = active[player] and (changes or not skip_idle)
        for side in range(2):
            if side == 1 and (changes or measured):
                _arrive(cells, projection, jumps, state, player)
                current = -1
            if measured and current < 0:
                for column in range(len(reported)):
                    rows[count, column] = reported[column]
                norms[count] = state.norm[0]
                count += 1
                current = n_written + count
            if measured:
                (after if side else before)[at] = current
        at += 1
    cursor[0], cursor[1], cursor[2] = at, n_written + count, current
    return count


@kernel
def _gather(
    cells: Cells,
    projection: Projection,
    jumps: Floats,
    state: _State,
    players: Ints,
    masks: Bools,
    features: Floats,
) -> None:
    for row in range(len(masks)):
        _clear(state, projection)
        for slot in range(len(players)):
            if masks[row, slot]:
                _arrive(cells, projection, jumps, state, players[slot])
        for column in range(cells.width):
            features[row, column] = state.features[column]


@kernel
def _clear(state: _State, projection: Projection) -> None:
    state.stacks.fill(0.0)
    state.features.fill(0.0)
    state.norm[0] = 0.0
    for unit in range(len(state.products)):
        state.products[unit] = projection.start[unit]


@kernel
def _would_change(cells: Cells, stacks: Floats, player: int) -> bool:
    for entry in range(cells.starts[player], cells.starts[player + 1]):
        node = cells.nodes[entry]
        if cells.heights[entry] > stacks[node, cells.depths[node] - 1]:
            return True
    for column in range(cells.vectors.shape[1]):  # noqa: SIM110 (numba has no generators)
        if cells.vectors[player, column] != 0.0:
            return True
    return False


@kernel
def _arrive(
    cells: Cells, projection: Projection, jumps: Floats, state: _State, player: int
) -> None:
    """Slide a player's tent into each stack that it is tall enough for, and add its vector."""
    stacks, features, products = state.stacks, state.features, state.products
    matrix, squares, slopes = projection.matrix, projection.squares, projection.slopes
    norm = state.norm[0]
    for entry in range(cells.starts[player], cells.starts[player + 1]):
        node, height = cells.nodes[entry], cells.heights[entry]
        if height <= stacks[node, cells.depths[node] - 1]:
            continue
        for layer in range(cells.depths[node]):
            held = stacks[node, layer]
            if height > held:
                column, factor = (
                    cells.columns[node] + layer * cells.strides[node],
                    cells.factors[node],
                )
                # In this order a column with one source is exactly its height: ties stay ties.
                old = features[column]
                new = (old - held * factor) + height * factor
                features[column], stacks[node, layer], height = new, height, held
                norm += (new - old) * (squares[column] * (new + old) + slopes[column])
                for unit in range(len(products)):
                    products[unit] += (new - old) * matrix[column, unit]
    if cells.vectors.shape[1]:
        for column in range(cells.width):
            old, step = features[column], cells.vectors[player, column]
            features[column] = old + step
            norm += step * (squares[column] * (2 * old + step) + slopes[column])
        for unit in range(len(products)):
            products[unit] += jumps[player, unit]
    state.norm[0] = norm
