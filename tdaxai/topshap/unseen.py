"""What the intervals allow for effects that the samples have not met, and when to search for them.

A feature whose effect is rare shows no variance until a sample meets it. So no interval rests on
the fit's variance alone.
"""

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.tabular.game import TableGame
from tdaxai.topshap.draws import Draws
from tdaxai.topshap.regression import Fit, fit_lines
from tdaxai.topshap.row_sampling import N_PROBES, RowSampler
from tdaxai.topshap.search import ROUNDING, TESTS_PER_SAMPLE, Search

DOUBT_SHARE = 0.5  # of an unseen jump's shift: the least standard error
TYPICAL_SHARE = 0.5  # of a feature's mean absolute contribution: the least surprise to expect
ALARM = 4.0  # in standard errors

# The first round of the search, in model rows for each sample of the warm-up.
SEARCH_PER_FEATURE = 4
SEARCH_AT_MOST = 128
WIDE_SEARCH = 640  # this one includes the sample's own rows

LEAST_ROUND = 1024  # model rows
SUSPECT_SHARE = 0.25  # of the jump in doubt
EXACT_FIT = 1e-5  # of the largest credit, and above the rounding of single precision
NEGLIGIBLE = 5e-4  # of the largest credit


def search_rows_per_sample(n_features: int) -> int:
    """The usual size of the first round, for each sample of the warm-up."""
    return min(SEARCH_PER_FEATURE * n_features, SEARCH_AT_MOST)


class UnseenEffects:
    """Widens a fit's variances, and runs the search that lets them narrow again.

    The search has one round after the warm-up. Further ones follow while a feature is sampled for
    no other reason than a doubt that the search can remove. All sizes are counted in model rows,
    so a seed fixes them.
    """

    def __init__(self, game: TableGame, row_sampler: RowSampler, rng: np.random.Generator) -> None:
        self._game = game
        self._row_sampler = row_sampler
        self._search = Search(game, row_sampler, rng)
        self._n_samples = 0
        self._largest_credit = 0.0
        self._rows_saved_up = 0.0

    def variance(self, features: Ints, fit: Fit, draws: Draws) -> Floats:
        """The variance to report for each of `features`, after any searching that is due."""
        # A feature that draws only from the rows that differ makes each draw count for several.
        n_draws = np.count_nonzero(draws.weights[:, N_PROBES:], axis=1)
        n_samples = np.maximum(n_draws / self._row_sampler.profiles.share[features], 1)
        self._largest_credit = max(self._largest_credit, np.abs(fit.mean).max())
        if self._n_samples:
            self._search_on(features, fit, draws, n_samples)
        else:
            self._search_first(features, fit, draws)
        self._n_samples = draws.n_scored - N_PROBES

        _, shifts = self._search.doubts(features, n_samples)
        own = self._own_shifts(features, fit, draws)
        variance = fit.variance + own**2 + self._missing_credit(fit) ** 2
        return np.maximum(variance, (DOUBT_SHARE * shifts) ** 2)

    def _search_first(self, features: Ints, fit: Fit, draws: Draws) -> None:
        """Test every feature, and more widely if the model looks too simple.

        If most features have followed their lines exactly, their samples tell nothing of what
        else they can do. Such a run would also end early, so it can afford more rows.
        """
        per_sample = search_rows_per_sample(len(features))
        if np.median(fit.surprise) <= EXACT_FIT * self._largest_credit:
            per_sample = max(per_sample, WIDE_SEARCH - int(self._row_sampler.profiles.prices.sum()))
        is_tested = np.ones(len(features), dtype=bool)
        self._run_round(features, draws, is_tested, per_sample * (draws.n_scored - N_PROBES))

    def _search_on(self, features: Ints, fit: Fit, draws: Draws, n_samples: Floats) -> None:
        """Give the search as many rows as were spent on the features that are waiting for it."""
        jumps, shifts = self._search.doubts(features, n_samples)
        # A feature caught making such jumps would hide the others, so it is held still.
        own_jumps = np.maximum(self._search.largest_jumps[features], fit.surprise)
        is_tested = own_jumps < SUSPECT_SHARE * jumps
        errors = np.sqrt(fit.variance)
        negligible = min(NEGLIGIBLE * self._largest_credit, errors.max())
        is_waiting = is_tested & (DOUBT_SHARE * shifts > np.maximum(errors, negligible))

        price = self._row_sampler.profiles.prices[features[is_waiting]].sum()
        if price <= 2 * TESTS_PER_SAMPLE:
            return  # so few features are cleared more cheaply by their own samples
        self._rows_saved_up += price * (draws.n_scored - N_PROBES - self._n_samples)
        if self._rows_saved_up >= LEAST_ROUND:
            self._run_round(features, draws, is_tested, int(self._rows_saved_up))
            self._rows_saved_up = 0.0

    def _run_round(self, features: Ints, draws: Draws, is_tested: Bools, n_rows: int) -> None:
        profiles = self._row_sampler.profiles
        lines = fit_lines(self._game, profiles, features[is_tested], draws.select(is_tested))
        self._search.run_round(lines, n_rows)

    def _own_shifts(self, features: Ints, fit: Fit, draws: Draws) -> Floats:
        """How far one more draw could move each mean, going by the feature's own record."""
        rows = draws.rows[:, N_PROBES:]
        weights = draws.weights[:, N_PROBES:]
        observed = draws.observed[:, N_PROBES:]
        profiles = self._row_sampler.profiles
        n_samples = np.maximum(weights.sum(axis=1) / profiles.share[features], 1)
        typical = np.abs(weights * observed).sum(axis=1) / n_samples
        jumps = np.maximum(fit.probe_surprise, self._search.largest_jumps[features])
        jumps = np.maximum(jumps, TYPICAL_SHARE * typical)
        # The fit's variance already holds the largest surprise among the samples.
        shifts = np.maximum(jumps - fit.surprise, 0) / n_samples
        # Unusual scores may be any feature's doing, until it has been tried on many such rows.
        n_unusual = np.count_nonzero(weights * self._row_sampler.excess[rows], axis=1)
        return np.maximum(shifts, profiles.stake[features] / (2 + n_unusual))

    def _missing_credit(self, fit: Fit) -> float:
        """While all are sampled, the credits' known sum can betray an effect not yet seen."""
        if len(fit.mean) < np.count_nonzero(self._row_sampler.profiles.n_rows):
            return 0.0
        prediction = self._game.prediction
        base_value = self._game.base_value
        gap = abs(prediction - base_value - fit.mean.sum())
        rounding = ROUNDING * max(abs(prediction), abs(base_value))
        return gap / 2 if gap > ALARM * np.linalg.norm(fit.errors) + rounding else 0.0
