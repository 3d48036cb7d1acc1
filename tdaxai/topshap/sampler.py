"""The default sampler: a coalition and its complement, with every candidate flipped in both.

It takes the place of Algorithm 2 in the TopShap paper (Chabrier, Crombach, Peignier and Rigotti),
which `plain` has as printed.
"""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.pruning import WARM_UP
from tdaxai.tabular.game import TableGame
from tdaxai.tabular.table import BATCH_CELLS
from tdaxai.topshap.draws import DrawHistory, Draws, paired_contributions
from tdaxai.topshap.regression import fit_strata
from tdaxai.topshap.row_sampling import N_PROBES, RowSampler, profile_columns
from tdaxai.topshap.unseen import UnseenEffects, search_rows_per_sample

GROWTH = 0.2  # a block's size, as a share of the samples before it
LEAST_BLOCK = 4
LEAST_CALL_ROWS = 2048  # a call to a forest costs about as much as this many rows
PICK_AHEAD = 8  # picking rows takes a pass over the background, so many are picked at once


def rows_for_all(sample: Floats, rows: Floats, n_samples: int) -> int:
    """The model rows to expect if every feature takes part in the probes and in each sample.

    It includes the usual first round of the search for rare effects. Any wider search depends on
    the model.
    """
    weights = np.full(len(rows), 1 / len(rows))
    prices = profile_columns(sample, rows, weights, np.zeros(len(rows))).prices
    n_features = int(np.count_nonzero(prices))
    probes = 4 * N_PROBES * n_features
    search = search_rows_per_sample(n_features) * min(n_samples, WARM_UP)
    return round(probes + search + n_samples * (2 + prices.sum()))


class FlipSampler:
    """Estimates each candidate's Shapley value at about two model rows per sample.

    A coalition whose density is uniform in [0, 1] is distributed as the players ahead of any
    given one in a random permutation, so all candidates can share it. Taking its complement too
    cancels the noise of every interaction between two features.

    The variances that it reports also allow for rare effects that the samples have not met.
    """

    def __init__(self, game: TableGame, warm_up: int, random_state: int | None) -> None:
        self._game = game
        self._warm_up = warm_up
        self._rng = np.random.default_rng(random_state)
        self._row_sampler = RowSampler(game, self._rng)
        self._unseen = UnseenEffects(game, self._row_sampler, self._rng.spawn(1)[0])
        self._prices = self._row_sampler.profiles.prices
        self._history = DrawHistory(np.flatnonzero(self._prices))
        self._mean = np.zeros(game.n_players)
        self._variance = np.zeros(game.n_players)
        self._dof = np.zeros(game.n_players)
        self._n_samples = 0
        self._spent_before = game.n_evaluations

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Draw one more block for the active features, of at most `remaining` samples."""
        self._history.follow(np.flatnonzero(active & (self._prices > 0)))
        done = self._n_samples
        size = max(int(GROWTH * done), LEAST_BLOCK) if done else self._warm_up
        self._n_samples += min(size, remaining)
        if len(self._history.features):
            end = N_PROBES + self._n_samples
            self._score_ahead(end, limit=N_PROBES + done + remaining)
            self._estimate(self._history.draws.select(slice(None), slice(end)))
        return Estimate(
            mean=self._mean.copy(),
            variance=self._variance.copy(),
            dof=self._dof.copy(),
            n_samples=self._n_samples,
            n_evaluations=self._game.n_evaluations - self._spent_before,
        )

    def _score_ahead(self, end: int, limit: int) -> None:
        """Score the draws up to column `end`, and further ones to make the call worth its while."""
        features = self._history.features
        n_scored = self._history.draws.n_scored
        if end <= n_scored:
            return
        worthwhile = n_scored + int(LEAST_CALL_ROWS / (2 + self._prices[features].sum()))
        end = min(max(end, worthwhile), limit)
        rows, weights = self._pick_ahead(end)

        blocks = [self._history.draws.observed]
        step = max(BATCH_CELLS // self._game.n_players, N_PROBES)
        for start in range(n_scored, end, step):
            span = slice(start, min(start + step, end))
            n_probes = 0 if start else N_PROBES
            blocks.append(self._observe(rows[:, span].T, weights[:, span].T > 0, n_probes).T)
        observed = np.hstack(blocks)

        if not n_scored and self._row_sampler.learn(features, observed[:, :N_PROBES]):
            # The rows picked ahead follow chances that have just changed.
            rows = rows[:, :end]
            weights = weights[:, :end]
        self._history.draws = Draws(rows, weights, observed)

    def _pick_ahead(self, end: int) -> tuple[Ints, Floats]:
        """Rows and weights for at least `end` columns. Those already scored stay as they are."""
        draws = self._history.draws
        if end <= draws.rows.shape[1]:
            return draws.rows, draws.weights
        features = self._history.features
        ahead = min(PICK_AHEAD * end, BATCH_CELLS // len(features))
        rows, weights = self._row_sampler.pick(features, max(ahead, end))
        scored = slice(draws.n_scored)
        rows[:, scored] = draws.rows[:, scored]
        weights[:, scored] = draws.weights[:, scored]
        return rows, weights

    def _observe(self, references: Ints, counts: Bools, n_probes: int) -> Floats:
        """The (samples, candidates) contributions, where `counts` says that the row differs.

        The first `n_probes` samples try each feature alone and last, against its least or greatest
        background value. Rare effects tend to lie there.
        """
        size = len(references) - n_probes
        densities = (self._rng.permutation(size) + self._rng.random(size)) / (2 * size)
        densities = np.concatenate([np.zeros(n_probes), densities])
        coalitions = self._rng.random((len(densities), self._game.n_players)) < densities[:, None]
        pairs = np.stack([coalitions, ~coalitions])
        draws, at = np.nonzero(counts)
        observed = paired_contributions(
            self._game, pairs, draws, references[counts], self._history.features[at]
        )
        block = np.zeros(references.shape)
        block[counts] = observed
        return block

    def _estimate(self, draws: Draws) -> None:
        features = self._history.features
        fit = fit_strata(self._game, self._row_sampler.profiles, features, draws)
        variance = self._unseen.variance(features, fit, draws)
        self._mean[features] = fit.mean
        self._variance[features] = np.where(fit.dof > 0, variance, np.inf)
        self._dof[features] = fit.dof
