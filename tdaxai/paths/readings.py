"""What paths need to know of a model, worked out once for each time that it is fitted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools
from tdaxai.models.checks import UNFAITHFUL
from tdaxai.models.formula import Formula, Opaque, TreePart
from tdaxai.models.model import Model
from tdaxai.models.read import Reader
from tdaxai.models.steps import flatten
from tdaxai.paths.decompose import Term, split_terms
from tdaxai.paths.gig.tree_paths import TreePaths

Gradient = Callable[[Any], Any]


class Reading(NamedTuple):
    """One output column of a model.

    Attributes
    ----------
    categorical : ndarray
        Which features the model reads as categories.
    rounding : float
        As in `Verdict`.
    """

    formula: Formula
    terms: list[Term]
    trees: list[TreePaths]
    categorical: Bools
    rounding: float = 0.0

    @property
    def has_failed(self) -> bool:
        """Whether the model is called because what was read from it failed the check."""
        return UNFAITHFUL in self.formula.notes


class Readings:
    """The unchecked readings of one fit of a model. Explainers with other references share them."""

    def __init__(self, model: Any, n_features: int, gradient: Gradient | None) -> None:
        self._steps = flatten(model)
        self._n_features = n_features
        self._gradient = gradient
        self._readers: dict[str, Reader] = {}
        self._readings: dict[tuple[str, int], Reading] = {}
        self._trees: dict[TreePart, TreePaths] = {}

    def model(self, output: str) -> Model:
        """The model for an output, which may be "auto"."""
        if output not in self._readers:
            reader = Reader(Model(self._steps, output), self._n_features)
            self._readers[output] = self._readers.setdefault(reader.model.output, reader)
        return self._readers[output].model

    def parsed(self, model: Model, column: int) -> Reading:
        """The most that can be read of a column."""
        key = model.output, column
        if key not in self._readings:
            formula = self._readers[model.output].formula(column)
            # The user's gradient comes first, except for trees, whose jumps it would miss.
            if self._gradient is not None and not formula.tree_parts():
                formula = Opaque(model, column, formula.notes, self._gradient)
            self._readings[key] = self._prepare(formula, model)
        return self._readings[key]

    def called(self, model: Model, column: int) -> Reading:
        """The reading for a model that has failed the check."""
        return self._prepare(Opaque(model, column, (UNFAITHFUL,), self._gradient), model)

    def _prepare(self, formula: Formula, model: Model) -> Reading:
        for part in formula.tree_parts():
            if part not in self._trees:
                self._trees[part] = TreePaths(part)
        trees = [self._trees[part] for part in formula.tree_parts()]
        categorical = np.zeros(self._n_features, dtype=bool)
        categorical[list(self._readers[model.output].encoded_features())] = True
        for each in trees:
            categorical[each.categorical] = True
        return Reading(formula, split_terms(formula, self._trees), trees, categorical)
