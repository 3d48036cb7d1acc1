"""Kernel machines and neural networks as formulas with gradients.

Each starts with dot products, ``rows @ first``, which a sampler can update cell by cell, and
`finish` does the rest.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tdaxai.compiled import Floats
from tdaxai.models.affine import AffineMap, read_steps
from tdaxai.models.model import Model
from tdaxai.models.outputs import has_pairwise_margins
from tdaxai.models.steps import dense

# Each activation, which overwrites its input, and its slope in terms of its own value.
_ACTIVATIONS: dict[str, tuple[Any, Any]] = {
    "identity": (lambda z: z, np.ones_like),
    "relu": (lambda z: np.maximum(z, 0.0, out=z), lambda a: a > 0),
    "tanh": (lambda z: np.tanh(z, out=z), lambda a: 1 - a**2),
    "logistic": (lambda z: special.expit(z, out=z), lambda a: a * (1 - a)),
    "exp": (lambda z: np.exp(z, out=z), lambda a: a),
}


@dataclass(frozen=True)
class Network:
    """One output column of a multi-layer perceptron; `link` follows the last layer."""

    weights: list[Floats]
    biases: list[Floats]
    activation: str
    link: str
    column: int

    @property
    def first(self) -> Floats:
        return self.weights[0]

    def finish(self, products: Floats, squared_norms: Floats) -> Floats:
        """The output, from the rows' products with `first` (overwritten)."""
        return self._forward(products)[-1][:, self.column]

    def gradient(self, rows: Floats) -> Floats:
        """The output's gradient at each row."""
        *hidden, outputs = self._forward(rows @ self.first)
        slope = np.eye(outputs.shape[1])[self.column]
        if self.link == "softmax":
            slope = outputs[:, [self.column]] * (slope - outputs)
        else:
            slope = slope * _ACTIVATIONS[self.link][1](outputs)
        for weights, values in zip(self.weights[:0:-1], hidden[::-1], strict=True):
            slope = (slope @ weights.T) * _ACTIVATIONS[self.activation][1](values)
        return slope @ self.first.T

    def _forward(self, products: Floats) -> list[Floats]:
        sums = np.add(products, self.biases[0], out=products)
        layers = []
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            layers.append(_ACTIVATIONS[self.activation][0](sums))
            sums = layers[-1] @ weights + bias
        if self.link == "softmax":
            # NumPy reduces a few long rows much faster than many short ones.
            sums = np.ascontiguousarray(sums.T)
            odds = np.exp(sums - sums.max(axis=0))
            return [*layers, (odds / odds.sum(axis=0)).T]
        return [*layers, _ACTIVATIONS[self.link][0](sums)]


class KernelMachine:
    """A weighted sum of kernel values against support vectors, plus an intercept.

    With a matrix of weights it has an output for each column.
    """

    def __init__(
        self, vectors: Floats, weights: Floats, intercept: Any, gamma: float, estimator: Any
    ) -> None:
        is_used = weights.reshape(len(weights), -1).any(axis=1)
        self.first = np.ascontiguousarray(vectors[is_used].T)
        self._squared_norms = (self.first**2).sum(axis=0)
        self._weights = weights[is_used]
        self._intercept = intercept
        self._gamma = gamma
        self._kernel = estimator.kernel
        self._shift = estimator.coef0
        self._degree = estimator.degree
        if self._kernel == "linear":
            self._kernel = "poly"
            self._gamma = 1.0
            self._shift = 0.0
            self._degree = 1

    def finish(self, products: Floats, squared_norms: Floats) -> Floats:
        """The output, from the rows' products with `first` (overwritten) and squared norms."""
        return self._similarities(products, squared_norms) @ self._weights + self._intercept

    def gradient(self, rows: Floats, mix: Floats | None = None) -> Floats:
        """The gradient at each row of the output, or of that row's `mix` of several."""
        products = rows @ self.first
        if self._kernel == "poly":
            slopes = self._degree * (self._gamma * products + self._shift) ** (self._degree - 1)
        else:
            slopes = self._similarities(products, (rows**2).sum(axis=1))
            slopes = 2 * slopes if self._kernel == "rbf" else 1 - slopes**2
        slopes *= self._gamma * (self._weights if mix is None else mix @ self._weights.T)
        pull = slopes.sum(axis=1, keepdims=True) * rows if self._kernel == "rbf" else 0.0
        return slopes @ self.first.T - pull

    def _similarities(self, products: Floats, squared_norms: Floats) -> Floats:
        if self._kernel != "rbf":
            inner = self._gamma * products + self._shift
            return inner**self._degree if self._kernel == "poly" else np.tanh(inner)
        products *= 2 * self._gamma
        products -= self._gamma * self._squared_norms
        products -= self._gamma * squared_norms[:, None]
        return np.exp(products, out=products)


