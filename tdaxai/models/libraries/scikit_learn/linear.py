"""scikit-learn's estimators whose margin or prediction is affine."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.kernel_ridge import KernelRidge

from tdaxai.compiled import Floats
from tdaxai.models.affine import AffineMap
from tdaxai.models.arrays import dense, for_both_classes
from tdaxai.models.libraries.scikit_learn.smooth import has_pairwise_margins
from tdaxai.models.svm import pair_signs

_WITH_LINK = (
    linear_model.PoissonRegressor,
    linear_model.GammaRegressor,
    linear_model.TweedieRegressor,
)


def read_linear(model: Any, score: Callable[[Floats], ArrayLike]) -> AffineMap | None:
    """The map to the columns of `score`, which also gives its offset."""
    weights = _weights(model)
    if weights is None:
        return None
    offset = dense(score(np.zeros((1, len(weights))))).ravel()
    if len(getattr(model, "classes_", ())) == 2 and len(offset) == 1:
        return AffineMap(for_both_classes(weights), for_both_classes(offset))
    return AffineMap(weights, offset)


def _weights(model: Any) -> Floats | None:
    """The matrix of (inputs, outputs)."""
    if type(model) is KernelRidge and model.kernel == "linear":
        return dense(model.X_fit_.T @ model.dual_coef_).reshape(model.n_features_in_, -1)
    if not hasattr(model, "coef_"):
        return None
    if type(model) in _WITH_LINK and type(model._base_loss.link).__name__ != "IdentityLink":
        return None
    weights = np.atleast_2d(dense(model.coef_)).T
    if has_pairwise_margins(model):
        n_classes = len(model.classes_)
        return weights @ pair_signs(n_classes) / (n_classes - 1)
    return weights
