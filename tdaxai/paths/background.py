"""What is worked out once for a model and its references, and checked again on every call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats
from tdaxai.models.model import Model
from tdaxai.paths.decompose import Term, split_terms
from tdaxai.paths.formula import Formula, Opaque
from tdaxai.paths.front import single_columns
from tdaxai.paths.reading import Reader, encoded_features, is_faithful
from tdaxai.paths.woods import Woods
from tdaxai.tabular.table import Table

N_WITNESSES = 8
UNFAITHFUL = "The model's structure, as read, does not give its own output, so it was only called."


class Reading(NamedTuple):
    """One output column of a model, with the features that it reads as categories."""

    formula: Formula
    terms: list[Term]
    woods: list[Woods]
    categorical: Bools
    notes: tuple[str, ...] = ()


class Library:
    """The readings of one model, which explainers with other references share."""

    def __init__(self, n_features: int, gradient: Any) -> None:
        self._n_features = n_features
        self._gradient = gradient
        self.forget()

    def forget(self) -> None:
        self._reader = Reader(self._n_features)
        self._readings: dict[tuple[str, int], Reading] = {}

    def find(
        self, model: Model, column: int, table: Table, rows: Floats, own: Floats, scale: float
    ) -> Reading:
        """A reading that gives the model's `own` output on the rows."""
        key = model.output, column
        if known := self._readings.get(key):
            if is_faithful(known.formula, model, table, rows, own, scale):
                return known
            self.forget()  # the model may have been fitted again
        formula = self._reader.read(model, column)
        if isinstance(formula, Opaque) or (self._gradient and not formula.woods()):
            formula = Opaque(model, column, self._gradient)
        self._readings[key] = reading = self._describe(formula, model)
        if is_faithful(formula, model, table, rows, own, scale):
            return reading
        return self._describe(Opaque(model, column, self._gradient), model)._replace(
            notes=(UNFAITHFUL,)
        )

    def _describe(self, formula: Formula, model: Model) -> Reading:
        categorical = np.zeros(self._n_features, dtype=bool)
        woods = formula.woods()
        categorical[list(encoded_features(model, self._n_features))] = True
        for each in woods:
            categorical[each.categorical] = True
        return Reading(formula, list(split_terms(formula)), woods, categorical)


@dataclass
class Scored:
    """The model's own scores on the references, and the readings that give them."""

    scores: Floats
    readings: dict[int, Reading] = field(default_factory=dict)
    prepared: dict[Term, Callable[[Table, Floats], Floats]] = field(default_factory=dict)


class Background:
    """The references' weights, and their scores for each output that was asked for."""

    def __init__(self, n_references: int, weights: Any, library: Library) -> None:
        self.weights = _shares(weights, n_references)
        self._library = library
        self._witnesses = np.unique(np.linspace(0, n_references - 1, N_WITNESSES).astype(int))
        self._scored: dict[tuple, Scored] = {}

    def score(self, model: Model, table: Table, rows: Floats) -> tuple[Floats, Scored]:
        """The scores of the rows, and those of the references, unless the model has changed."""
        key = model.output, *single_columns(table)
        known = self._scored.get(key)
        asked = table.rows if known is None else table.rows[self._witnesses]
        scores = table.apply(model.scores, np.vstack([rows, asked]))
        own = scores[: len(rows)]
        others = scores[len(rows) :]
        if known is None:
            known = self._scored[key] = Scored(others)
        elif not (
            others.shape[1] == known.scores.shape[1]
            and model.agrees(known.scores[self._witnesses], others, 1e-5 * (len(key) > 1))
        ):
            self._library.forget()
            known = Scored(table.apply(model.scores, table.rows))
            self._scored = {key: known}
        return own, known

    def read(
        self, model: Model, column: int, table: Table, scored: Scored, rows: Floats, own: Floats
    ) -> Reading:
        """A reading that is true to the model on the references and on the rows."""
        scores = scored.scores[:, column]
        scale = float(np.abs(scores).max())
        if column not in scored.readings:
            scored.readings[column] = self._library.find(
                model, column, table, table.rows, scores, scale
            )
        if is_faithful(scored.readings[column].formula, model, table, rows, own, scale):
            return scored.readings[column]
        both = np.vstack([rows, table.rows]), np.append(own, scores)
        return self._library.find(model, column, table, *both, scale)


def _shares(weights: Any, n_references: int) -> Floats:
    shares = np.ones(n_references) if weights is None else np.array(weights, dtype=float)
    if shares.shape != (n_references,):
        raise ValueError(
            f"weights has shape {shares.shape}, but there are {n_references} references. "
            "Give one weight for each."
        )
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ValueError(
            f"weights run from {shares.min()} to {shares.max()}. "
            "They must be finite and not negative, and not all zero."
        )
    return shares / shares.sum()
