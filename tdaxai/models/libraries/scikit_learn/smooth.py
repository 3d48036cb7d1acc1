"""scikit-learn's kernel machines, networks and logistic probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tdaxai.models.arrays import dense, for_both_classes
from tdaxai.models.libraries.known_settings import check_names
from tdaxai.models.networks import ACTIVATIONS, Network
from tdaxai.models.structure import PairwiseRule
from tdaxai.models.svm import Coupling, Kernel, KernelMachine, Votes, pair_signs


def has_pairwise_margins(model: Any) -> bool:
    """Whether this is an SVM with a margin for each pair of three or more classes."""
    return isinstance(model, svm.SVC | svm.NuSVC) and len(getattr(model, "classes_", ())) > 2


def read_smooth(model: Any, output: str) -> Network | KernelMachine | PairwiseRule | None:
    """A margin, a probability or a regressor's prediction."""
    kind = type(model)
    if kind in (MLPClassifier, MLPRegressor):
        return _network(
            model, model.coefs_, model.intercepts_, model.activation, model.out_activation_
        )
    if kind in (LogisticRegression, LogisticRegressionCV):
        link = "softmax" if len(model.classes_) > 2 else "logistic"
        intercept = model.intercept_ + np.zeros(model.coef_.shape[0])
        return _network(model, [model.coef_.T], [intercept], "identity", link)
    if getattr(model, "kernel", None) not in ("linear", "rbf", "poly", "sigmoid"):
        return None
    if kind in (svm.SVC, svm.NuSVC):
        return _read_classifier(model, output)
    if kind in (svm.SVR, svm.NuSVR, svm.OneClassSVM):
        kernel = _kernel(model, model._gamma)
        vectors = dense(model.support_vectors_)
        return KernelMachine(vectors, dense(model.dual_coef_).T, dense(model.intercept_), kernel)
    if kind is KernelRidge:
        vectors = dense(model.X_fit_)
        weights = dense(model.dual_coef_).reshape(len(vectors), -1)
        kernel = _kernel(model, 1 / vectors.shape[1] if model.gamma is None else model.gamma)
        return KernelMachine(vectors, weights, np.zeros(weights.shape[1]), kernel)
    return None


def read_votes(machine: Any) -> KernelMachine | PairwiseRule | None:
    """What the `decision_function` of a multi-class SVM returns."""
    if machine.kernel not in ("linear", "rbf", "poly", "sigmoid"):
        return None
    margins = _pairwise_margins(machine)
    if machine.decision_function_shape == "ovo":
        return margins
    return PairwiseRule(margins, Votes(len(machine.classes_)))


def _read_classifier(machine: Any, output: str) -> KernelMachine | PairwiseRule:
    margins = _pairwise_margins(machine)
    n_classes = len(machine.classes_)
    if output == "probability":
        return PairwiseRule(margins, Coupling(n_classes, machine._probA, machine._probB))
    mean = pair_signs(n_classes) / (n_classes - 1)
    return replace(margins, weights=margins.weights @ mean, intercept=margins.intercept @ mean)


def _pairwise_margins(machine: Any) -> KernelMachine:
    """libsvm's margin for every pair of classes, in favour of the pair's first.

    It stores each support vector with a weight against each class but its own.
    """
    dual = dense(machine._dual_coef_)
    n_classes = len(machine.classes_)
    first, second = np.triu_indices(n_classes, 1)
    owners = np.repeat(np.arange(n_classes), machine.n_support_)[:, None]
    weights = (owners == first) * dual[second - 1].T + (owners == second) * dual[first].T
    kernel = _kernel(machine, machine._gamma)
    return KernelMachine(dense(machine.support_vectors_), weights, machine._intercept_, kernel)


def _kernel(machine: Any, gamma: float) -> Kernel:
    if machine.kernel == "linear":
        return Kernel("poly", 1.0, 0.0, 1)
    return Kernel(machine.kernel, float(gamma), machine.coef0, machine.degree)


def _network(
    model: Any, weights: list[Any], biases: list[Any], activation: str, link: str
) -> Network:
    check_names([activation, link], [*ACTIVATIONS, "softmax"], "activation")
    weights = [dense(layer) for layer in weights]
    biases = [dense(layer) for layer in biases]
    if len(getattr(model, "classes_", ())) == 2 and len(biases[-1]) == 1:
        weights[-1] = for_both_classes(weights[-1])
        biases[-1] = for_both_classes(biases[-1])
    return Network(weights, biases, activation, link)
