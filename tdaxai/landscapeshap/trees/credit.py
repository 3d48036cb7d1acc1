"""Exact credit under a sum of trees: each split becomes a count of points, each leaf a game.

The derivation is in docs/methods/exact-trees.md.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.landscapeshap.trees.leaf_game import (
    Machine,
    build_states,
    integrate_states,
    new_machine,
)
from tdaxai.landscapeshap.trees.split_counts import MAX_TABLE, Counts
from tdaxai.topology.diagram import Diagram

MAX_DEPTH = 256  # conditions on the way to a leaf
# The numbers of quadrature nodes on offer; n points need n // 2 + 1.
ORDERS = np.array([4, 8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 256, 384, 512, 1024, 2048])
NODES_PER_STATE = 128  # a state with more counts as several
# Python sees an interrupt only between kernels. This many operations take about 0.1 s.
WORK_PER_CALL = 2**26

FINISHED = 0
PAUSED = 1
TOO_LARGE = 2


class Descent(NamedTuple):
    """Where a visit of the leaves has got to, with a row per condition on the way down."""

    starts: Ints
    sizes: Ints
    counts: Ints
    at_least: Bools
    waiting: Ints  # the node and the depth of each branch still to visit
    cursor: Ints  # the next tree, the number of waiting branches, and the states still allowed


def tree_credit(counts: Counts, values: Floats, diagram: Diagram, max_states: int) -> Floats | None:
    """Each point's exact credit given each leaf's value, or None past `max_states`."""
    # Few conditions are open at a time in this order. Bars that are all born at 0 are nested from
    # the longest down, so that one count serves for all their conditions.
    degrees = np.zeros(len(diagram)) if diagram.dims is None else diagram.dims
    numbers = np.lexsort([-diagram.points.sum(axis=1), degrees]).argsort()
    machine = new_machine(len(diagram), MAX_DEPTH, min(max_states, MAX_TABLE // 16) + 3)
    n_orders = int(ORDERS.searchsorted(len(diagram) // 2 + 1)) + 1
    rules = _quadrature_rules(min(n_orders, len(ORDERS)))
    trees = counts._replace(players=numbers[counts.players])
    values = np.ascontiguousarray(values)
    credit = np.zeros(len(diagram))
    table = np.empty(MAX_TABLE)
    descent = Descent(
        starts=np.empty(MAX_DEPTH, dtype=np.int64),
        sizes=np.empty(MAX_DEPTH, dtype=np.int64),
        counts=np.empty(MAX_DEPTH, dtype=np.int64),
        at_least=np.empty(MAX_DEPTH, dtype=bool),
        waiting=np.empty((MAX_DEPTH + 1, 2), dtype=np.int64),
        cursor=np.array([0, 0, min(max_states, 2**62)], dtype=np.int64),
    )
    status = PAUSED
    while status == PAUSED:
        status = _sum_leaves(trees, values, *rules, machine, table, descent, WORK_PER_CALL, credit)
    return credit[numbers] if status == FINISHED else None


@cache
def _quadrature_rules(n_orders: int) -> tuple[Ints, Floats, Floats]:
    """Gauss-Legendre rules on [0, 1], a row for each of the first orders."""
    nodes = np.zeros((n_orders, ORDERS[n_orders - 1]))
    weights = np.zeros_like(nodes)
    for row, order in enumerate(ORDERS[:n_orders]):
        nodes[row, :order], weights[row, :order] = special.roots_sh_legendre(order)
    return ORDERS[:n_orders], nodes, weights


@kernel
def _sum_leaves(
    trees: Counts,
    values: Floats,
    orders: Ints,
    nodes: Floats,
    weights: Floats,
    machine: Machine,
    table: Floats,
    descent: Descent,
    work: int,
    credit: Floats,
) -> int:
    """Add the credit of the next leaves that a coalition may reach, for about `work` operations."""
    starts, sizes, counts, at_least, waiting, cursor = descent
    places = np.empty(len(credit), np.int64)
    players = np.empty(len(credit), np.int64)
    shares = np.empty(len(credit))
    while work > 0:
        if cursor[1]:
            cursor[1] -= 1
            node = waiting[cursor[1], 0]
            depth = waiting[cursor[1], 1] + 1
            at_least[depth - 1] = True
        elif cursor[0] < len(trees.roots):
            node = trees.roots[cursor[0]]
            depth = 0
            cursor[0] += 1
        else:
            return FINISHED
        while trees.full[node] >= 0:
            if trees.sizes[node] >= trees.needs[node]:
                if depth == MAX_DEPTH:
                    return TOO_LARGE
                starts[depth] = trees.starts[node]
                sizes[depth] = trees.sizes[node]
                counts[depth] = trees.needs[node]
                at_least[depth] = False
                waiting[cursor[1], 0] = trees.full[node]
                waiting[cursor[1], 1] = depth
                depth = depth + 1
                cursor[1] += 1
            node = trees.empty[node]
        if not depth or values[node] == 0.0:
            continue
        members = _gather_members(trees.players, starts[:depth], sizes, places, players)
        n_points = len(members)
        rule = 0
        while rule < len(orders) and orders[rule] <= n_points // 2:
            rule += 1
        n_states = build_states(members, counts, at_least, machine)
        if rule == len(orders) or n_states < 0:
            return TOO_LARGE
        order = orders[rule]
        cursor[2] -= n_states * (1 + (order - 1) // NODES_PER_STATE)
        if cursor[2] < 0 or (n_states + 1) * order > len(table):
            return TOO_LARGE
        work -= len(credit) + members.size + n_states * (order + depth)
        if n_states:
            chances = table[: (n_states + 1) * order].reshape(n_states + 1, order)
            own = shares[:n_points]
            integrate_states(machine, nodes[rule, :order], weights[rule], chances, own)
            for point in range(n_points):
                credit[players[point]] += values[node] * own[point]
    return PAUSED


@kernel
def _gather_members(stacked: Ints, starts: Ints, sizes: Ints, places: Ints, players: Ints) -> Bools:
    """List in `players` the points of a leaf's conditions, and mark which belong to which."""
    places.fill(-1)
    for condition in range(len(starts)):
        for player in stacked[starts[condition] : starts[condition] + sizes[condition]]:
            places[player] = 0
    n_points = 0
    for player in range(len(places)):
        if places[player] == 0:
            places[player] = n_points
            players[n_points] = player
            n_points += 1
    members = np.zeros((n_points, len(starts)), np.bool_)
    for condition in range(len(starts)):
        for player in stacked[starts[condition] : starts[condition] + sizes[condition]]:
            members[places[player], condition] = True
    return members
