"""The model that follows the features, in the forms that give a diagram's credit quickly."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tdaxai.compiled import Bools, Floats
from tdaxai.models.affine import Linear
from tdaxai.models.formula import Composite, Formula, TreeScore
from tdaxai.models.preprocessing import BATCH_CELLS
from tdaxai.models.smooth import Smooth


class FeatureRows(NamedTuple):
    """The `Inputs` of a model on features, which are arrays of doubles."""

    width: int

    @property
    def coded(self) -> Bools:
        return np.zeros(self.width, dtype=bool)

    @property
    def form(self) -> str:
        return "array"

    @property
    def single_columns(self) -> list[int]:
        return []

    @property
    def batch_size(self) -> int:
        return BATCH_CELLS // self.width + 1

    def apply(self, function: Callable[[Any], Floats], rows: Floats) -> Floats:
        return function(rows.copy())

    def as_doubles(self) -> Self:
        return self


class WeightedTrees(NamedTuple):
    """One term of a model: a column of a tree ensemble, times a weight."""

    weight: float
    score: TreeScore


class Structure:
    """One score column of a model on features, as the reader gives it.

    Attributes
    ----------
    weights : ndarray or None
        The weight on each feature of the model's affine terms, if it has any.
    trees : list of WeightedTrees
        Its terms that are trees.
    is_whole : bool
        Whether it has no other terms than those.
    """

    def __init__(self, formula: Formula, width: int) -> None:
        self.formula = formula
        self.inputs = FeatureRows(width)
        self.weights: Floats | None = None
        self.trees: list[WeightedTrees] = []
        self.is_whole = True
        for weight, term in formula.summands():
            if isinstance(term, TreeScore):
                self.trees.append(WeightedTrees(weight, term))
            elif (own := _affine_weights(term)) is not None:
                self.weights = weight * own + (0.0 if self.weights is None else self.weights)
            else:
                self.is_whole = False

    @cached_property
    def linear(self) -> Linear | None:
        """The whole model, if it is affine."""
        if self.weights is None or self.trees or not self.is_whole:
            return None
        [at_zero] = self.formula(self.inputs, np.zeros((1, self.inputs.width)))
        return Linear(self.weights, float(at_zero))

    @cached_property
    def smooth(self) -> Smooth | None:
        """The whole model, if it is a network or a kernel machine behind affine steps."""
        formula = self.formula
        if type(formula) is not Composite or formula.members or formula.front is None:
            return None
        if not isinstance(formula.head, Smooth) or formula.front.affine is None:
            return None
        if not formula.front.steps:
            return formula.head
        return Smooth(formula.front.affine.then(formula.head.front), formula.head.core)

    @property
    def is_parsed(self) -> bool:
        """Whether a sampler can expect to do without calling the model."""
        return isinstance(self.formula, TreeScore) or bool(self.linear or self.smooth)


def _affine_weights(term: Formula) -> Floats | None:
    if not (isinstance(term, Composite) and isinstance(term.head, Linear)):
        return None
    if term.front is None or term.front.affine is None:
        return None
    return term.front.affine.then_linear(term.head).weights
