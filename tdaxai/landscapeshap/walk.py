"""The start of one permutation under the user's own steps, which every parsed form must follow."""

from functools import cached_property

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.landscapeshap.inputs.own_steps import OwnSteps
from tdaxai.landscapeshap.inputs.samples import Average
from tdaxai.landscapeshap.inputs.unions import as_numbers

MAX_VALUES = 2**21


class Walk:
    """Up to `length` points that arrive one at a time, fewer if the diagram or a row is large.

    Attributes
    ----------
    players : ndarray
        The points in their order of arrival.
    masks : ndarray
        Which of them have joined after 0, 1, … arrivals.
    features : ndarray
        What the user's featurizer gives for each of those sub-diagrams.
    """

    def __init__(self, own: OwnSteps, average: Average, length: int, width: int) -> None:
        n_players = average.starts[-1]
        affordable = max(MAX_VALUES // max(n_players, width, 1), 2)
        length = min(length, n_players, affordable)
        self.players = np.random.default_rng(0).choice(n_players, length, replace=False)
        self.masks = np.tri(length + 1, length, -1, dtype=bool)
        coalitions = np.zeros((length + 1, n_players), dtype=bool)
        coalitions[:, self.players] = self.masks
        self._own = own
        self._table, _ = own.features(average, average.subsets(coalitions))
        self.features = as_numbers(self._table)

    @cached_property
    def scores(self) -> Floats:
        """What the user's model gives for each sub-diagram."""
        return self._own.score(self._table)[1]
