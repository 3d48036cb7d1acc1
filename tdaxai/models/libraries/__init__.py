"""An adapter for each library, and the choice among them."""

from functools import partial
from types import MethodType
from typing import Any

from tdaxai.models.libraries.adapter import Adapter
from tdaxai.models.libraries.catboost import CatBoostAdapter
from tdaxai.models.libraries.functions import FunctionAdapter, MethodAdapter
from tdaxai.models.libraries.imbalanced_learn import ImbalancedLearnAdapter
from tdaxai.models.libraries.lightgbm import LightGBMAdapter
from tdaxai.models.libraries.scikit_learn.adapter import ScikitLearnAdapter
from tdaxai.models.libraries.scikit_learn.thresholds import ThresholdAdapter
from tdaxai.models.libraries.scikit_learn.wrappers import THRESHOLDS
from tdaxai.models.libraries.xgboost import XGBoostAdapter

# By the name of the package, so that a library is imported only by those who use it.
ADAPTERS: dict[str, type[Adapter]] = {
    "catboost": CatBoostAdapter,
    "imblearn": ImbalancedLearnAdapter,
    "lightgbm": LightGBMAdapter,
    "xgboost": XGBoostAdapter,
}


def adapter_class(model: Any) -> type[Adapter]:
    """The adapter for a model's library. Most models follow scikit-learn's conventions."""
    if isinstance(model, MethodType):
        return MethodAdapter
    for ancestor in type(model).__mro__:
        if adapter := ADAPTERS.get(ancestor.__module__.partition(".")[0]):
            return adapter
        if not vars(ancestor).keys().isdisjoint(("predict", "predict_proba")):
            break  # a subclass that predicts in its own way can only be called
    return ScikitLearnAdapter


def adapt(model: Any) -> Adapter:
    """The adapter for the last step of a model."""
    if isinstance(model, Adapter):
        return model
    if isinstance(model, MethodType | partial):
        return MethodAdapter(model, adapt)
    if type(model) in THRESHOLDS:
        return ThresholdAdapter(model, adapt)
    if any(hasattr(model, name) for name in ("predict", "predict_proba", "decision_function")):
        return adapter_class(model)(model)
    if hasattr(model, "transform"):
        return ScikitLearnAdapter(model)
    if callable(model):
        return FunctionAdapter(model)
    raise TypeError(
        f"A model is a fitted estimator or a function of rows, not {type(model).__name__}."
    )
