"""The features that matter most to one prediction, for any model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tdaxai.compiled import Floats
from tdaxai.explainer import Explainer, last
from tdaxai.explanation import Explanation
from tdaxai.models.checks import check_same_columns
from tdaxai.models.model import Model
from tdaxai.models.steps import flatten
from tdaxai.progress import progress
from tdaxai.sampling.pruning import TopKSettings
from tdaxai.tabular.scoring import game_of, score_sample
from tdaxai.tabular.table import Table, split_rows
from tdaxai.topshap.sampler import rows_for_all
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

    @progress("Reading the model and the data")
    def __init__(self, model: Any, background: Any, *, k: int | None = 5, **settings: Any) -> None:
        super().__init__(TopKSettings(k=k, **settings))
        self.model = model
        called = self.model_for(self.settings.output)
        self._fitted_on = called.input_names
        self.table = Table.read(
            background, called.input_names, called.n_inputs, called.ignores_names
        )

    def model_for(self, output: str = "auto") -> Model:
        return Model(flatten(self.model), output)

    def rows_without_pruning(self, explanation: Explanation) -> int:
        """The model rows that this explanation's samples would have cost with no pruning.

        It compares with `n_evaluations`. It is an estimate, since a feature costs nothing on
        a background row that agrees with the sample.

        Parameters
        ----------
        explanation : Explanation
            A result of this explainer.

        Returns
        -------
        int
        """
        if explanation.pruned_at is None or explanation.exact:
            return explanation.n_evaluations
        rows = self.table.rows
        if explanation.method == "plain":
            sampled = 2 * rows.shape[1] * explanation.n_samples
        else:
            table, row = self.table.with_sample(pd.Series(explanation.data, explanation.columns))
            sampled = rows_for_all(row, table.rows, explanation.n_samples)
        return max(1 + len(rows) + sampled, explanation.n_evaluations)

    def _split(self, samples: Any) -> list[Any]:
        return split_rows(samples)

    def _estimates(self, sample: Any, settings: TopKSettings) -> Iterator[Explanation]:
        return self._solve(sample, settings, *self._score_background(settings))

    def _explain_batch(self, samples: list[Any], settings: TopKSettings) -> Iterator[Explanation]:
        shared = self._score_background(settings)
        return (last(self._solve(sample, settings, *shared)) for sample in samples)

    def _score_background(self, settings: TopKSettings) -> tuple[Model, Floats]:
        """Not kept between calls, since the model may have been fitted again."""
        model = self.model_for(settings.output)
        check_same_columns(model, self._fitted_on)
        return model, self.table.apply(model.scores, self.table.rows)

    def _solve(
        self, sample: Any, settings: TopKSettings, model: Model, row_scores: Floats
    ) -> Iterator[Explanation]:
        table, row = self.table.with_sample(sample)
        scores, n_asked = score_sample(model, table, row, row_scores)
        decoded = table.decode(row[None].copy())
        [column] = model.choose_columns(settings.target, decoded, scores[None])
        weights = np.full(len(table.rows), 1 / len(table.rows))
        game = game_of(
            model, column, table, row, float(scores[column]), row_scores[:, column], weights
        )
        nothing = np.zeros(len(row))
        draft = Explanation(
            values=nothing,
            lower=nothing,
            upper=nothing,
            base_value=game.base_value,
            prediction=game.prediction,
            method=settings.method,
            **model.describe(column, len(scores)),
            n_evaluations=len(table.rows) + n_asked,
            columns=table.names,
            data=table.show(row),
        )
        return solve(game, draft, settings)
