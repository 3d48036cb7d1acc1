"""The record of a run: which background rows each feature was tried on, and what it did there."""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.tabular.game import TableGame


def paired_contributions(
    game: TableGame, pairs: Bools, draws: Ints, references: Ints, features: Ints
) -> Floats:
    """What each feature adds, in the mean over the two coalitions ``pairs[:, draw]``."""
    changes, _ = game.contributions(
        pairs.reshape(-1, game.n_players),
        np.concatenate([draws, draws + pairs.shape[1]]),
        np.tile(references, 2),
        np.tile(features, 2),
    )
    return changes.reshape(2, -1).mean(axis=0)


class Draws(NamedTuple):
    """Background rows, their weights and the contributions met there, as (features, draws).

    The first columns are probes, which are not random and stay out of the fit. Rows are picked
    ahead of their use, so `rows` and `weights` may have more columns than `observed`.
    """

    rows: Ints
    weights: Floats
    observed: Floats

    @classmethod
    def zeros(cls, n_features: int, n_draws: int) -> "Draws":
        """Draws of no weight."""
        shape = (n_features, n_draws)
        return cls(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape))

    @property
    def n_scored(self) -> int:
        """The number of columns whose contributions are known."""
        return self.observed.shape[1]

    def select(self, features: Bools | slice, columns: slice = slice(None)) -> "Draws":
        """Some features' draws in some columns, as contiguous arrays."""
        return Draws(
            rows=np.ascontiguousarray(self.rows[features, columns]),
            weights=np.ascontiguousarray(self.weights[features, columns]),
            observed=np.ascontiguousarray(self.observed[features, columns]),
        )


class DrawHistory:
    """The draws of the features being sampled, and those of the others in case they return.

    Attributes
    ----------
    features : ndarray of int
        The features being sampled, in rising order.
    draws : Draws
        A row for each of them.
    """

    def __init__(self, features: Ints) -> None:
        self.features = features
        self.draws = Draws.zeros(len(features), 0)
        self._set_aside: dict[int, Draws] = {}

    def follow(self, features: Ints) -> None:
        """Set aside the draws of features that leave, and take up those of any that return."""
        if np.array_equal(features, self.features):
            return
        stays = np.isin(self.features, features)
        leaving = self.draws.select(~stays, slice(self.draws.n_scored))
        self._set_aside.update(zip(self.features[~stays], map(Draws, *leaving), strict=True))
        returns = ~np.isin(features, self.features)
        self.features = features
        self.draws = self.draws.select(stays)
        if returns.any():
            self._take_up(returns)

    def _take_up(self, returns: Bools) -> None:
        """The samples that a feature has missed get no weight."""
        n_scored = self.draws.n_scored
        whole = Draws.zeros(len(self.features), n_scored)
        for part, kept in zip(whole, self.draws, strict=True):
            part[~returns] = kept[:, :n_scored]
        for at in np.flatnonzero(returns):
            for part, old in zip(whole, self._set_aside.pop(self.features[at]), strict=True):
                part[at, : len(old)] = old
        self.draws = whole
