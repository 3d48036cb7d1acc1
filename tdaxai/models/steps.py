"""Pipelines and their wrappers, taken apart into the fitted steps that they call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats


@dataclass(frozen=True)
class Union:
    """Lists of steps side by side, as in a fitted FeatureUnion."""

    branches: list[list[Any]]
    weights: list[float]

    @classmethod
    def of(cls, union: Any) -> "Union":
        """The branches and weights of a FeatureUnion."""
        parts = [(name, part) for name, part in union.transformer_list if part != "drop"]
        weights = [(union.transformer_weights or {}).get(name, 1.0) for name, _ in parts]
        return cls([flatten(part) for _, part in parts], weights)

    def transform(self, rows: Any) -> Floats:
        outputs = zip(self.branches, self.weights, strict=True)
        return np.hstack([dense(transform(steps, rows)) * weight for steps, weight in outputs])


@dataclass(frozen=True)
class Columns:
    """A step that keeps a run of columns."""

    run: slice

    def transform(self, rows: Floats) -> Floats:
        return rows[:, self.run]


def dense(array: Any) -> Floats:
    """An output or a fitted attribute as a dense array of doubles."""
    return np.asarray(array.toarray() if sparse.issparse(array) else array, dtype=np.float64)


def flatten(model: Any) -> list[Any]:
    """The steps of a model in order, through nested pipelines, searches and frozen estimators."""
    if model is None or isinstance(model, str):
        return []
    if type(model) is Pipeline:
        return [step for _, part in model.steps for step in flatten(part)]
    if isinstance(model, FrozenEstimator):
        return flatten(model.estimator)
    if library_of(model) == "sklearn" and hasattr(model, "return_train_score"):  # a search
        message = "This %(name)s has no best estimator. Fit it with refit=True."
        check_is_fitted(model, "best_estimator_", msg=message)
        return flatten(model.best_estimator_)
    return [model]


def library_of(model: Any) -> str:
    """The package that defines a model's class, found without importing any."""
    return type(model).__module__.partition(".")[0]


def call_named(step: Any, method: Callable[..., Any], rows: Any) -> Any:
    """Call a step's method, giving a bare array the column names that the step was fitted with."""
    names = getattr(step, "feature_names_in_", None)
    if names is not None and isinstance(rows, np.ndarray) and rows.shape[1:] == (len(names),):
        rows = pd.DataFrame(rows, columns=names, copy=False)
    return method(rows)


def transform(steps: Sequence[Any], rows: Any) -> Any:
    """Pass rows through transformers, as their pipeline would."""
    for step in steps:
        rows = call_named(step, step.transform, rows)
    return rows
