"""The game behind a SHAP value: features come from the sample, or from a background row."""

from collections.abc import Callable

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.game import NOBODY, Game
from tdaxai.tabular.table import differs, hybrids


class TableGame(Game):
    """A model, a sample and a background, all in terms of matrices of doubles.

    Attributes
    ----------
    score : callable
        One number for each row of a matrix, which it may overwrite.
    sample, prediction
        The row to explain, and its score.
    rows, row_scores, weights
        The background, each row's score, and weights that are not negative and add up to 1.
    batch_size : int
        The most rows to score at once.
    """

    def __init__(
        self,
        *,
        score: Callable[[Floats], Floats],
        sample: Floats,
        prediction: float,
        rows: Floats,
        row_scores: Floats,
        weights: Floats,
        batch_size: int,
    ) -> None:
        super().__init__(len(sample), weights, batch_size)
        self.score = score
        self.sample = sample
        self.prediction = prediction
        self.rows = rows
        self.row_scores = row_scores

    @property
    def base_value(self) -> float:
        """The mean score of the background."""
        return float(self.weights @ self.row_scores)

    def without_weightless_rows(self) -> "TableGame":
        """The same game on the background rows that count."""
        if self.weights.all():
            return self
        kept = self.weights > 0
        return TableGame(
            score=self.score,
            sample=self.sample,
            prediction=self.prediction,
            rows=self.rows[kept],
            row_scores=self.row_scores[kept],
            weights=self.weights[kept],
            batch_size=self.batch_size,
        )

    def differing(self, references: Ints) -> Bools:
        """For each background row, the features in which it differs from the sample."""
        return differs(self.sample, self.rows[references])

    def _score(self, masks: Bools, references: Ints) -> Floats:
        return self.score(hybrids(self.sample, self.rows, references, masks))

    def _score_flips(self, masks: Bools, references: Ints, sources: Ints, flipped: Ints) -> Floats:
        """Copy each shared row and change one cell, which is faster than mixing each row anew."""
        rows = hybrids(self.sample, self.rows, references, masks)[sources]
        changed = np.flatnonzero(flipped != NOBODY)
        features = flipped[changed]
        source = sources[changed]
        absent = self.rows[references[source], features]
        rows[changed, features] = np.where(masks[source, features], absent, self.sample[features])
        return self.score(rows)
