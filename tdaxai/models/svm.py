"""Kernel machines as formulas with gradients, and the outputs that an SVM derives from them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats


class Kernel(NamedTuple):
    """A kernel in libsvm's terms. The linear one is a polynomial of degree 1."""

    name: Literal["rbf", "poly", "sigmoid"]
    gamma: float
    shift: float
    degree: float


@dataclass(frozen=True, eq=False)
class KernelMachine:
    """A weighted sum of kernel values against support vectors, plus an intercept.

    With a matrix of weights it has an output for each column.
    """

    vectors: Floats
    weights: Floats
    intercept: Floats
    kernel: Kernel
    squared_norms: Floats | None = None  # of the vectors, where some of their columns are left out

    @cached_property
    def first(self) -> Floats:
        """The support vectors as columns, whose products with a row a sampler can update."""
        return np.ascontiguousarray(self.vectors.T)

    def pick(self, column: int) -> "KernelMachine":
        """The machine for one output column, without the vectors that it does not use."""
        is_used = self.weights[:, column] != 0
        return replace(
            self,
            vectors=self.vectors if is_used.all() else self.vectors[is_used],
            weights=self.weights[is_used, column],
            intercept=self.intercept[column],
        )

    def with_first(self, first: Floats) -> "KernelMachine":
        """The same machine, given its products with another matrix."""
        return replace(self, vectors=first.T, squared_norms=self._squared_norms)

    def finish(self, products: Floats, squared_norms: Floats) -> Floats:
        """The output, from the rows' products with `first` (overwritten) and squared norms."""
        return self._similarities(products, squared_norms) @ self.weights + self.intercept

    def gradient(self, rows: Floats, mix: Floats | None = None) -> Floats:
        """The gradient at each row of the output, or of that row's `mix` of several outputs."""
        name, gamma, shift, degree = self.kernel
        products = rows @ self.first
        slopes: Floats
        if name == "poly":
            slopes = degree * (gamma * products + shift) ** max(degree - 1, 0)
        else:
            similarities = self._similarities(products, (rows**2).sum(axis=1))
            slopes = 2 * similarities if name == "rbf" else 1 - similarities**2
        slopes *= gamma * (self.weights if mix is None else mix @ self.weights.T)
        gradient = slopes @ self.first.T
        if name == "rbf":
            gradient -= slopes.sum(axis=1, keepdims=True) * rows
        return gradient

    @cached_property
    def _squared_norms(self) -> Floats:
        if self.squared_norms is not None:
            return self.squared_norms
        return np.einsum("ij,ij->i", self.vectors, self.vectors)

    def _similarities(self, products: Floats, squared_norms: Floats) -> Floats:
        name, gamma, shift, degree = self.kernel
        if name == "poly":
            return (gamma * products + shift) ** degree
        if name == "sigmoid":
            return np.tanh(gamma * products + shift)
        products *= 2 * gamma
        products -= gamma * self._squared_norms
        products -= gamma * squared_norms[:, None]
        return np.exp(products, out=products)


@cache
def pair_signs(n_classes: int) -> Floats:
    """The (pairs, classes) matrix that turns each pairwise margin in favour of each class."""
    identity = np.eye(n_classes)
    pairs = itertools.combinations(range(n_classes), 2)
    return np.array([identity[first] - identity[second] for first, second in pairs])


class Votes(NamedTuple):
    """One class's score in scikit-learn's default `decision_function` of a multi-class SVM.

    It is the number of pairwise contests that the class wins, plus a smooth tie-breaker. Its
    state is which contests those are.
    """

    n_classes: int
    column: int = 0

    def state(self, margins: Floats) -> Floats:
        """1 for each contest that the class wins. A tie goes to the first of a pair."""
        signs = self._signs
        return np.where(margins < 0, signs < 0, signs > 0).astype(float)

    def value(self, margins: Floats, wins: Floats) -> Floats:
        """The score in a state."""
        total = margins @ self._signs
        return wins.sum(axis=1) + total / (3 * (np.abs(total) + 1))

    def border_between(self, before: Floats, after: Floats) -> Floats:
        """The contests that change between two states, as `border` takes them."""
        return (after - before) * self._signs

    def border(self, margins: Floats, contests: Floats) -> Floats:
        """The smooth function that passes a level where the state changes."""
        return (margins * contests).sum(axis=1)

    @property
    def _signs(self) -> Floats:
        return pair_signs(self.n_classes)[:, self.column]


class Coupling(NamedTuple):
    """One class's probability in libsvm: Platt's sigmoid for each pair, then pairwise coupling.

    The coupling is solved by sweeps until a residual is small. The state is their number.
    """

    n_classes: int
    slope: Floats
    shift: Floats
    column: int = 0

    def state(self, margins: Floats) -> Floats:
        """The number of sweeps after which libsvm stops."""
        counts = np.zeros(len(margins))
        is_open = np.ones(len(margins), dtype=bool)
        for _, residual in self._sweeps(margins, max(100, self.n_classes) - 1):
            is_open &= residual >= 0.005 / self.n_classes
            if not is_open.any():
                break
            counts += is_open
        return counts[:, None]

    def value(self, margins: Floats, counts: Floats) -> Floats:
        """The probability after some sweeps."""
        return self._after(margins, counts)[0]

    def border_between(self, before: Floats, after: Floats) -> Floats:
        """The sweep whose residual decides between two states."""
        return np.minimum(before, after)

    def border(self, margins: Floats, counts: Floats) -> Floats:
        """The residual after some sweeps, which passes a level where the state changes."""
        return self._after(margins, counts)[1]

    def _after(self, margins: Floats, counts: Floats) -> Floats:
        sweeps = np.array(list(self._sweeps(margins, int(counts.max()))))
        return sweeps[counts[:, 0].astype(int), :, np.arange(len(counts))].T

    def _sweeps(self, margins: Floats, most: int) -> Iterator[tuple[Floats, Floats]]:
        """The probability and the residual, at the start and after each Gauss-Seidel sweep."""
        size = self.n_classes
        classes = np.arange(size)
        first, second = np.triu_indices(size, 1)
        duels = special.expit(-(margins * self.slope + self.shift)).clip(1e-7, 1 - 1e-7).T
        beats = np.zeros((size, size, len(margins)))
        beats[first, second] = duels
        beats[second, first] = 1 - duels
        # The probabilities minimise this quadratic form, whose gradient is `pull`.
        form = -beats * beats.swapaxes(0, 1)
        form[classes, classes] = (beats**2).sum(axis=0)
        chances = np.full(form.shape[1:], 1 / size)
        pull = form.mean(axis=1)
        for _ in range(most + 1):
            residual = np.abs(pull - (chances * pull).sum(axis=0)).max(axis=0)
            yield chances[self.column].copy(), residual
            for at in classes:
                step = ((chances * pull).sum(axis=0) - pull[at]) / form[at, at]
                chances[at] += step
                chances = chances / (1 + step)
                pull = (pull + step * form[at]) / (1 + step)
