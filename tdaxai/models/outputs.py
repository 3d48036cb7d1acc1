"""Where each kind of model keeps its margin, probability and prediction."""

import copy
import itertools
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import SVC, NuSVC

from tdaxai.compiled import Floats

Method = Callable[[Any], Any]

# The objectives with which XGBoost and LightGBM classify, and whether they predict probabilities.
_CLASSIFYING = {"multi:softmax": False, "binary:hinge": False} | dict.fromkeys(
    ["binary:logistic", "multi:softprob", "binary", "multiclass", "multiclassova"], True
)


def find_outputs(estimator: Any) -> dict[str, Method]:
    """The outputs that an estimator or function has, in the order that "auto" prefers."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(estimator).__mro__}
    outputs: dict[str, Method] = {}
    if "xgboost" in libraries and hasattr(estimator, "inplace_predict"):
        margin = partial(estimator.inplace_predict, predict_type="margin")
        return _booster_outputs(estimator, margin, estimator.inplace_predict)
    if "lightgbm" in libraries and hasattr(estimator, "model_to_string"):
        margin = partial(estimator.predict, raw_score=True)
        return _booster_outputs(estimator, margin, estimator.predict)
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


def find_classes(estimator: Any) -> Any:
    """A classifier's labels, or None. A native booster's objective tells how many it has."""
    objective, n_classes = _native_objective(estimator)
    if objective in _CLASSIFYING:
        return range(max(n_classes, 2))
    return getattr(estimator, "classes_", None)


def _native_objective(booster: Any) -> tuple[str, int]:
    if hasattr(booster, "save_config") and hasattr(booster, "inplace_predict"):
        learner = json.loads(booster.save_config())["learner"]
        sizes = learner["learner_model_param"]
        if sizes["num_target"] == "1":
            return learner["objective"]["name"], int(sizes["num_class"])
    elif hasattr(booster, "model_to_string"):
        found = re.search(r"^objective=(\w+)", booster.model_to_string(num_iteration=1), re.M)
        return found[1] if found else "custom", booster.num_model_per_iteration()
    return "", 0


def _booster_outputs(booster: Any, margin: Method, predict: Method) -> dict[str, Method]:
    """A native booster's prediction is what its `predict` gives, which may be a probability."""
    if not _CLASSIFYING.get(_native_objective(booster)[0]):
        return {"margin": margin, "prediction": predict}
    probability = partial(_for_every_class, predict)
    return {"margin": margin, "probability": probability, "prediction": probability}


def _for_every_class(predict: Method, rows: Any) -> Floats:
    chances = predict(rows)
    return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances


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
