"""Steps that send a diagram down several branches, and join the branches' features."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion

from tdaxai.landscapeshap.inputs.known_steps import Step
from tdaxai.models.steps import flatten, transform
from tdaxai.topology.diagram import DiagramLike


@dataclass(frozen=True)
class Branches:
    """Lists of steps side by side, each with a weight on its features."""

    branches: list[list[Step]]
    weights: list[float]

    def transform(self, diagrams: list[DiagramLike]) -> NDArray[Any]:
        return self.join([transform(steps, diagrams) for steps in self.branches])

    def join(self, tables: list[Any]) -> NDArray[Any]:
        """The branches' features side by side, in their own dtype."""
        pairs = zip(tables, self.weights, strict=True)
        return np.hstack([as_numbers(table) * weight for table, weight in pairs])


@dataclass(frozen=True)
class PickGroup:
    """A step that takes one array from each diagram's list of arrays."""

    index: int

    def transform(self, diagrams: Any) -> list[DiagramLike]:
        if isinstance(diagrams, pd.DataFrame):
            return list(diagrams.iloc[:, self.index])
        return [groups[self.index] for groups in diagrams]


@dataclass(frozen=True)
class GroupColumns:
    """A step that gives a batch of diagrams a column per degree, as a persistence step does."""

    names: list[str]
    container: Literal["array", "pandas"]

    def transform(self, diagrams: list[DiagramLike]) -> NDArray[Any] | pd.DataFrame:
        # Cell by cell, since NumPy would merge arrays of equal shape into one of four dimensions.
        table = np.empty((len(diagrams), len(diagrams[0])), dtype=object)
        for row, column in np.ndindex(table.shape):
            table[row, column] = diagrams[row][column]
        return table if self.container == "array" else pd.DataFrame(table, columns=self.names)


def as_numbers(table: Any) -> NDArray[Any]:
    """Features as a dense array, in their own dtype."""
    return table.toarray() if sparse.issparse(table) else np.asarray(table)


def branches_of(step: Step) -> Branches | None:
    """The branches of a union, or of a `ColumnTransformer` that gives each one degree."""
    if type(step) is Branches:
        return step
    if type(step) is FeatureUnion:
        parts = {name: flatten(part) for name, part in step.transformer_list if part != "drop"}
    elif type(step) is ColumnTransformer and hasattr(step, "transformers_"):
        labels = list(getattr(step, "feature_names_in_", []))
        parts = {}
        for name, part, column in step.transformers_:
            if part == "drop":
                continue
            if not isinstance(column, int | np.integer | str):
                return None
            index = labels.index(column) if isinstance(column, str) else int(column)
            parts[name] = [PickGroup(index), *flatten(part)]
    else:
        return None
    weights = step.transformer_weights or {}
    return Branches(list(parts.values()), [weights.get(name, 1.0) for name in parts])


def first_steps(steps: list[Step]) -> list[Step]:
    """The steps that are given the diagram itself: the first, or the first of each branch."""
    if steps and type(steps[0]) is GroupColumns:
        return steps[:1]
    union = branches_of(steps[0]) if steps else None
    if union is None:
        return steps[:1]
    return [step for branch in union.branches for step in first_steps(branch)]
