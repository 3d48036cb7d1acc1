"""Steps and estimators that are affine maps, read from their fitted attributes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import decomposition, ensemble, linear_model, preprocessing, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import SelectorMixin
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion

from tdaxai.compiled import Floats
from tdaxai.models.model import Model
from tdaxai.models.outputs import has_pairwise_margins, pair_weights
from tdaxai.models.steps import Columns, Union, dense, flatten, library_of, transform

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_PROJECTIONS = (decomposition.PCA, decomposition.IncrementalPCA, decomposition.TruncatedSVD)
_CURVED = (
    linear_model.PoissonRegressor,
    linear_model.GammaRegressor,
    linear_model.TweedieRegressor,
)


class AffineMap(NamedTuple):
    """``rows @ matrix + offset``. The matrix is sparse while it only scales and picks columns."""

    matrix: Any
    offset: Floats

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.matrix + self.offset

    def then(self, other: "AffineMap") -> "AffineMap":
        """This map followed by another."""
        return AffineMap(self.matrix @ other.matrix, other(self.offset))

    @property
    def is_columnwise(self) -> bool:
        """Whether each output is one input, scaled and shifted."""
        return sparse.issparse(self.matrix)


def read_steps(steps: Sequence[Any], n_inputs: int) -> AffineMap | None:
    """Transformers as one affine map, or None if one of them is not known to be affine."""
    total = AffineMap(sparse.eye_array(n_inputs, format="csc"), np.zeros(n_inputs))
    for step in steps:
        width = len(total.offset)
        matrix = _step_matrix(step, width)
        if matrix is None:
            return None
        offset = np.asarray(transform([step], np.zeros((1, width))), dtype=float)[0]
        total = total.then(AffineMap(matrix, offset))
    return total


def read_affine(model: Model, n_inputs: int) -> AffineMap | None:
    """The whole model as a dense map to its score columns, if it is affine in its output."""
    front = read_steps(model.steps, n_inputs)
    weights = None if front is None else _estimator_weights(model, len(front.offset))
    if front is None or weights is None:
        return None
    matrix = front.matrix @ model.as_columns(weights)
    return AffineMap(matrix, model.scores(np.zeros((1, n_inputs)))[0])


def _step_matrix(step: Any, width: int) -> Any:
    # Exact types only: a subclass may transform in any way it likes.
    kind = type(step)
    if kind in _SCALERS and not getattr(step, "clip", False):
        scale = dense(np.ones(width) if step.scale_ is None else step.scale_)
        factors = scale if kind is preprocessing.MinMaxScaler else 1 / scale
        return sparse.diags_array(factors, format="csc")
    if kind is preprocessing.FunctionTransformer and step.func is None:
        return sparse.eye_array(width, format="csc")
    if isinstance(step, SelectorMixin) and library_of(step) == "sklearn":
        return sparse.eye_array(width, format="csc")[:, step.get_support(indices=True)]
    if kind is Columns:
        return sparse.eye_array(width, format="csc")[:, step.run]
    if kind is FeatureUnion:
        return _step_matrix(Union.of(step), width)
    if kind is Union:
        maps = [read_steps(branch, width) for branch in step.branches]
        parts = [m.matrix * w for m, w in zip(maps, step.weights, strict=True) if m is not None]
        if len(parts) < len(maps):
            return None
        if all(map(sparse.issparse, parts)):
            return sparse.hstack(parts, format="csc")
        return np.hstack([dense(part) for part in parts])
    if kind in _PROJECTIONS:
        spread = np.sqrt(step.explained_variance_) if getattr(step, "whiten", False) else 1.0
        return dense(step.components_).T / np.maximum(spread, np.finfo(float).eps)
    return None


def _estimator_weights(model: Model, width: int) -> Floats | None:
    """The (inputs, outputs) weights of the last step."""
    estimator = model.estimator
    kind = type(model.estimator)
    if model.classes is not None and model.output != "margin":
        return None
    if kind is linear_model.RANSACRegressor:
        return _member_weights(estimator.estimator_, model.output, width)
    if kind is TransformedTargetRegressor:
        inner = _member_weights(estimator.regressor_, model.output, width)
        scale = None if inner is None else _step_matrix(estimator.transformer_, inner.shape[1])
        return inner / scale.diagonal() if isinstance(scale, sparse.sparray) else None
    if kind is OneVsRestClassifier:
        parts = [_member_weights(member, "margin", width) for member in estimator.estimators_]
        columns = [part[:, -1] for part in parts if part is not None]
        return np.column_stack(columns) if len(columns) == len(parts) else None
    if kind in (ensemble.VotingRegressor, ensemble.BaggingRegressor, ensemble.BaggingClassifier):
        return _mean_weights(model, width)
    if kind is KernelRidge and estimator.kernel == "linear":
        return dense(estimator.X_fit_.T @ estimator.dual_coef_).reshape(width, -1)
    if library_of(estimator) != "sklearn":
        return None
    if not hasattr(estimator, "predict"):
        matrix = _step_matrix(estimator, width)
        return None if matrix is None else dense(matrix)
    if kind in _CURVED and type(estimator._base_loss.link).__name__ != "IdentityLink":
        return None
    is_detector = kind in (svm.OneClassSVM, linear_model.SGDOneClassSVM)
    if not hasattr(estimator, "coef_") or (is_detector and model.output != "margin"):
        return None
    if kind.__module__.startswith("sklearn.cross_decomposition") and kind is not PLSRegression:
        return None
    weights = np.atleast_2d(dense(estimator.coef_)).T
    if has_pairwise_margins(estimator):
        weights = weights @ pair_weights(len(estimator.classes_))
    return weights if len(weights) == width else None


def _member_weights(member: Any, output: str, width: int) -> Floats | None:
    inner = Model(flatten(member))
    # Inside an ensemble, a multi-class SVM gives its votes.
    if inner.output != output or has_pairwise_margins(inner.estimator):
        return None
    affine = read_affine(inner, width)
    return None if affine is None else affine.matrix


def _mean_weights(model: Model, width: int) -> Floats | None:
    members = model.estimator.estimators_
    subsets = getattr(model.estimator, "estimators_features_", [np.arange(width)] * len(members))
    shares = getattr(model.estimator, "_weights_not_none", None) or [1.0] * len(members)
    total = np.zeros((width, len(model.classes or [None])))
    for member, subset, share in zip(members, subsets, shares, strict=True):
        weights = _member_weights(member, model.output, len(subset))
        if weights is None or weights.shape[1] != total.shape[1]:
            return None
        np.add.at(total, subset, weights * (share / sum(shares)))
    return total
