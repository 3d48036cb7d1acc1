"""The game behind a SHAP value: features come from the sample, or from a background row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.tabular.table import hybrids


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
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

    score: Callable[[Floats], Floats]
    sample: Floats
    prediction: float
    rows: Floats
    row_scores: Floats
    weights: Floats
    batch_size: int

    @property
    def base_value(self) -> float:
        """The mean score of the background."""
        return float(self.weights @ self.row_scores)

    def in_batches(self, build: Callable[[slice], Floats], n_rows: int) -> Floats:
        """The scores of `n_rows` rows, of which `build` makes one slice at a time."""
        scores = np.empty(n_rows)
        for start in range(0, n_rows, self.batch_size):
            batch = slice(start, min(start + self.batch_size, n_rows))
            scores[batch] = self.score(build(batch))
        return scores

    def contributions(
        self, coalitions: Bools, draws: Ints, references: Ints, features: Ints
    ) -> tuple[Floats, int]:
        """What each feature adds to ``coalitions[draw]`` on its reference row, and the rows spent.

        Features with the same draw and reference share the coalition's own row, so that each
        costs one more: that row with the feature flipped, out if it was in and in if it was out.
        """
        keys, owners = np.unique(draws * len(self.rows) + references, return_inverse=True)
        shared_draws, shared_references = np.divmod(keys, len(self.rows))
        is_member = coalitions[draws, features]
        flipped = np.where(is_member, self.rows[references, features], self.sample[features])
        # Row numbers below zero are the shared rows, each just ahead of its flips.
        sources = np.concatenate([np.arange(len(keys)), owners])
        order = np.argsort(sources, kind="stable")

        def build(batch: slice) -> Floats:
            source = sources[order[batch]]
            cells = order[batch] - len(keys)
            span = slice(source[0], source[-1] + 1)
            members = coalitions[shared_draws[span]]
            rows = hybrids(self.sample, self.rows, shared_references[span], members)
            rows = rows[source - source[0]]
            flips = np.flatnonzero(cells >= 0)
            rows[flips, features[cells[flips]]] = flipped[cells[flips]]
            return rows

        scores = np.empty(len(order))
        scores[order] = self.in_batches(build, len(order))
        changes = scores[len(keys) :] - scores[owners]
        return np.where(is_member, -changes, changes), len(order)
