"""Pipelines and their wrappers, taken apart into the fitted steps that they call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def flatten(model: Any) -> list[Any]:
    """The steps of a model in order, through nested pipelines, searches and frozen estimators."""
    if model is None or isinstance(model, str):
        return []
    if type(model) is Pipeline:
        return [step for _, part in model.steps for step in flatten(part)]
    if isinstance(model, FrozenEstimator):
        return flatten(model.estimator)
    if library_of(model) == "sklearn" and hasattr(model, "refit"):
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
