"""The default sampler: a coalition and its complement, with every candidate flipped in both."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate
from tdaxai.tables import BATCH_CELLS, differs
from tdaxai.topshap.game import Game
from tdaxai.topshap.references import Profiles, make_lotteries, profile_columns
from tdaxai.topshap.strata import fit_feature

GOLDEN_STEP = (5**0.5 - 1) / 2
GROWTH = 0.2
LEAST_BLOCK_ROWS = 256
ALARM = 4.0


def rows_per_sample(profiles: Profiles) -> Floats:
    """What each candidate adds to a sample's model rows, on average."""
    return np.where(profiles.is_special, 4.0 * (profiles.n_rows > 0), 2 * profiles.share)


class FlipSampler:
    """Estimates each candidate's Shapley value at about two model rows per sample.

    A coalition whose density is uniform in [0, 1] is distributed as the players ahead of any
    given one in a random permutation, so all candidates can share it. Taking its complement too
    cancels the noise of every interaction between two features.
    """

    def __init__(self, game: Game, warm_up: int, random_state: int | None) -> None:
        self._game, self._warm_up = game, warm_up
        self._rng = np.random.default_rng(random_state)
        self._first_spot = self._rng.random()
        self._profiles = profile_columns(game.sample, game.rows, game.weights)
        self._shared, self._private = make_lotteries(game, self._profiles)
        self._features = np.flatnonzero(self._profiles.n_rows)
        self._n_players = len(self._features)
        self._observed = np.empty((0, self._n_players))
        self._mean, self._variance, self._dof = np.zeros((3, len(game.sample)))
        self._n_evaluations = 0
        self._probes = self._probe()

    def draw(self, active: Bools, remaining: int) -> Estimate:
        kept = active[self._features]
        self._features, self._observed = self._features[kept], self._observed[:, kept]
        done = len(self._observed)
        n_samples = done + min(self._block_size(), remaining)
        # Steps of the golden ratio cover [0, 1) evenly, wherever they stop.
        spots = (self._first_spot + GOLDEN_STEP * np.arange(n_samples)) % 1
        shared = self._shared.pick(spots)
        chances = np.empty((n_samples, len(self._features)), order="F")
        references = np.empty_like(chances, dtype=np.int64)
        for at, feature in enumerate(self._features):
            own = self._private.get(feature)
            references[:, at], chances[:, at] = shared if own is None else own.pick(spots)
        game, features = self._game, self._features
        counts = differs(game.sample[features], game.rows[references, features])
        self._observed = np.vstack(
            [self._observed, self._observe(references[done:], counts[done:])]
        )
        self._fit(references, chances, counts)
        known = self._mean.copy(), self._variance.copy(), self._dof.copy()
        return Estimate(*known, n_samples, self._n_evaluations)

    def _block_size(self) -> int:
        if not len(self._observed):
            return self._warm_up
        worthwhile = LEAST_BLOCK_ROWS // (2 * len(self._features) + 2)
        size = max(int(GROWTH * len(self._observed)), worthwhile)
        return max(min(size, BATCH_CELLS // len(self._mean)), 1)

    def _observe(self, references: Ints, counts: Bools) -> Floats:
        """New samples: the (samples, candidates) contributions, where `counts` says they differ."""
        size = len(references)
        densities = (self._rng.permutation(size) + self._rng.random(size)) / (2 * size)
        coalitions = self._rng.random((size, len(self._mean))) < densities[:, None]
        draws, which = np.nonzero(counts)
        block = np.zeros(references.shape)
        block[counts] = self._both_ways(coalitions, draws, references[counts], which)
        return block

    def _probe(self) -> Floats:
        """Each feature alone and last, against its least and its greatest background value.

        Rare effects tend to lie there. Probes are not random, so they only widen the intervals.
        """
        references = self._profiles.extremes[:, self._features].ravel()
        which, nobody = np.tile(np.arange(self._n_players), 2), np.zeros((1, len(self._mean)), bool)
        probes = np.zeros((2, len(self._mean)))
        found = self._both_ways(nobody, np.zeros_like(which), references, which)
        probes[:, self._features] = found.reshape(2, -1)
        return probes

    def _both_ways(self, coalitions: Bools, draws: Ints, references: Ints, which: Ints) -> Floats:
        changes, n_rows = self._game.contributions(
            np.vstack([coalitions, ~coalitions]),
            np.concatenate([draws, draws + len(coalitions)]),
            np.tile(references, 2),
            np.tile(self._features[which], 2),
        )
        self._n_evaluations += n_rows
        return changes.reshape(2, -1).mean(axis=0)

    def _fit(self, references: Ints, chances: Floats, counts: Bools) -> None:
        game, profiles, features = self._game, self._profiles, self._features
        errors = np.zeros(references.shape)
        surprises, unseen = np.zeros((2, len(features)))
        for at, feature in enumerate(features):
            used = np.flatnonzero(counts[:, at])
            if not len(used):
                continue
            rows = np.concatenate([references[used, at], profiles.extremes[:, feature]])
            observed = np.concatenate([self._observed[used, at], self._probes[:, feature]])
            fit = fit_feature(game, profiles, feature, rows, chances[used, at], observed)
            share = profiles.share[feature]
            self._mean[feature], self._dof[feature] = share * fit.mean, fit.dof
            errors[used, at], surprises[at] = share * fit.errors, fit.surprise
            unseen[at] = max(fit.probe_surprise - fit.surprise, 0.0)
        # A feature that has never moved the output may yet do so, as much as the others have.
        is_still = ~self._observed.any(axis=0)
        if not is_still.all():
            unseen[is_still] = np.maximum(unseen[is_still], np.median(surprises[~is_still]))
        doubt = unseen * profiles.share[features] / np.maximum(counts.sum(axis=0), 1)
        variance = self._reconcile(errors) + doubt**2
        self._variance[features] = np.where(self._dof[features] > 0, variance, np.inf)

    def _reconcile(self, errors: Floats) -> Floats:
        """The variances. While nobody is pruned, the credits' known sum is a check on them."""
        variance = (errors**2).sum(axis=0)
        if len(self._features) < self._n_players:
            return variance
        gap = self._game.prediction - self._game.base_value - self._mean.sum()
        if abs(gap) > ALARM * np.linalg.norm(errors.sum(axis=1)):
            # Some effect has not shown itself yet, and it could be anyone's.
            return variance + (gap / 2) ** 2
        return variance
