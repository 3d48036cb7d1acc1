"""Algorithm 2 as printed: a permutation and a background row per sample, two rows per feature."""

from collections import deque

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate, Moments
from tdaxai.sampling.pruning import warm_up_of
from tdaxai.sampling.settings import Settings
from tdaxai.tabular.game import Game
from tdaxai.tabular.table import BATCH_CELLS, hybrids


class PlainSampler:
    """Asks the model about several samples at once. For a top k it hands them out one by one."""

    def __init__(self, game: Game, settings: Settings) -> None:
        self._game = game
        self._warm_up = warm_up_of(settings)
        self._one_by_one = bool(settings.k)
        self._row_rng, self._order_rng = np.random.default_rng(settings.random_state).spawn(2)
        self._moments = Moments(len(game.sample))
        self._ahead: deque[Floats] = deque()
        self._n_samples = self._n_evaluations = 0

    def draw(self, active: Bools, remaining: int) -> Estimate:
        if not self._ahead:
            # Rows scored ahead for a feature that is then pruned are wasted, so keep it short.
            to_warm = self._warm_up - self._n_samples
            size = to_warm if to_warm > 0 else max(self._n_samples // 8, 16)
            size = min(size, remaining, max(BATCH_CELLS // len(active), 1))
            self._ahead.extend(self._contributions(np.flatnonzero(active), size))
        moments = self._moments
        size = 1 if self._one_by_one else len(self._ahead)
        moments.add(np.array([self._ahead.popleft()[active] for _ in range(size)]), active)
        self._n_samples += size
        known = moments.mean.copy(), moments.variance_of_mean, moments.count - 1
        return Estimate(*known, self._n_samples, self._n_evaluations)

    def _contributions(self, features: Ints, size: int) -> Floats:
        game = self._game
        references = self._row_rng.choice(len(game.rows), size, p=game.weights)
        ranks = self._order_rng.random((size, len(game.sample))).argsort(axis=1).astype(np.int32)
        shape = (size, len(features), 2)

        def build(batch: slice) -> Floats:
            draws, which, joined = np.unravel_index(np.arange(batch.start, batch.stop), shape)
            members = ranks[draws] < (ranks[draws, features[which]] + joined)[:, None]
            return hybrids(game.sample, game.rows, references[draws], members)

        scores = game.in_batches(build, 2 * size * len(features)).reshape(shape)
        self._n_evaluations += scores.size
        block = np.zeros(ranks.shape)
        block[:, features] = scores[..., 1] - scores[..., 0]
        return block
