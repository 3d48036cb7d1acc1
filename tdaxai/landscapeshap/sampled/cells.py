"""A diagram's blocks laid out in flat arrays, and the features of any coalition of its points."""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock, check_table
from tdaxai.topology.tents import tent_spans

# Inner steps after which a kernel returns and is called again, so that an interrupt gets through.
MAX_WORK = 2**25
NUMBERS_PER_CELL = 8  # held at once while a tent's cell is laid out


class Cells(NamedTuple):
    """All blocks in flat arrays. A node is one grid point of one landscape.

    Attributes
    ----------
    starts, nodes, heights
        Player i has the tent ``heights[starts[i]:starts[i + 1]]`` over those of `nodes`.
    depths, columns, strides, factors
        For each node, its number of layers. Layer k, times the factor, is added to the feature
        ``columns + k * strides``.
    vectors, sum_columns
        Player i adds ``vectors[i]`` to the features `sum_columns`, of which there may be none.
    width
        The number of features.
    """

    starts: Ints
    nodes: Ints
    heights: Floats
    depths: Ints
    columns: Ints
    strides: Ints
    factors: Floats
    vectors: Floats
    sum_columns: Ints
    width: int

    @property
    def n_players(self) -> int:
        """The number of points."""
        return len(self.vectors)

    @property
    def owners(self) -> Ints:
        """The player of each of `heights`."""
        return np.repeat(np.arange(self.n_players), np.diff(self.starts))


class Reached(NamedTuple):
    """The features that some coalition makes non-zero.

    `cells` has only those, and `columns` gives the place of each among all features.
    """

    cells: Cells
    columns: Ints


def flatten_blocks(blocks: list[Block], n_players: int, width: int) -> Cells:
    """Lay the blocks out for the kernels."""
    tents = [block for block in blocks if isinstance(block, TentBlock)]
    sums = [block for block in blocks if isinstance(block, SumBlock)]
    is_sum = np.zeros(width, dtype=bool)
    for block in sums:
        is_sum[block.columns] = True
    sum_columns = np.flatnonzero(is_sum)
    spans = [tent_spans(_widened(block.points), block.grid) for block in tents]
    n_cells = sum((stops - starts).sum() for starts, stops in spans)
    check_table(n_players, len(sum_columns) + NUMBERS_PER_CELL * n_cells / max(n_players, 1))

    vectors = np.zeros((n_players, len(sum_columns)))
    for block in sums:
        first = sum_columns.searchsorted(block.column)
        own = slice(first, first + block.vectors.shape[1])
        vectors[block.players, own] += block.vectors * block.factor

    no_ints = np.empty(0, dtype=np.int64)
    entries: list[tuple[Ints, Ints, Floats]] = [(no_ints, no_ints, np.empty(0))]
    columns = [no_ints]
    n_nodes = 0
    for tent, (starts, stops) in zip(tents, spans, strict=True):
        entries.append(_tent_entries(tent, starts, stops, n_nodes))
        columns.append(tent.column + np.arange(len(tent.grid)))
        n_nodes += len(tent.grid)
    owners, nodes, heights = map(np.concatenate, zip(*entries, strict=True))
    order = owners.argsort(kind="stable")
    sizes = [len(tent.grid) for tent in tents]
    return Cells(
        starts=owners[order].searchsorted(np.arange(n_players + 1)),
        nodes=nodes[order],
        heights=heights[order],
        depths=np.repeat([tent.n_layers for tent in tents], sizes).astype(np.int64),
        columns=np.concatenate(columns),
        strides=np.repeat(sizes, sizes).astype(np.int64),
        factors=np.repeat([float(tent.factor) for tent in tents], sizes),
        vectors=vectors,
        sum_columns=sum_columns,
        width=width,
    )


def _widened(points: Floats) -> Floats:
    """Bars that are longer by their rounding, which can leave a tent above 0 at its very ends."""
    reach = 1e-15 * np.abs(points).max(axis=1, where=np.isfinite(points), initial=0.0)
    return points + reach[:, None] * [-1, 1]


def _tent_entries(
    block: TentBlock, starts: Ints, stops: Ints, first_node: int
) -> tuple[Ints, Ints, Floats]:
    """The player, node and height of each place where a tent is positive."""
    lengths = stops - starts
    rows = np.repeat(np.arange(len(starts)), lengths)
    nodes = np.arange(len(rows)) + (stops - np.cumsum(lengths))[rows]
    heights = block.height(block.points[rows, 0], block.points[rows, 1], block.grid[nodes])
    is_up = heights > 0
    return block.players[rows[is_up]], nodes[is_up] + first_node, heights[is_up]


