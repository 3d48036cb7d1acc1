"""Crossings that happen at one time, and the Shapley values of the game between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.sampling.enumeration import ALWAYS_ENUMERATED, all_coalitions, shapley_values

# The worth of a coalition (a mask over all features) at each of some corners.
Worth = Callable[[Ints, Bools], Floats]


class Effort(NamedTuple):
    """How hard to work: on integrals, and on corners too large to enumerate.

    `spent` collects the numbers of rows that were given to the model itself.
    """

    accuracy: float
    n_orders: int
    rng: np.random.Generator
    enumerates_all: bool
    spent: list[int]


class Instants(NamedTuple):
    """Times on legs, in order, at which something jumps; rounding blurs each into a short span."""

    leg: Ints
    early: Floats
    late: Floats

    @property
    def time(self) -> Floats:
        return np.clip((self.early + self.late) / 2, 0, 1)

    def take(self, chosen: Ints) -> "Instants":
        return Instants(self.leg[chosen], self.early[chosen], self.late[chosen])


def merge_crossings(leg: Ints, tick: Ints, slack: Ints) -> tuple[Instants, Ints]:
    """The instants that overlapping crossings make, and the instant of each."""
    low = leg * (4 * TICKS) + tick - slack
    order = np.argsort(low)
    reach = np.maximum.accumulate((low + 2 * slack)[order])
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = low[order[1:]] > reach[:-1]
    labels = np.empty(len(order), dtype=np.int64)
    labels[order] = np.cumsum(is_first) - 1
    heads = order[is_first]
    ends = np.array([low[heads], reach[np.roll(is_first, -1)]]) - leg[heads] * (4 * TICKS)
    return Instants(leg[heads], ends[0] / TICKS, ends[1] / TICKS), labels


def share_corners(
    worth: Worth, players: Bools, before: Floats, after: Floats, effort: Effort, batch_size: int
) -> tuple[Floats, Floats]:
    """Each player's part of each corner's jump from `before` to `after`, and its variance."""
    sizes = players.sum(axis=1)
    (credit, variance) = np.zeros((2, *players.shape))

    def play(corners: Ints, who: Ints, coalitions: Bools) -> Floats:
        """The worth of (corners, coalitions), which are masks over each corner's own players."""
        found = np.empty(coalitions.shape[:2])
        for start in range(0, found.size, batch_size):
            cells = np.arange(start, min(start + batch_size, found.size))
            at, coalition = np.divmod(cells, coalitions.shape[1])
            members = np.zeros((len(at), players.shape[1]), dtype=bool)
            np.put_along_axis(members, who[at], coalitions[at, coalition], axis=1)
            found[at, coalition] = worth(corners[at], members)
        return found

    for size in np.unique(sizes)[::-1].tolist():
        is_exact = size <= ALWAYS_ENUMERATED or effort.enumerates_all
        inner = all_coalitions(size)[1:-1] if is_exact else None
        step = max(batch_size // (effort.n_orders * size if inner is None else len(inner)), 1)
        group = np.flatnonzero(sizes == size)
        for corners in np.split(group, range(step, len(group), step)):
            who = np.nonzero(players[corners])[1].reshape(-1, size)
            ends = (before[corners], after[corners])
            cells = (corners[:, None], who)
            if inner is not None:
                found = play(corners, who, np.broadcast_to(inner, (len(corners), *inner.shape)))
                credit[cells] = shapley_values(np.column_stack([ends[0], found, ends[1]]))
                continue
            ranks = effort.rng.random((len(corners), effort.n_orders // 2, size)).argsort(axis=2)
            # Each order with its reverse, which cancels the noise of every interaction of two.
            ranks = np.stack([ranks, size - 1 - ranks], axis=2).reshape(len(corners), -1, size)
            walks = np.empty((*ranks.shape[:2], size + 1))
            walks[..., 0] = ends[0][:, None]
            walks[..., -1] = ends[1][:, None]
            n_steps = max(batch_size // ranks[..., 0].size, 1)
            for first in range(1, size, n_steps):
                counts = np.arange(first, min(first + n_steps, size))
                joined = (ranks[:, :, None] < counts[:, None]).reshape(len(corners), -1, size)
                walks[..., counts] = play(corners, who, joined).reshape(*ranks.shape[:2], -1)
            steps = np.take_along_axis(np.diff(walks), ranks, axis=2)
            pairs = steps.reshape(len(corners), -1, 2, size).mean(axis=2)
            credit[cells] = pairs.mean(axis=1)
            # The least positive number marks a result as sampled, even if its orders all agree.
            variance[cells] = pairs.var(axis=1, ddof=1) / pairs.shape[1] + 1e-200
    return credit, variance
