"""The features that matter most to one prediction, for any model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tdaxai.compiled import Floats
from tdaxai.explainer import Explainer
from tdaxai.explanation import Explanation
from tdaxai.models.model import Model
from tdaxai.models.steps import flatten
from tdaxai.sampling.pruning import TopKSettings
from tdaxai.tables import Table, split_rows
from tdaxai.topshap.game import Game
from tdaxai.topshap.references import profile_columns
from tdaxai.topshap.sampler import rows_per_sample
from tdaxai.topshap.solve import solve


class TopShapExplainer(Explainer):
    """Find the k features with the largest absolute SHAP value, and stop sampling the others.

    Parameters
    ----------
    model : estimator, pipeline or function
        A fitted model, or a function from a table of rows to a number (or a row) for each.
    background : array, DataFrame or sparse matrix
        The rows that stand in for absent features, such as the training set. All are used.
    k : int or None
        How many features to find. The result also has their ties. None gives every feature.
    **settings
        `target`, `output`, `method`, `n_samples`, `tolerance`, `confidence`, `max_samples` and
        `random_state` as in `Settings`, and `stop` and `warm_up` as in `TopKSettings`.

    Examples
    --------
    >>> background = np.random.default_rng(0).normal(size=(200, 50))
    >>> def model(rows):
    ...     return 3 * rows[:, 7] - rows[:, 20] * rows[:, 21] + rows.sum(axis=1) / 100
    >>> result = TopShapExplainer(model, background, k=3).explain(np.full(50, 2.0))
    >>> sorted(result.top.tolist()), int(result.rough.sum())
    ([7, 20, 21], 47)
    """

    def __init__(self, model: Any, background: Any, *, k: int | None = 5, **settings: Any) -> None:
        super().__init__(TopKSettings(k=k, **settings))
        self.model = model
        self._row_scores: dict[str, Floats] = {}
        self.model_for(self.settings.output)
        self.table = Table.read(background, flatten(model)[0])

    def model_for(self, output: str = "auto") -> Model:
        return Model(flatten(self.model), output)

    def rows_without_pruning(self, explanation: Explanation) -> int:
        """The model rows that this explanation's samples would have cost with no pruning.

        It compares with `n_evaluations`. The rows that were saved are an expectation, since a
        feature costs nothing on a background row that agrees with the sample.
        """
        if explanation.pruned_at is None:
            return explanation.n_evaluations
        n_samples, pruned_at = explanation.n_samples, explanation.pruned_at
        if explanation.method == "plain":
            unpruned = 1 + len(self.table.rows) + 2 * len(pruned_at) * n_samples
            return max(unpruned, explanation.n_evaluations)
        sample = pd.Series(explanation.data, index=explanation.columns)
        table, row = self.table.with_sample(sample)
        weights = np.full(len(table.rows), 1 / len(table.rows))
        prices = rows_per_sample(profile_columns(row, table.rows, weights, weights))
        saved = prices @ np.where(pruned_at >= 0, n_samples - pruned_at, 0)
        return explanation.n_evaluations + round(saved)

    def _split(self, samples: Any) -> list[Any]:
        return split_rows(samples)

    def _estimates(self, sample: Any, settings: TopKSettings) -> Iterator[Explanation]:
        model = self.model_for(settings.output)
        table, row = self.table.with_sample(sample)
        scores = table.apply(model.scores, row[None])
        [column] = model.choose_columns(settings.target, table.decode(row[None].copy()), scores)
        game = Game(
            score=lambda rows: model.scores(table.decode(rows))[:, column],
            sample=row,
            prediction=float(scores[0, column]),
            rows=table.rows,
            row_scores=self._score_background(model)[:, column],
            weights=np.full(len(table.rows), 1 / len(table.rows)),
            batch_size=table.batch_size,
        )
        nothing = np.zeros(len(row))
        draft = Explanation(
            values=nothing,
            lower=nothing,
            upper=nothing,
            base_value=game.base_value,
            prediction=game.prediction,
            method=settings.method,
            output=model.output,
            target=model.label(column, scores.shape[1]),
            n_evaluations=1 + len(table.rows),
            columns=table.names,
            data=table.show(row),
        )
        return solve(game, draft, settings)

    def _score_background(self, model: Model) -> Floats:
        """Kept between samples, but only while a few rows show that the model is unchanged."""
        known, some = self._row_scores.get(model.output), slice(0, 8)
        if known is not None:
            now = self.table.apply(model.scores, self.table.rows[some])
            if now.shape == known[some].shape and model.agrees(known[some], now):
                return known
        self._row_scores[model.output] = self.table.apply(model.scores, self.table.rows)
        return self._row_scores[model.output]
