"""A tree's splits on landscape values, as counts: "at least k of these points have joined"."""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.landscapeshap.sampled.cells import Cells
from tdaxai.models.formula import TreePart, TreeScore
from tdaxai.models.preprocessing import Inputs
from tdaxai.models.structure import Shape

MAX_TABLE = 2**25  # numbers in a working table


class Counts(NamedTuple):
    """For each split, the tents that are tall enough, and how many of them it needs.

    A coalition goes to `full` if it has at least `needs` of ``players[starts:starts + sizes]``,
    and to `empty` otherwise; both are -1 at a leaf. `players` lists the tents over each grid point
    in turn, tallest first, and `bounds` says where each grid point begins.
    """

    roots: Ints
    empty: Ints
    full: Ints
    needs: Ints
    starts: Ints
    sizes: Ints
    players: Ints
    bounds: Ints


def read_counts(trees: TreePart, inputs: Inputs, cells: Cells) -> Counts | str:
    """The splits for one diagram, or why they are not counts.

    Every height goes through the steps before the trees, so that ties fall as in the model.
    """
    ensemble = trees.ensemble
    if ensemble.has_categories:
        return "some splits are not thresholds"
    if (trees.front.lineage.shape > Shape.MONOTONE).any():
        return "a step before the trees does more than scale"
    sources = trees.front.lineage.owner
    tallest = np.bincount(cells.nodes).max(initial=0)
    if (tallest + 1) * cells.width > MAX_TABLE:
        return "too many tents overlap"
    order = np.lexsort([-cells.heights, cells.nodes])
    nodes = cells.nodes[order]
    n_nodes = len(cells.depths)
    bounds = nodes.searchsorted(np.arange(n_nodes + 1))
    # The extra node has no tents, and serves the columns that no point reaches.
    heights = np.zeros((tallest + 1, n_nodes + 1))
    ranks = np.arange(len(nodes)) - bounds[nodes]
    heights[ranks, nodes] = cells.heights[order] * cells.factors[nodes]
    node_of = np.full(cells.width, n_nodes)
    layer_of = np.ones(cells.width, dtype=np.int64)
    own, layers = np.nonzero(np.arange(cells.depths.max(initial=0)) < cells.depths[:, None])
    columns = cells.columns[own] + layers * cells.strides[own]
    node_of[columns] = own
    layer_of[columns] = layers + 1
    seen = np.ascontiguousarray(trees.encode(inputs, heights[:, node_of], np.asarray).T)
    feature = ensemble.feature
    left = ensemble.left
    right = ensemble.right
    starts_left = seen[feature, -1] <= ensemble.threshold
    return Counts(
        roots=ensemble.roots,
        empty=np.where(starts_left, left, right),
        full=np.where(starts_left, right, left),
        needs=layer_of[sources][feature],
        starts=bounds[node_of[sources]][feature],
        sizes=_count_crossing(seen, feature, ensemble.threshold),
        players=cells.owners[order],
        bounds=bounds,
    )


@kernel
def _count_crossing(seen: Floats, feature: Ints, threshold: Floats) -> Ints:
    """How many of a column's values, tallest first, lie across the threshold from the last."""
    sizes = np.full(len(feature), 0)
    for node in range(len(feature)):
        column = feature[node]
        limit = threshold[node]
        while column >= 0 and (seen[column, sizes[node]] <= limit) != (seen[column, -1] <= limit):
            sizes[node] += 1
    return sizes


def sums_along(counts: Counts, values: Floats, places: Ints, stops: Ints) -> Floats:
    """The sum of the leaves' values after each number of arrivals, from 0 up to `stops`.

    `places` has a row per permutation, with each player's place in it counted from 1.
    """
    n_orders, n_players = places.shape
    changes = np.zeros((n_orders, n_players + 2, values.shape[1]))
    depth = counts.needs[counts.sizes >= counts.needs].max(initial=1)
    moments = np.empty((len(counts.players), depth), dtype=np.int32)
    _follow_trees(counts, values, places.astype(np.int32), stops, moments, changes)
    return changes.cumsum(axis=1, out=changes)


def scores_along(score: TreeScore, counts: Counts, places: Ints, sizes: Ints) -> Floats:
    """The trees' score after each of `sizes` arrivals, given each player's place from 1."""
    ensemble = score.trees.ensemble
    sums = sums_along(counts, ensemble.value, places[None], sizes[-1:])[0, sizes] + ensemble.offset
    return ensemble.linked(sums)[:, score.column]


@kernel
def _follow_trees(
    counts: Counts, values: Floats, places: Ints, stops: Ints, moments: Ints, changes: Floats
) -> None:
    """A split switches once, so send the whole stretch of a permutation down, and cut it there."""
    roots, empty, full, needs, starts, sizes, players, bounds = counts
    waiting = np.full((places.shape[1] + 2, 3), 0)
    for order in range(len(places)):
        # moments[entry, k] is when k + 1 of a grid point's tents down to that entry have joined.
        for stack in range(len(bounds) - 1):
            for entry in range(bounds[stack], bounds[stack + 1]):
                place = places[order, players[entry]]
                for k in range(moments.shape[1]):
                    held = moments[entry - 1, k] if entry - bounds[stack] > k else 2**30
                    moments[entry, k] = min(held, place)
                    place = max(held, place)
        for root in roots:
            node = root
            start = 0
            stop = stops[order] + 1
            n_waiting = 0
            while True:
                if full[node] >= 0:
                    switch = stop
                    if sizes[node] >= needs[node]:
                        switch = moments[starts[node] + sizes[node] - 1, needs[node] - 1]
                    if start < switch < stop:
                        waiting[n_waiting, 0] = full[node]
                        waiting[n_waiting, 1] = switch
                        waiting[n_waiting, 2] = stop
                        n_waiting = n_waiting + 1
                        stop = switch
                    node = full[node] if switch <= start else empty[node]
                    continue
                for column in range(values.shape[1]):
                    changes[order, start, column] += values[node, column]
                    changes[order, stop, column] -= values[node, column]
                if not n_waiting:
                    break
                n_waiting -= 1
                node = waiting[n_waiting, 0]
                start = waiting[n_waiting, 1]
                stop = waiting[n_waiting, 2]