class Smooth(NamedTuple):
    """One score column of a model: an affine front, then a network or a kernel machine."""

    front: AffineMap
    core: Network | KernelMachine

    def __call__(self, rows: Floats) -> Floats:
        return finish_rows(self.core, self.front(rows))

    def gradient(self, rows: Floats, *mix: Floats) -> Floats:
        """The score's gradient at each row. A machine with several outputs needs their mix."""
        return self.core.gradient(self.front(rows), *mix) @ self.front.matrix.T


def finish_rows(core: Network | KernelMachine, rows: Floats) -> Floats:
    """A core's output on whole rows."""
    return core.finish(rows @ core.first, np.einsum("ij,ij->i", rows, rows))


def read_smooth(model: Model, column: int, n_inputs: int) -> Smooth | None:
    """A score column as a formula, if it is one that is known. Check it with `Model.agrees`."""
    core = _read_network(model, column) or _read_kernel_machine(model, column)
    front = None if core is None else read_steps(model.steps, n_inputs)
    return None if core is None or front is None else Smooth(front, core)


def read_pairwise_margins(model: Model, n_inputs: int) -> Smooth | None:
    """libsvm's margin for every pair of a classifier's classes, in favour of the pair's first."""
    machine = model.estimator
    if type(machine) not in (svm.SVC, svm.NuSVC):
        return None
    front = read_steps(model.steps, n_inputs)
    if front is None or machine.kernel not in ("linear", "rbf", "poly", "sigmoid"):
        return None
    dual = dense(machine._dual_coef_)
    n_classes = len(machine.classes_)
    first, second = np.triu_indices(n_classes, 1)
    owners = np.repeat(np.arange(n_classes), machine.n_support_)[:, None]
    weights = (owners == first) * dual[second - 1].T + (owners == second) * dual[first].T
    vectors = dense(machine.support_vectors_)
    return Smooth(
        front, KernelMachine(vectors, weights, machine._intercept_, machine._gamma, machine)
    )


def _read_network(model: Model, column: int) -> Network | None:
    estimator = model.estimator
    kind = type(model.estimator)
    if model.classes is not None and model.output != "probability":
        return None
    if kind in (MLPClassifier, MLPRegressor):
        weights = estimator.coefs_
        biases = estimator.intercepts_
        activation = estimator.activation
        link = estimator.out_activation_
    elif kind in (LogisticRegression, LogisticRegressionCV):
        weights = [dense(estimator.coef_).T]
        biases = [estimator.intercept_]
        activation = "identity"
        link = "softmax" if weights[0].shape[1] > 1 else "logistic"
    else:
        return None
    weights = [dense(part) for part in weights]
    biases = [dense(part) for part in biases]
    weights[-1] = model.as_columns(weights[-1])
    biases[-1] = model.as_columns(biases[-1])
    return Network(weights, biases, activation, link, column)


def _read_kernel_machine(model: Model, column: int) -> KernelMachine | None:
    estimator = model.estimator
    kind = type(model.estimator)
    is_svm = kind in (svm.SVC, svm.NuSVC, svm.OneClassSVM) and model.output == "margin"
    if not (is_svm or kind in (svm.SVR, svm.NuSVR, KernelRidge)):
        return None
    if estimator.kernel not in ("rbf", "poly", "sigmoid"):
        return None
    weights = dense(estimator.dual_coef_)
    if not weights.any():
        return None  # a constant, with nothing to speed up
    if kind is KernelRidge:
        vectors = dense(estimator.X_fit_)
        gamma = 1 / vectors.shape[1] if estimator.gamma is None else estimator.gamma
        return KernelMachine(
            vectors, weights.reshape(len(vectors), -1)[:, column], 0.0, gamma, estimator
        )
    if has_pairwise_margins(estimator):
        weights = _class_weights(weights, estimator.n_support_, column)
    else:
        weights = model.as_columns(weights.T)[:, column]
    vectors = dense(estimator.support_vectors_)
    machine = KernelMachine(vectors, weights, 0.0, estimator._gamma, estimator)
    own = Model([estimator], model.output).scores(vectors[:1].copy())[0, column]
    intercept = own - finish_rows(machine, vectors[:1])[0]
    return KernelMachine(vectors, weights, intercept, estimator._gamma, estimator)


def _class_weights(dual: Floats, n_support: Any, target: int) -> Floats:
    """Each support vector's weight in one class's mean pairwise margin.

    libsvm gives a vector a row for each other class, signed in favour of the pair's first.
    """
    owners = np.repeat(np.arange(len(n_support)), n_support)
    signs = np.where(np.arange(len(dual)) < target, -1.0, 1.0)
    rows = target - (owners < target) - (owners == target)
    against_target = np.sign(owners - target) * dual[rows, range(len(owners))]
    return np.where(owners == target, signs @ dual, against_target) / len(dual)