def find_reached(cells: Cells) -> Reached:
    """Drop the layers that stay empty, and put each grid point's other layers side by side."""
    n_tents = np.bincount(cells.nodes, minlength=len(cells.depths))
    depths = np.minimum(cells.depths, n_tents)
    # The nodes of averaged diagrams share their grid point's columns.
    tops, examples, grid_points = np.unique(cells.columns, return_index=True, return_inverse=True)
    n_layers = np.zeros(len(tops), dtype=np.int64)
    np.maximum.at(n_layers, grid_points, depths)
    offsets = np.cumsum(n_layers) - n_layers
    layers = np.arange(n_layers.sum()) - offsets.repeat(n_layers)
    tent_columns = tops.repeat(n_layers) + layers * cells.strides[examples].repeat(n_layers)
    columns = np.concatenate([tent_columns, cells.sum_columns])
    narrow = cells._replace(
        depths=depths,
        columns=offsets[grid_points],
        strides=np.ones_like(cells.strides),
        sum_columns=np.arange(len(tent_columns), len(columns)),
        width=len(columns),
    )
    return Reached(narrow, columns)


def tent_sizes(cells: Cells) -> Floats:
    """The ℓ1 norm of the features that each player has alone."""
    heights = np.abs(cells.heights * cells.factors[cells.nodes])
    under_tents = np.bincount(cells.owners, heights, cells.n_players)
    return under_tents + np.abs(cells.vectors).sum(axis=1)


def find_twins(cells: Cells) -> Ints:
    """A number per player, which is the same for players with the same effect on the features."""
    rng = np.random.default_rng(0)
    owners = cells.owners
    heights = cells.heights * cells.factors[cells.nodes]

    def mixture() -> Floats:
        by_node = rng.random(len(cells.depths))
        by_column = rng.random(len(cells.sum_columns))
        tents = np.bincount(owners, heights * by_node[cells.nodes], cells.n_players)
        return tents + (cells.vectors * by_column).sum(axis=1)

    # Two random mixtures of a player's effects agree only if the effects do.
    return np.unique(mixture() + 1j * mixture(), return_inverse=True)[1]


def coalition_features(cells: Cells, players: Ints, masks: Bools) -> Floats:
    """The features of each coalition; a mask has a column for each of `players`."""
    players = np.ascontiguousarray(players)
    masks = np.ascontiguousarray(masks)
    features = np.zeros((len(masks), cells.width))
    stacks = np.empty((len(cells.depths), cells.depths.max(initial=0)))
    filled = np.zeros(len(cells.depths), dtype=np.int64)
    row = 0
    place = 0
    while row < len(masks):
        row, place = _stack_members(cells, players, masks, row, place, stacks, filled, features)
    return features


@kernel
def _stack_members(
    cells: Cells,
    players: Ints,
    masks: Bools,
    row: int,
    place: int,
    stacks: Floats,
    filled: Ints,
    features: Floats,
) -> tuple[int, int]:
    """Keep each coalition's tallest tents at each node, and write them to its row of `features`.

    It starts at ``masks[row, place]``, and returns where to go on after `MAX_WORK` steps.
    """
    starts, nodes, heights, depths, columns, strides, factors, vectors, sum_columns, _ = cells
    work = 0
    while row < len(masks) and work < MAX_WORK:
        if place == len(players):
            for node in range(len(filled)):
                for layer in range(filled[node]):
                    column = columns[node] + layer * strides[node]
                    features[row, column] += stacks[node, layer] * factors[node]
                filled[node] = 0
            work += len(players) + len(filled)
            row += 1
            place = 0
            continue
        if masks[row, place]:
            player = players[place]
            for entry in range(starts[player], starts[player + 1]):
                node = nodes[entry]
                height = heights[entry]
                layer = filled[node]
                if layer < depths[node]:
                    filled[node] += 1
                elif height > stacks[node, layer - 1]:
                    layer -= 1
                else:
                    continue
                while layer > 0 and stacks[node, layer - 1] < height:
                    stacks[node, layer] = stacks[node, layer - 1]
                    layer -= 1
                    work += 1
                stacks[node, layer] = height
            for index in range(len(sum_columns)):
                features[row, sum_columns[index]] += vectors[player, index]
            work += starts[player + 1] - starts[player] + len(sum_columns)
        place += 1
    return row, place
