"""Permutations of a diagram's points, and the outputs along them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints


class Arrivals(NamedTuple):
    """Permutations, a row each: who arrives, whether it is measured, and in which span of time."""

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
        counts = np.arange(1, self.players.shape[1] + 1)
        return (self.measured * counts).max(axis=1, initial=0)

    @property
    def needed(self) -> Bools:
        """The places after which an output is needed: each measured one, and the one before it."""
        is_before = np.pad(self.measured[:, 1:], [(0, 0), (0, 1)])
        return self.measured | is_before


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

    @classmethod
    def around(cls, arrivals: Arrivals, outputs: Floats) -> "Steps":
        """The steps of the measured arrivals, from the outputs at all their `needed` places."""
        measured = arrivals.measured
        after = arrivals.needed.cumsum().reshape(measured.shape)
        before = np.pad(after[:, :-1], [(0, 0), (1, 0)])
        return cls(outputs, before * measured, after * measured, np.zeros(measured.shape))


class Added(NamedTuple):
    """What each arrival adds to the output and to the guide's score, and if it was evaluated."""

    output: Floats
    linear: Floats
    evaluated: Bools


# Plays arrivals. If the flag is set, it may skip those that change no feature.
Route = Callable[[Arrivals, bool], Steps]


def by_player(values: np.ndarray, orders: Ints, n_players: int) -> np.ndarray:
    """Move values from their places in each order to their players' columns, with 0 elsewhere."""
    table = np.zeros((len(orders), n_players), dtype=values.dtype)
    table[np.arange(len(orders))[:, None], orders] = values
    return table
