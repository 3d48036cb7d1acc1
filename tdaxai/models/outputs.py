"""Where each kind of model keeps its margin, probability and prediction."""

import copy
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import SVC, NuSVC

from tdaxai.compiled import Floats

Method = Callable[[Any], Any]


def find_outputs(estimator: Any) -> dict[str, Method]:
    """The outputs that an estimator or function has, in the order that "auto" prefers."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(estimator).__mro__}
    outputs: dict[str, Method] = {}
    if "xgboost" in libraries and hasattr(estimator, "inplace_predict"):
        margin = partial(estimator.inplace_predict, predict_type="margin")
        return {"margin": margin, "prediction": estimator.inplace_predict}
    if "xgboost" in libraries:
        outputs["margin"] = partial(estimator.predict, output_margin=True)
    elif "lightgbm" in libraries:
        outputs["margin"] = partial(estimator.predict, raw_score=True)
    elif has_pairwise_margins(estimator):
        outputs["margin"] = partial(_mean_pairwise_margins, estimator)
    elif hasattr(estimator, "decision_function"):
        outputs["margin"] = estimator.decision_function
    if hasattr(estimator, "predict_proba"):
        outputs["probability"] = estimator.predict_proba
    if hasattr(estimator, "predict"):
        outputs["prediction"] = estimator.predict
    elif hasattr(estimator, "transform"):
        outputs["prediction"] = estimator.transform
    elif callable(estimator):
        outputs["prediction"] = estimator
    if not outputs:
        raise TypeError(
            f"A model is a fitted estimator or a function of rows, not {type(estimator).__name__}."
        )
    return outputs


def has_pairwise_margins(estimator: Any) -> bool:
    """Whether this is an SVM with one margin per pair of classes."""
    return isinstance(estimator, SVC | NuSVC) and len(getattr(estimator, "classes_", ())) > 2


def pair_weights(n_classes: int) -> Floats:
    """The (pairs, classes) matrix that takes each class's mean signed pairwise margin."""
    identity = np.eye(n_classes)
    pairs = itertools.combinations(range(n_classes), 2)
    return np.array([identity[i] - identity[j] for i, j in pairs]) / (n_classes - 1)


def _mean_pairwise_margins(machine: Any, rows: Any) -> Floats:
    # The default decision_function counts votes. A shallow copy leaves the user's model alone.
    pairwise = copy.copy(machine)
    pairwise.decision_function_shape = "ovo"
    return pairwise.decision_function(rows) @ pair_weights(len(machine.classes_))
