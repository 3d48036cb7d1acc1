"""Exact Shapley values of one leaf of a tree over landscape features.

A leaf asks, for several sets of points, that a coalition has at least k of the set, or fewer than
k. If every point joins with probability p, a point's Shapley value is the integral over p of
P(leaf | it joins) − P(leaf | it stays out). One pass forward and one back over the points give
all these differences; the state is the count that each condition still needs.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel

DEAD = -1


class Machine(NamedTuple):
    """Room for one leaf's states. Step s has the states from ``firsts[s]`` to ``firsts[s + 1]``."""

    firsts: Ints
    successors: Ints  # for each state, the next one if the point stays out, and if it joins
    needs: Ints  # for the states of two steps, what each condition still needs; 0 once settled
    keys: Ints
    slots: Ints  # a hash table of states
    salts: Ints


def new_machine(n_players: int, depth: int, capacity: int) -> Machine:
    """Room for up to `capacity` states; pages that are never touched cost nothing."""
    per_step = 2**16
    return Machine(
        firsts=np.empty(n_players + 2, dtype=np.int64),
        successors=np.empty((capacity, 2), dtype=np.int32),
        needs=np.empty((2, per_step, depth), dtype=np.int32),
        keys=np.empty(capacity, dtype=np.int64),
        slots=np.empty(4 * per_step, dtype=np.int32),
        salts=np.random.default_rng(0).integers(2**63, size=depth),
    )


@kernel
def build_states(members: Bools, counts: Ints, at_least: Bools, machine: Machine) -> int:
    """Link the states for `members` (points × conditions), and return how many there are.

    That is 0 if no coalition reaches the leaf, and -1 if there is no room.
    """
    firsts, successors, needs, keys, slots, salts = machine
    n_points, n_conditions = members.shape
    left = np.zeros(n_conditions, np.int64)
    own = np.empty(n_conditions, np.int64)
    for condition in range(n_conditions):
        needs[0, 0, condition] = counts[condition]
        for point in range(n_points):
            left[condition] += members[point, condition]
    firsts[0] = 0
    firsts[1] = 1
    keys[0] = 0
    total = 1
    for point in range(n_points):
        n_own = 0
        for condition in range(n_conditions):
            if members[point, condition]:
                left[condition] -= 1
                own[n_own] = condition
                n_own = n_own + 1
        start = firsts[point]
        stop = firsts[point + 1]
        if 2 * (stop - start) > needs.shape[1] or total + 2 * (stop - start) > len(keys):
            return -1
        n_slots = 4
        while n_slots < 4 * (stop - start):
            n_slots *= 2
        slots[:n_slots] = DEAD
        now = needs[point % 2]
        then = needs[1 - point % 2]
        for state in range(start, stop):
            for joins in range(2):
                new = total - stop
                key = keys[state]
                alive = True
                for condition in range(n_conditions):
                    then[new, condition] = now[state - start, condition]
                for condition in own[:n_own]:
                    had = then[new, condition]
                    if had:
                        need = had - joins
                        if need == 0 or need > left[condition]:
                            alive &= at_least[condition] == (need == 0)
                            need = 0
                        then[new, condition] = need
                        key += (need - had) * salts[condition]
                found = DEAD
                if alive:
                    slot = (key >> 32) & (n_slots - 1)
                    while slots[slot] != DEAD and keys[slots[slot]] != key:
                        slot = (slot + 1) & (n_slots - 1)
                    if slots[slot] == DEAD:
                        slots[slot] = total
                        keys[total] = key
                        total += 1
                    found = slots[slot]
                successors[state, joins] = found
        firsts[point + 2] = total
        if total == stop:
            return 0
    return total


@kernel
def integrate_states(
    machine: Machine, nodes: Floats, weights: Floats, chances: Floats, shares: Floats
) -> None:
    """Write each point's Shapley value in the leaf's game, by quadrature over p.

    `chances` has a row per state, and one more that stands for the dead end.
    """
    firsts = machine.firsts
    successors = machine.successors
    n_points = len(shares)
    last = firsts[n_points]
    n_nodes = len(nodes)
    chances.fill(0.0)
    for node in range(n_nodes):
        chances[0, node] = weights[node]
    for state in range(last):
        here = chances[state]
        out = chances[successors[state, 0]]
        joined = chances[successors[state, 1]]
        for node in range(n_nodes):
            joined[node] += here[node] * nodes[node]
        for node in range(n_nodes):
            out[node] += here[node] * (1 - nodes[node])
    # Going back, a state's chance of being reached gives way to its chance of reaching the leaf.
    chances[last].fill(1.0)
    chances[DEAD].fill(0.0)
    terms = np.empty(n_nodes)
    for point in range(n_points - 1, -1, -1):
        terms.fill(0.0)
        for state in range(firsts[point], firsts[point + 1]):
            here = chances[state]
            out = chances[successors[state, 0]]
            joined = chances[successors[state, 1]]
            for node in range(n_nodes):
                gain = joined[node] - out[node]
                terms[node] += here[node] * gain
                here[node] = out[node] + nodes[node] * gain
        shares[point] = 0.0
        for node in range(n_nodes):
            shares[point] += terms[node]
