"""A search for rare effects of all features at once, by group testing.

Flipping the features one by one costs a model row each, so a few dozen samples cannot show that
none of them has a large effect in one row of a thousand. A test flips them all together, at two
rows. The tests whose change the fitted lines explain worst are then traced, feature by feature.

A *jump* is how far a feature's contribution lies from its line, in the mean over a sample's two
coalitions and times the row's weight.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.tabular.game import TableGame
from tdaxai.tabular.table import BATCH_CELLS, differs
from tdaxai.topshap.draws import paired_contributions
from tdaxai.topshap.regression import Lines, centred
from tdaxai.topshap.row_sampling import RowSampler, is_different

LEAST_DENSITY = 0.1  # the ends of the range only repeat the sample and the background
MAX_ROUND_CELLS = 4 * BATCH_CELLS
TRACED_SHARE = 0.25  # of a round's model rows
TESTS_PER_SAMPLE = 4  # a test meets a rule of several conditions less often than a flip does
ROUNDING = 1e-11
LADDER_STEP = 2**0.5
LADDER = LADDER_STEP ** -np.arange(24.0)  # the sizes of jump considered, as shares of the greatest


class _Round(NamedTuple):
    """Who was tested, the tests' unexplained changes in rising order, and the largest jump met."""

    is_tested: Bools
    unexplained: Floats
    largest_jump: float

    def evidence(self, jumps: Floats) -> Floats:
        """How many samples without a jump of each size the round is worth to a tested feature.

        Each test that such a jump could have caused makes it worth less. Changes beyond the
        largest jump that tracing found are sums of small ones, and do not count.
        """
        n_tests = len(self.unexplained)
        n_alarms = n_tests - np.searchsorted(self.unexplained, jumps / 2, side="right")
        n_alarms[jumps > LADDER_STEP * self.largest_jump] = 0
        return n_tests / (TESTS_PER_SAMPLE + n_alarms)


class Search:
    """Gathers evidence against jumps of every size, up to the model's range of outputs.

    Attributes
    ----------
    largest_jumps : ndarray
        The largest that each feature has been caught making.
    """

    def __init__(self, game: TableGame, row_sampler: RowSampler, rng: np.random.Generator) -> None:
        self._game = game
        self._row_sampler = row_sampler
        self._rng = rng
        self._rounds: list[_Round] = []
        self._jumps = np.zeros(len(LADDER))
        self._evidence = np.zeros((len(LADDER), game.n_players))
        self.largest_jumps = np.zeros(game.n_players)

    def doubts(self, features: Ints, n_samples: Floats) -> tuple[Floats, Floats]:
        """For each feature, the jump that would move its mean most if it came next, and how far."""
        shifts = self._jumps[:, None] / (n_samples + self._evidence[:, features])
        return self._jumps[shifts.argmax(axis=0)], shifts.max(axis=0)

    def run_round(self, lines: Lines, n_rows: int) -> None:
        """Spend up to about `n_rows` model rows on the features that `lines` are fitted for."""
        game = self._game
        is_tested = np.zeros(game.n_players, dtype=bool)
        is_tested[lines.features] = True
        n_tests = int((1 - TRACED_SHARE) * n_rows / 2)
        n_tests = max(min(n_tests, MAX_ROUND_CELLS // game.n_players), 1)
        references, weights = self._row_sampler.spread(self._rng.random(), n_tests)
        pairs = self._draw_pairs(is_tested, n_tests)
        scores = game.worth(pairs.reshape(2 * n_tests, -1), np.tile(references, 2)).reshape(2, -1)

        foretold = _foretell_changes(game.sample, game.rows, references, pairs[0], lines)
        unexplained = np.abs(scores[1] - scores[0] - foretold)
        unexplained[unexplained <= ROUNDING * np.abs(scores).max()] = 0.0
        # A change in one coalition of the two counts half in their mean.
        unexplained *= weights / 2
        outputs = np.vstack([scores, game.row_scores[references]])
        greatest_jump = (np.abs(outputs - game.prediction) * weights / 2).max()

        n_traced = max(int(TRACED_SHARE * n_rows / (2 * len(lines.features) + 2)), 1)
        worst = np.argsort(-unexplained, kind="stable")[:n_traced]
        worst = worst[unexplained[worst] > lines.surprise.max()]
        traced = weights[worst, None] * self._trace(pairs[:, worst], references[worst], lines)
        jumps = np.vstack([lines.surprise, traced]).max(axis=0)

        self.largest_jumps[is_tested] = np.maximum(self.largest_jumps[is_tested], jumps)
        self._rounds.append(_Round(is_tested, np.sort(unexplained), jumps.max()))
        self._weigh_evidence(greatest_jump)

    def _draw_pairs(self, is_tested: Bools, n_tests: int) -> Bools:
        """The (2, tests, features) coalitions before and after the tested features are flipped."""
        densities = self._rng.uniform(LEAST_DENSITY, 1 - LEAST_DENSITY, (n_tests, 1))
        # Random bytes are several times cheaper than random doubles, and fine enough.
        ranks = self._rng.integers(256, size=(n_tests, len(is_tested)), dtype=np.uint8)
        before = ranks < (256 * densities).astype(np.uint8)
        return np.stack([before, before ^ is_tested])

    def _trace(self, pairs: Bools, references: Ints, lines: Lines) -> Floats:
        """How far each feature's contribution lies from its line, as (tests, features)."""
        game = self._game
        values = game.rows[references[:, None], lines.features]
        tests, at = np.nonzero(differs(game.sample[lines.features], values))
        residuals = np.zeros(values.shape)
        if len(tests):
            features = lines.features[at]
            observed = paired_contributions(game, pairs, tests, references[tests], features)
            residuals[tests, at] = observed - _foretell_each(values[tests, at], at, lines)
        return np.abs(residuals)

    def _weigh_evidence(self, greatest_jump: float) -> None:
        self._jumps = LADDER * max(self._jumps[0], greatest_jump)
        evidence = np.array([each.evidence(self._jumps) for each in self._rounds])
        self._evidence = evidence.T @ np.array([each.is_tested for each in self._rounds])


@kernel
def _foretell(value: float, centre: float, level: float, slope: float) -> float:
    """The contribution that a line gives for a background value unlike the sample's."""
    return level + slope * centred(value, centre)


@kernel
def _foretell_each(values: Floats, places: Ints, lines: Lines) -> Floats:
    """The same for many values, each on the line at its place."""
    foretold = np.zeros(len(values))
    for cell, at in enumerate(places):
        foretold[cell] = _foretell(values[cell], lines.centre[at], lines.level[at], lines.slope[at])
    return foretold


@kernel
def _foretell_changes(
    sample: Floats, rows: Floats, references: Ints, coalitions: Bools, lines: Lines
) -> Floats:
    """What flipping all the lines' features in each coalition would do, were the lines exact."""
    features, centre, level, slope, _ = lines
    changes = np.zeros(len(references))
    for test, reference in enumerate(references):
        change = 0.0
        for at, feature in enumerate(features):
            value = rows[reference, feature]
            if is_different(value, sample[feature]):
                sign = 1.0 - 2.0 * coalitions[test, feature]
                change += sign * _foretell(value, centre[at], level[at], slope[at])
        changes[test] = change
    return changes
