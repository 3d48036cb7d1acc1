"""A model as the list of fitted steps that it calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import FeatureUnion

from tdaxai.compiled import Floats, Ints
from tdaxai.models.arrays import dense, with_names
from tdaxai.models.libraries import adapter_class
from tdaxai.models.libraries.scikit_learn.transformers import union_branches
from tdaxai.models.structure import Branch, ColumnMap, SideBySide, Transformation


@dataclass(frozen=True)
class Union:
    """Lists of steps side by side, as in a fitted FeatureUnion."""

    branches: list[list[Any]]
    weights: list[float]

    @classmethod
    def of(cls, union: FeatureUnion) -> "Union":
        """The branches and weights of a FeatureUnion."""
        branches = union_branches(union).branches
        return cls(
            [flatten(each.transformer) for each in branches], [each.weight for each in branches]
        )

    def transform(self, rows: Any) -> Floats:
        """The weighted columns of each branch in turn."""
        outputs = zip(self.branches, self.weights, strict=True)
        return np.hstack([dense(transform(steps, rows)) * weight for steps, weight in outputs])


@dataclass(frozen=True, eq=False)
class Columns:
    """A step that keeps some columns, by position."""

    kept: slice | Ints

    def transform(self, rows: Any) -> Any:
        """The kept columns as an array, or as a sparse matrix if they were one."""
        return (rows.tocsr() if sparse.issparse(rows) else np.asarray(rows))[:, self.kept]


def flatten(model: Any) -> list[Any]:
    """The steps of a model in order, through pipelines and other wrappers that pass data on."""
    if model is None or isinstance(model, str):  # "passthrough"
        return []
    return adapter_class(model).take_apart(model, flatten)


def transform(steps: Sequence[Any], rows: Any) -> Any:
    """Pass rows through transformers, as their pipeline would."""
    for step in steps:
        rows = step.transform(with_names(rows, getattr(step, "feature_names_in_", None)))
    return rows


def transformation_of(step: Any, n_inputs: int) -> Transformation | None:
    """What a transformer does to its columns, or None if that is not known."""
    if type(step) is Columns:
        return ColumnMap(np.arange(n_inputs)[step.kept])
    if type(step) is Union:
        weighted = zip(step.branches, step.weights, strict=True)
        return SideBySide([Branch(steps, None, weight) for steps, weight in weighted])
    return adapter_class(step).transformation(step, n_inputs)


def steps_of(branch: Branch) -> list[Any]:
    """The steps of a branch, of which the first picks its inputs."""
    transformer = branch.transformer
    steps = transformer if isinstance(transformer, list) else flatten(transformer)
    return steps if branch.inputs is None else [Columns(branch.inputs), *steps]
