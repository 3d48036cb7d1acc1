"""What each of scikit-learn's transformers does to the columns that it is given."""

from typing import Any

import numpy as np
from sklearn import decomposition, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion

from tdaxai.models.arrays import dense
from tdaxai.models.structure import Branch, ColumnMap, Projection, Shape, SideBySide, Transformation

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_PROJECTIONS = (decomposition.PCA, decomposition.IncrementalPCA, decomposition.TruncatedSVD)
_MONOTONE_STEPS = (
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.Binarizer,
)
_MONOTONE_FUNCTIONS = (
    *(np.log, np.log1p, np.log2, np.log10, np.exp, np.exp2, np.expm1),
    *(np.sqrt, np.cbrt, np.sinh, np.arcsinh, np.tanh, np.arctan, np.negative),
)


def read_transformer(step: Any, n_inputs: int) -> Transformation | None:
    """A fitted transformer of a known kind, or None if what it does has no description."""
    kind = type(step)
    if kind in _PROJECTIONS:
        spread = np.sqrt(step.explained_variance_) if getattr(step, "whiten", False) else 1.0
        return Projection(dense(step.components_).T / np.maximum(spread, np.finfo(float).eps))
    if kind is FeatureUnion:
        return union_branches(step)
    if kind is ColumnTransformer:
        return _column_branches(step)
    return _read_column_map(step, np.arange(n_inputs))


def union_branches(union: FeatureUnion) -> SideBySide:
    """The branches of a FeatureUnion that are not dropped."""
    weights = union.transformer_weights or {}
    parts = [(name, part) for name, part in union.transformer_list if part != "drop"]
    return SideBySide([Branch(part, None, weights.get(name, 1.0)) for name, part in parts])


def _column_branches(transformer: ColumnTransformer) -> SideBySide:
    weights = transformer.transformer_weights or {}
    branches = []
    for name, part, _ in transformer.transformers_:
        outputs = transformer.output_indices_[name]
        if width := outputs.stop - outputs.start:
            inputs = np.array(transformer._transformer_to_input_indices[name], dtype=np.int64)
            branches.append(Branch(part, inputs, weights.get(name, 1.0), width))
    return SideBySide(branches)


def _read_column_map(step: Any, inputs: np.ndarray) -> ColumnMap | None:
    kind = type(step)
    if kind in _SCALERS:
        if getattr(step, "clip", False):
            return ColumnMap(inputs, Shape.MONOTONE)
        scale = 1.0 if step.scale_ is None else dense(step.scale_)
        return ColumnMap(inputs, slopes=scale if kind is preprocessing.MinMaxScaler else 1 / scale)
    if kind in _MONOTONE_STEPS:
        return ColumnMap(inputs, Shape.MONOTONE)
    if kind is preprocessing.FunctionTransformer:
        return _read_function(step, inputs)
    if isinstance(step, SelectorMixin):
        return ColumnMap(step.get_support(indices=True))
    if kind is SimpleImputer:
        return _read_imputer(step)
    if kind is preprocessing.OrdinalEncoder:
        return ColumnMap(inputs, Shape.CODED)
    if kind is preprocessing.OneHotEncoder:
        return ColumnMap(np.repeat(inputs, step._n_features_outs), Shape.CODED)
    if kind is preprocessing.TargetEncoder:
        return ColumnMap(np.repeat(inputs, len(step.encodings_) // len(inputs)), Shape.CODED)
    if kind is preprocessing.KBinsDiscretizer and step.encode == "ordinal":
        return ColumnMap(inputs, Shape.MONOTONE)
    if kind is preprocessing.KBinsDiscretizer:
        return ColumnMap(np.repeat(inputs, step.n_bins_), Shape.CURVED)
    if kind is preprocessing.SplineTransformer:
        return ColumnMap(np.repeat(inputs, step.n_features_out_ // len(inputs)), Shape.CURVED)
    return None


def _read_function(step: preprocessing.FunctionTransformer, inputs: np.ndarray) -> ColumnMap | None:
    if step.func is None:
        return ColumnMap(inputs)
    if not isinstance(step.func, np.ufunc) or step.kw_args:
        return None
    return ColumnMap(inputs, Shape.MONOTONE if step.func in _MONOTONE_FUNCTIONS else Shape.CURVED)


def _read_imputer(imputer: SimpleImputer) -> ColumnMap:
    fills = imputer.statistics_
    kept = np.flatnonzero((fills == fills) | imputer.keep_empty_features)
    flagged = imputer.indicator_.features_ if imputer.add_indicator else kept[:0]
    slopes = np.repeat([1.0, 0.0], [len(kept), len(flagged)])
    # A number that stands for "missing" is a hole in the feature's range.
    missing = imputer.missing_values
    has_hole = isinstance(missing, int | float) and not np.isnan(missing)
    shape = Shape.CURVED if has_hole else Shape.AFFINE
    return ColumnMap(np.append(kept, flagged), shape, slopes, fills_gaps=True)
