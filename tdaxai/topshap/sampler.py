"""The default sampler: a coalition and its complement, with every candidate flipped in both."""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate
from tdaxai.tabular.game import Game
from tdaxai.tabular.table import BATCH_CELLS
from tdaxai.topshap.regression import Draws, Fit, fit_features
from tdaxai.topshap.row_sampling import N_PROBES, Profiles, RowSampler, profile_columns

GROWTH = 0.2
LEAST_CALL_ROWS = 2048  # a call to a forest costs about as much as this many rows
PICK_AHEAD = 8
UNSEEN_SHARE = 0.5
ALARM = 4.0


def rows_for_all(sample: Floats, rows: Floats, n_samples: int) -> int:
    """The model rows to expect if every feature takes part in the probes and in each sample."""
    weights = np.full(len(rows), 1 / len(rows))
    prices = _rows_per_sample(profile_columns(sample, rows, weights, np.zeros(len(rows))))
    return round(4 * N_PROBES * np.count_nonzero(prices) + n_samples * (2 + prices.sum()))


def _rows_per_sample(profiles: Profiles) -> Floats:
    """What each candidate adds to a sample's model rows, on average."""
    return np.where(profiles.is_special, 4.0 * (profiles.n_rows > 0), 2 * profiles.share)


class FlipSampler:
    """Estimates each candidate's Shapley value at about two model rows per sample.

    A coalition whose density is uniform in [0, 1] is distributed as the players ahead of any
    given one in a random permutation, so all candidates can share it. Taking its complement too
    cancels the noise of every interaction between two features.
    """

    def __init__(self, game: Game, warm_up: int, random_state: int | None) -> None:
        self._game = game
        self._warm_up = warm_up
        self._rng = np.random.default_rng(random_state)
        self._row_sampler = RowSampler(game, self._rng)
        self._prices = _rows_per_sample(self._row_sampler.profiles)
        self._features: Ints = np.flatnonzero(self._prices)
        self._n_players = len(self._features)
        # Rows are picked further ahead than they are scored, and scored ahead of their use.
        self._draws = Draws(*np.empty((3, self._n_players, 0)))
        self._set_aside: dict[int, Draws] = {}
        self._mean, self._variance, self._dof = np.zeros((3, len(game.sample)))
        self._n_samples = self._n_evaluations = 0

    def draw(self, active: Bools, remaining: int) -> Estimate:
        self._follow(np.flatnonzero(active & (self._prices > 0)))
        done = self._n_samples
        self._n_samples += min(max(int(GROWTH * done), 4) if done else self._warm_up, remaining)
        end = N_PROBES + self._n_samples
        scored = self._draws.observed.shape[1]
        if end > scored:
            worthwhile = scored + int(LEAST_CALL_ROWS / (2 + self._prices[self._features].sum()))
            self._score_up_to(min(max(end, worthwhile), N_PROBES + done + remaining))
        self._fit(self._draws.map(lambda part: np.ascontiguousarray(part[:, :end])))
        known = self._mean.copy(), self._variance.copy(), self._dof.copy()
        return Estimate(*known, self._n_samples, self._n_evaluations)

    def _follow(self, features: Ints) -> None:
        """Set aside the draws of features that leave, and take up those of any that return."""
        if np.array_equal(features, self._features):
            return
        scored = self._draws.observed.shape[1]
        stays = np.isin(self._features, features)
        leaving = [part[~stays, :scored] for part in self._draws]
        self._set_aside.update(zip(self._features[~stays], map(Draws, *leaving), strict=True))
        draws = self._draws.map(lambda part: part[stays])
        returns = ~np.isin(features, self._features)
        if returns.any():
            # The samples that a feature has missed get no weight.
            whole = draws.map(lambda part: np.zeros((len(features), scored), part.dtype))
            for part, kept in zip(whole, draws, strict=True):
                part[~returns] = kept[:, :scored]
            for at in np.flatnonzero(returns):
                for part, old in zip(whole, self._set_aside.pop(features[at]), strict=True):
                    part[at, : len(old)] = old
            draws = whole
        self._features = features
        self._draws = draws

    def _score_up_to(self, end: int) -> None:
        rows, weights, observed = self._draws
        scored = observed.shape[1]
        if end > rows.shape[1]:
            ahead = min(PICK_AHEAD * end, BATCH_CELLS // max(len(rows), 1))
            rows, weights = self._row_sampler.pick(self._features, max(ahead, end))
            rows[:, :scored], weights[:, :scored] = (part[:, :scored] for part in self._draws[:2])
        blocks = [observed]
        step = max(BATCH_CELLS // len(self._mean), N_PROBES)
        for start in range(scored, end, step):
            span = slice(start, min(start + step, end))
            blocks.append(self._observe(rows[:, span].T, weights[:, span].T > 0, not start).T)
        observed = np.hstack(blocks)
        if not scored and self._row_sampler.learn(self._features, observed[:, :N_PROBES]):
            rows = rows[:, :end]
            weights = weights[:, :end]
        self._draws = Draws(rows, weights, observed)

    def _observe(self, references: Ints, counts: Bools, has_probes: bool) -> Floats:
        """The (samples, candidates) contributions, where `counts` says that the row differs.

        A probe tries a feature alone and last, against its least or greatest background value.
        Rare effects tend to lie there.
        """
        n_probes = N_PROBES * has_probes
        size = len(references) - n_probes
        densities = (self._rng.permutation(size) + self._rng.random(size)) / (2 * size)
        densities = np.concatenate([np.zeros(n_probes), densities])
        coalitions = self._rng.random((len(densities), len(self._mean))) < densities[:, None]
        draws, which = np.nonzero(counts)
        changes, n_rows = self._game.contributions(
            np.vstack([coalitions, ~coalitions]),
            np.concatenate([draws, draws + len(coalitions)]),
            np.tile(references[counts], 2),
            np.tile(self._features[which], 2),
        )
        self._n_evaluations += n_rows
        block = np.zeros(references.shape)
        block[counts] = changes.reshape(2, -1).mean(axis=0)
        return block

    def _fit(self, draws: Draws) -> None:
        game = self._game
        profiles = self._row_sampler.profiles
        features = self._features
        fit = fit_features(game.sample, game.rows, game.weights, profiles, features, draws)
        self._mean[features] = fit.mean
        self._dof[features] = fit.dof
        variance = fit.variance + self._unseen(fit, draws) ** 2 + self._missing(fit) ** 2
        self._variance[features] = np.where(fit.dof > 0, variance, np.inf)

    def _unseen(self, fit: Fit, draws: Draws) -> Floats:
        """How far one more draw, of a kind not met so far, could move each mean."""
        rows, weights, observed = draws.map(lambda part: part[:, N_PROBES:])
        profiles = self._row_sampler.profiles
        n_samples = np.maximum(weights.sum(axis=1) / profiles.share[self._features], 1)
        typical = np.abs(weights * observed).sum(axis=1) / n_samples
        # A feature that has never moved the output may yet do so, as much as the others have.
        if not (is_still := typical == 0).all():
            typical[is_still] = np.median(fit.surprise[~is_still]) / UNSEEN_SHARE
        size = np.maximum(np.maximum(fit.probe_surprise, UNSEEN_SHARE * typical) - fit.surprise, 0)
        # Unusual scores may be any feature's doing, until it has been tried on many such rows.
        n_unusual = np.count_nonzero(weights * self._row_sampler.excess[rows], axis=1)
        return np.maximum(size / n_samples, profiles.stake[self._features] / (2 + n_unusual))

    def _missing(self, fit: Fit) -> float:
        """While all are sampled, the credits' known sum can betray an effect not yet seen."""
        if len(self._features) < self._n_players:
            return 0.0
        prediction = self._game.prediction
        base_value = self._game.base_value
        gap = abs(prediction - base_value - fit.mean.sum())
        rounding = 1e-11 * max(abs(prediction), abs(base_value))
        return gap / 2 if gap > ALARM * fit.joint_variance**0.5 + rounding else 0.0
