"""Exact credit under a sum of trees: each split becomes a count of points, each leaf a game."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.landscapeshap.leaves import Machine, build_states, integrate_states, new_machine
from tdaxai.landscapeshap.walk import Cells
from tdaxai.models.trees.ensemble import Ensemble, Splits

MAX_TABLE = 2**25  # numbers in a working table
MAX_DEPTH = 256  # conditions on the way to a leaf
# The numbers of quadrature nodes on offer; n points need n // 2 + 1.
ORDERS = np.array([4, 8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 256, 384, 512, 1024, 2048])
NODES_PER_STATE = 128  # a state with more counts as several


class Stacks(NamedTuple):
    """For each column that the trees see, the tents under it, tallest first.

    ``values[column, r]`` is what the trees see when the r-th of those is the column's layer, and
    the last entry what they see when the layer is empty.
    """

    values: Floats
    layers: Ints  # counted from 1
    starts: Ints  # where the column's tents start in `players`
    players: Ints


def tree_credit(
    ensemble: Ensemble,
    column: int,
    cells: Cells,
    scale: Callable[[Floats], Floats],
    sources: Ints,
    sweep: Ints,
    max_states: int,
) -> Floats | None:
    """Each player's exact credit, or None if that would take more than `max_states`.

    `scale` turns features into what the trees see, whose columns come from those in `sources`.
    `sweep` is the order in which to take the players.
    """
    stacks = _stack_tents(cells, scale, sources, sweep.argsort())
    if stacks is None:
        return None
    machine = new_machine(len(sweep), MAX_DEPTH, min(max_states, MAX_TABLE // 16) + 3)
    n_orders = int(ORDERS.searchsorted(len(sweep) // 2 + 1)) + 1
    rules = _quadrature_rules(min(n_orders, len(ORDERS)))
    credit, values = np.zeros(len(sweep)), np.ascontiguousarray(ensemble.value[:, column])
    room = machine, np.empty(MAX_TABLE), max_states
    if not _sum_leaves(ensemble.splits, values, stacks, *rules, *room, credit):
        return None
    return credit[sweep.argsort()]


def _stack_tents(
    cells: Cells, scale: Callable[[Floats], Floats], sources: Ints, numbers: Ints
) -> Stacks | None:
    order = np.lexsort([-cells.heights, cells.nodes])
    nodes, n_nodes = cells.nodes[order], len(cells.depths)
    starts = nodes.searchsorted(np.arange(n_nodes + 1))
    tallest = np.diff(starts).max(initial=0)
    if (tallest + 1) * cells.width > MAX_TABLE:
        return None
    # The extra node has no tents, and serves the columns that no point reaches.
    heights = np.zeros((tallest + 1, n_nodes + 1))
    heights[np.arange(len(nodes)) - starts[nodes], nodes] = (
        cells.heights[order] * cells.factors[nodes]
    )
    node_of, layer_of = np.full(cells.width, n_nodes), np.ones(cells.width, dtype=np.int64)
    own, layers = np.nonzero(np.arange(cells.depths.max(initial=0)) < cells.depths[:, None])
    columns = cells.columns[own] + layers * cells.strides[own]
    node_of[columns], layer_of[columns] = own, layers + 1
    values = np.ascontiguousarray(scale(heights[:, node_of]).T)
    players = numbers[cells.owners[order]]
    return Stacks(values, layer_of[sources], starts[node_of[sources]], players)


@cache
def _quadrature_rules(n_orders: int) -> tuple[Ints, Floats, Floats]:
    """Gauss-Legendre rules on [0, 1], a row for each of the first orders."""
    nodes, weights = np.zeros((2, n_orders, ORDERS[n_orders - 1]))
    for row, order in enumerate(ORDERS[:n_orders]):
        nodes[row, :order], weights[row, :order] = special.roots_sh_legendre(order)
    return ORDERS[:n_orders], nodes, weights


@kernel
def _sum_leaves(
    splits: Splits,
    values: Floats,
    stacks: Stacks,
    orders: Ints,
    nodes: Floats,
    weights: Floats,
    machine: Machine,
    table: Floats,
    budget: int,
    credit: Floats,
) -> bool:
    """Visit every leaf that some coalition may reach; False if the budget runs out."""
    # A row per condition on the way down, and per branch still to visit.
    starts, sizes, counts = np.empty((3, MAX_DEPTH), np.int64)
    at_least, waiting = np.empty(MAX_DEPTH, np.bool_), np.empty((MAX_DEPTH + 1, 2), np.int64)
    places, players, shares = (
        np.zeros(len(credit), np.int64),
        np.empty(len(credit), np.int64),
        np.empty(len(credit)),
    )
    for root in splits.roots:
        node, depth, n_waiting = root, 0, 0
        while True:
            column = splits.feature[node]
            if column >= 0:
                seen, threshold = stacks.values[column], splits.threshold[node]
                empty_goes_left, size = seen[-1] <= threshold, 0
                while (seen[size] <= threshold) != empty_goes_left:
                    size += 1
                full = splits.right[node] if empty_goes_left else splits.left[node]
                node = splits.left[node] if empty_goes_left else splits.right[node]
                if size >= stacks.layers[column]:
                    if depth == MAX_DEPTH:
                        return False
                    starts[depth], sizes[depth] = stacks.starts[column], size
                    counts[depth], at_least[depth] = stacks.layers[column], False
                    waiting[n_waiting, 0], waiting[n_waiting, 1] = full, depth
                    depth, n_waiting = depth + 1, n_waiting + 1
                continue
            if depth and values[node] != 0.0:
                members = _gather_members(stacks.players, starts[:depth], sizes, places, players)
                n_points, rule = len(members), 0
                while rule < len(orders) and orders[rule] <= n_points // 2:
                    rule += 1
                n_states = build_states(members, counts, at_least, machine)
                if rule == len(orders) or n_states < 0:
                    return False
                order = orders[rule]
                budget -= n_states * (1 + (order - 1) // NODES_PER_STATE)
                if budget < 0 or (n_states + 1) * order > len(table):
                    return False
                if n_states:
                    chances = table[: (n_states + 1) * order].reshape(n_states + 1, order)
                    own = shares[:n_points]
                    integrate_states(machine, nodes[rule, :order], weights[rule], chances, own)
                    for point in range(n_points):
                        credit[players[point]] += values[node] * own[point]
            if not n_waiting:
                break
            n_waiting -= 1
            node, depth = waiting[n_waiting, 0], waiting[n_waiting, 1] + 1
            at_least[depth - 1] = True
    return True


@kernel
def _gather_members(stacked: Ints, starts: Ints, sizes: Ints, places: Ints, players: Ints) -> Any:
    """List in `players` the points of a leaf's conditions, and mark which belong to which."""
    places.fill(-1)
    for condition in range(len(starts)):
        for player in stacked[starts[condition] : starts[condition] + sizes[condition]]:
            places[player] = 0
    n_points = 0
    for player in range(len(places)):
        if places[player] == 0:
            places[player], players[n_points] = n_points, player
            n_points += 1
    members = np.zeros((n_points, len(starts)), np.bool_)
    for condition in range(len(starts)):
        for player in stacked[starts[condition] : starts[condition] + sizes[condition]]:
            members[places[player], condition] = True
    return members
