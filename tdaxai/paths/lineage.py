"""Which of a table's features each output of a pipeline's transformers comes from."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from sklearn import compose, impute, pipeline
from sklearn import preprocessing as prep
from sklearn.feature_selection import SelectorMixin

from tdaxai.compiled import Ints
from tdaxai.models.steps import flatten, library_of


class Shape(IntEnum):
    """How a column depends on its feature. Through several steps, the largest applies."""

    AFFINE = 0
    MONOTONE = 1
    CURVED = 2
    CODED = 3


_SCALERS = (prep.StandardScaler, prep.MinMaxScaler, prep.MaxAbsScaler, prep.RobustScaler)
_MONOTONE_STEPS = (prep.PowerTransformer, prep.QuantileTransformer, prep.Binarizer)
_MONOTONE_FUNCTIONS = (
    *(np.log, np.log1p, np.log2, np.log10, np.exp, np.exp2, np.expm1),
    *(np.sqrt, np.cbrt, np.sinh, np.arcsinh, np.tanh, np.arctan, np.negative),
)


class Lineage(NamedTuple):
    """Each column's feature, or -1 if it may mix several, and its `Shape`.

    `encoded` lists the features that an encoder reads as categories, wherever they end up.
    """

    owner: Ints
    shape: Ints
    encoded: frozenset[int] = frozenset()

    @property
    def is_columnwise(self) -> bool:
        """Whether every column comes from one feature."""
        return bool(len(self.owner) and (self.owner >= 0).all())

    def take(self, columns: Any, shape: Shape = Shape.AFFINE) -> "Lineage":
        """Some of the columns, after one more step of the given shape."""
        owner = self.owner[columns]
        encoded = set(owner[owner >= 0].tolist()) if shape == Shape.CODED else set()
        return Lineage(owner, np.maximum(self.shape[columns], shape), self.encoded | encoded)


def trace_columns(steps: Sequence[Any], n_features: int) -> Lineage:
    """The lineage of the steps' output; it has no columns if even their number is unknown."""
    return _through(steps, Lineage(np.arange(n_features), np.zeros(n_features, dtype=np.int64)))


def _through(steps: Sequence[Any], columns: Lineage) -> Lineage:
    for step in steps:
        if not len(columns.owner):
            break
        columns = _through_step(step, columns)
    return columns


def _mixed(width: int, columns: Lineage) -> Lineage:
    return Lineage(np.full(width, -1), np.full(width, Shape.CURVED), columns.encoded)


def _side_by_side(parts: Sequence[Lineage]) -> Lineage:
    owners, shapes, encoded = zip(*parts, strict=True)
    return Lineage(np.concatenate(owners), np.concatenate(shapes), frozenset().union(*encoded))


def _through_step(step: Any, columns: Lineage) -> Lineage:
    # Exact types only: a subclass may transform in any way it likes.
    kind = type(step)
    every = np.arange(len(columns.owner))
    if kind in _SCALERS:
        return columns.take(every, Shape.MONOTONE if getattr(step, "clip", 0) else Shape.AFFINE)
    if kind in _MONOTONE_STEPS:
        return columns.take(every, Shape.MONOTONE)
    if kind is prep.FunctionTransformer and step.func is None:
        return columns
    if kind is prep.FunctionTransformer and isinstance(step.func, np.ufunc):
        return columns.take(
            every, Shape.MONOTONE if step.func in _MONOTONE_FUNCTIONS else Shape.CURVED
        )
    if isinstance(step, SelectorMixin) and library_of(step) == "sklearn":
        return columns.take(step.get_support(indices=True))
    if kind is prep.OrdinalEncoder:
        return columns.take(every, Shape.CODED)
    if kind is prep.OneHotEncoder:
        return columns.take(np.repeat(every, step._n_features_outs), Shape.CODED)
    if kind is prep.TargetEncoder:
        return columns.take(np.repeat(every, len(step.encodings_) // len(every)), Shape.CODED)
    if kind is prep.KBinsDiscretizer and step.encode == "ordinal":
        return columns.take(every, Shape.MONOTONE)
    if kind is prep.KBinsDiscretizer:
        return columns.take(np.repeat(every, step.n_bins_), Shape.CURVED)
    if kind is prep.SplineTransformer:
        return columns.take(np.repeat(every, step.n_features_out_ // len(every)), Shape.CURVED)
    if kind is impute.SimpleImputer:
        return _through_imputer(step, columns)
    if kind is compose.ColumnTransformer:
        return _through_branches(step, columns)
    if kind is pipeline.FeatureUnion:
        branches = [part for _, part in step.transformer_list if part != "drop"]
        parts = [_through(flatten(part), columns) for part in branches]
        if all(len(part.owner) for part in parts):
            return _side_by_side(parts)
    return _mixed(0, columns)


def _through_imputer(imputer: Any, columns: Lineage) -> Lineage:
    fills = imputer.statistics_
    kept = np.flatnonzero((fills == fills) | imputer.keep_empty_features)
    flagged = imputer.indicator_.features_ if imputer.add_indicator else kept[:0]
    # A number that stands for "missing" is a hole in the feature's range.
    has_hole = isinstance(imputer.missing_values, int | float) and not np.isnan(
        imputer.missing_values
    )
    return columns.take(np.append(kept, flagged), Shape.CURVED if has_hole else Shape.AFFINE)


def _through_branches(transformer: Any, columns: Lineage) -> Lineage:
    parts = []
    for name, branch, _ in transformer.transformers_:
        span = transformer.output_indices_[name]
        if width := span.stop - span.start:
            inputs = columns.take(transformer._transformer_to_input_indices[name])
            part = _through(flatten(branch), inputs)
            parts.append(part if len(part.owner) == width else _mixed(width, part))
    return _side_by_side(parts)
