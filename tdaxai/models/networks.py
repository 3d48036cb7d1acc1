"""Multi-layer perceptrons as formulas with gradients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints


class Activation(NamedTuple):
    """A function that overwrites its input, and its slope in terms of its own value."""

    apply: Callable[[Floats], Floats]
    slope: Callable[[Floats], np.ndarray]


ACTIVATIONS = {
    "identity": Activation(lambda z: z, np.ones_like),
    "relu": Activation(lambda z: np.maximum(z, 0.0, out=z), lambda a: a > 0),
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda a: 1 - a**2),
    "logistic": Activation(lambda z: special.expit(z, out=z), lambda a: a * (1 - a)),
    "exp": Activation(lambda z: np.exp(z, out=z), lambda a: a),
}


@dataclass(frozen=True, eq=False)
class Network:
    """A multi-layer perceptron. A logistic regression is one without hidden layers.

    Attributes
    ----------
    activation, link : str
        What follows each hidden layer, and the last layer: a key of `ACTIVATIONS`, or "softmax".
    column : int
        The output that `finish` and `gradient` give.
    """

    weights: list[Floats]
    biases: list[Floats]
    activation: str
    link: str
    column: int = 0

    @property
    def first(self) -> Floats:
        """The first layer's weights, whose products with a row a sampler can update."""
        return self.weights[0]

    def pick(self, column: int) -> "Network":
        """The same network for another output column."""
        return replace(self, column=column)

    def with_first(self, first: Floats) -> "Network":
        """The same network, given its first layer's products with another matrix."""
        return replace(self, weights=[first, *self.weights[1:]])

    def finish(self, products: Floats, squared_norms: Floats) -> Floats:
        """The output, from the rows' products with `first`, which are overwritten."""
        return self._layers(products)[-1][:, self.column]

    def gradient(self, rows: Floats) -> Floats:
        """The output's gradient at each row, by backpropagation."""
        *hidden, outputs = self._layers(rows @ self.first)
        slope = np.eye(outputs.shape[1])[self.column]
        if self.link == "softmax":
            slope = outputs[:, [self.column]] * (slope - outputs)
        else:
            slope = slope * ACTIVATIONS[self.link].slope(outputs)
        for weights, values in zip(self.weights[:0:-1], hidden[::-1], strict=True):
            slope = (slope @ weights.T) * ACTIVATIONS[self.activation].slope(values)
        return slope @ self.first.T

    def relu_kinks(self, starts: Floats, ends: Floats) -> tuple[Ints, Floats]:
        """Where a unit changes sign between pairs of rows: the pair, and the share of the way.

        Each layer's sums are linear between the kinks of the layers before it.
        """
        pair = np.repeat(np.arange(len(starts)), 2)
        share = np.tile([0.0, 1.0], len(starts))
        for depth in range(1, len(self.weights)):
            values = starts[pair] + share[:, None] * (ends - starts)[pair]
            for weights, bias in zip(self.weights[:depth], self.biases, strict=False):
                sums = values @ weights + bias
                values = np.maximum(sums, 0.0)
            changes_sign = (sums[:-1] * sums[1:] < 0) & (pair[:-1] == pair[1:])[:, None]
            at, unit = np.nonzero(changes_sign)
            part = sums[at, unit] / (sums[at, unit] - sums[at + 1, unit])
            pair = np.concatenate([pair, pair[at]])
            share = np.concatenate([share, share[at] + part * (share[at + 1] - share[at])])
            order = np.lexsort((share, pair))
            pair = pair[order]
            share = share[order]
        return pair, share

    def _layers(self, products: Floats) -> list[Floats]:
        """The values of each hidden layer, and then the outputs."""
        sums = np.add(products, self.biases[0], out=products)
        layers = []
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            layers.append(ACTIVATIONS[self.activation].apply(sums))
            sums = layers[-1] @ weights + bias
        if self.link != "softmax":
            return [*layers, ACTIVATIONS[self.link].apply(sums)]
        # NumPy reduces a few long rows much faster than many short ones.
        sums = np.ascontiguousarray(sums.T)
        odds = np.exp(sums - sums.max(axis=0))
        return [*layers, (odds / odds.sum(axis=0)).T]
