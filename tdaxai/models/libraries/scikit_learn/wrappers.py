"""Wrappers that only pass data through the fitted steps inside them."""

import copy
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from tdaxai.models.libraries.adapter import Flatten
from tdaxai.models.libraries.known_settings import is_known_kind, unknown_settings

THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def take_apart(model: Any, flatten: Flatten) -> list[Any]:
    """The steps of a pipeline, a search, a frozen estimator or a classifier with a threshold."""
    is_search = type(model).__name__.endswith("SearchCV")
    is_wrapper = is_search or type(model) in (Pipeline, FrozenEstimator, *THRESHOLDS)
    if not (is_wrapper and is_known_kind(model)) or unknown_settings(model):
        return [model]
    if is_search:
        message = "This %(name)s has no best estimator. Fit it with refit=True."
        check_is_fitted(model, "best_estimator_", msg=message)
        return flatten(model.best_estimator_)
    if type(model) is Pipeline:
        return [step for _, part in model.steps for step in flatten(part)]
    if type(model) is FrozenEstimator:
        return flatten(model.estimator)
    return _move_threshold_last(model, flatten)


def inner_classifier(model: Any) -> Any:
    """The classifier behind a threshold. One with a fixed threshold may have been fitted before."""
    return getattr(model, "estimator_", model.estimator)


def _move_threshold_last(model: Any, flatten: Flatten) -> list[Any]:
    """The inner transformers, and then a copy of the wrapper around the last step alone."""
    if type(model) is TunedThresholdClassifierCV:
        check_is_fitted(model)
    check_is_fitted(inner_classifier(model))
    *transformers, last = flatten(inner_classifier(model))
    wrapper = copy.copy(model)
    wrapper.estimator = wrapper.estimator_ = last
    for about_inputs in ("feature_names_in_", "n_features_in_"):
        vars(wrapper).pop(about_inputs, None)
        if hasattr(last, about_inputs):
            setattr(wrapper, about_inputs, getattr(last, about_inputs))
    return [*transformers, wrapper]
