"""Estimators that follow scikit-learn's conventions."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble, linear_model
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats
from tdaxai.models.arrays import with_names
from tdaxai.models.libraries.adapter import Adapter, Flatten
from tdaxai.models.libraries.known_settings import check_settings, is_known_kind, library_of
from tdaxai.models.libraries.scikit_learn import committees, linear, smooth, transformers, wrappers
from tdaxai.models.libraries.scikit_learn.trees import read_trees
from tdaxai.models.structure import Member, OwnColumns, Structure, Transformation
from tdaxai.models.svm import pair_signs

# The default `decision_function` of a multi-class SVM, which other models see and users may bind.
VOTES = "votes"


class ScikitLearnAdapter(Adapter):
    """Any object with `predict` or `transform`. Only scikit-learn's own classes are read."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if library_of(model) in ("sklearn", "imblearn") and isinstance(model, BaseEstimator):
            check_is_fitted(model)
        self._methods = _find_methods(model)
        self.outputs = [output for output in self._methods if output != VOTES]
        self.input_names = getattr(model, "feature_names_in_", None)
        self.n_inputs = getattr(model, "n_features_in_", None)
        labels = getattr(model, "classes_", None)
        if labels is not None and len(labels):
            self.classes = list(labels) if np.ndim(labels[0]) else np.asarray(labels).tolist()

    @staticmethod
    def take_apart(model: Any, flatten: Flatten) -> list[Any]:
        return wrappers.take_apart(model, flatten)

    @staticmethod
    def transformation(step: Any, n_inputs: int) -> Transformation | None:
        if not is_known_kind(step):
            return None
        check_settings(step)
        return transformers.read_transformer(step, n_inputs)

    def scores(self, rows: Any, output: str) -> ArrayLike:
        return self._methods[output](with_names(rows, self.input_names))

    def scale(self, output: str) -> str:
        if output == "margin" and len(self.classes or ()) == 2 and _gives_log_odds(self.model):
            return "log-odds"
        return output

    def method_output(self, name: str) -> str | None:
        if name == "decision_function" and "margin" in self._methods:
            return VOTES if VOTES in self._methods else "margin"
        if name == "predict" and self.classes is None:
            return "prediction"
        return "probability" if name == "predict_proba" else None

    def structure(self, output: str) -> Structure | None:
        model = self.model
        if not is_known_kind(model):
            return None
        check_settings(model)
        if not hasattr(model, "predict"):
            return OwnColumns()
        if output == VOTES:
            return smooth.read_votes(model)
        gives_labels = output == "prediction" and self.outputs != ["prediction"]
        return (
            read_trees(model, output)
            or committees.read_committee(model, output)
            or (None if gives_labels else self._read_scores(output))
        )

    def members(self) -> list[Member]:
        if not is_known_kind(self.model):
            return []
        check_settings(self.model)
        return [Member(member) for member in committees.members_of(self.model)]

    def _read_scores(self, output: str) -> Structure | None:
        def score(rows: Floats) -> ArrayLike:
            return self.scores(rows, output)

        affine = None if output == "probability" else linear.read_linear(self.model, score)
        return affine or smooth.read_smooth(self.model, output)


def _find_methods(model: Any) -> dict[str, Callable[[Any], ArrayLike]]:
    """The method behind each output, in the order that "auto" prefers."""
    methods: dict[str, Callable[[Any], ArrayLike]] = {}
    if smooth.has_pairwise_margins(model):
        methods["margin"] = _MeanPairwiseMargins(model)
        methods[VOTES] = model.decision_function
    elif hasattr(model, "decision_function"):
        methods["margin"] = model.decision_function
    if hasattr(model, "predict_proba"):
        methods["probability"] = model.predict_proba
    if hasattr(model, "predict"):
        methods["prediction"] = model.predict
    elif hasattr(model, "transform"):
        methods["prediction"] = model.transform
    return methods


class _MeanPairwiseMargins:
    """Each class's mean signed margin against the others, since counting votes is not smooth."""

    def __init__(self, machine: Any) -> None:
        self._machine = machine

    def __call__(self, rows: Any) -> Floats:
        # A shallow copy leaves the user's model alone.
        pairwise = copy.copy(self._machine)
        pairwise.decision_function_shape = "ovo"
        n_classes = len(pairwise.classes_)
        return pairwise.decision_function(rows) @ pair_signs(n_classes) / (n_classes - 1)


def _gives_log_odds(model: Any) -> bool:
    """Whether the logistic function of this binary classifier's margin is its probability."""
    if isinstance(model, ensemble.StackingClassifier):
        return _gives_log_odds(model.final_estimator_)
    logistic = linear_model.LogisticRegression, linear_model.LogisticRegressionCV
    if isinstance(model, (*logistic, LinearDiscriminantAnalysis)):
        return getattr(model, "multi_class", None) != "multinomial"
    return getattr(model, "loss", None) == "log_loss"
