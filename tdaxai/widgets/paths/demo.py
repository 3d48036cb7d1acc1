"""The models and data that the path explorer shows when it is given none."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tdaxai.datasets import centre_line, make_ridge
from tdaxai.paths.explainer import PathExplainer

TABLES = ("ridge", "moons", "iris")
TABLE_MODELS = {
    "extra trees": ExtraTreesClassifier(min_samples_leaf=3, random_state=0),
    "boosting": GradientBoostingClassifier(random_state=0),
    "MLP": make_pipeline(
        StandardScaler(),
        MLPClassifier(16, "tanh", solver="lbfgs", alpha=0.3, max_iter=2000, random_state=0),
    ),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
}


def ridge() -> tuple[dict[str, PathExplainer], pd.DataFrame, None]:
    """Four classifiers on the path paper's data."""
    explainers = {name: fit_table(name, TABLES[0], 0)[0] for name in TABLE_MODELS}
    return explainers, fit_table("extra trees", TABLES[0], 0)[1], None


@lru_cache(32)
def fit_table(name: str, dataset: str, n_uniform: int) -> tuple[PathExplainer, Any]:
    """An explainer against a data set, whose model also saw uniform points; and 20 samples."""
    X, y, samples = _table(dataset, n_uniform)
    model = clone(TABLE_MODELS[name]).fit(X, y)
    background = X[: len(X) - n_uniform]
    # The first reference is the explorer's, so make it a typical one of the other class.
    others = background[y[: len(background)] == 0]
    order = ((background - others.quantile(0.3)) / X.std()).pow(2).sum(axis=1).argsort()
    explainer = PathExplainer(model, background.iloc[order], data=X, output="probability")
    return explainer, samples


def _table(dataset: str, n_uniform: int) -> tuple[pd.DataFrame, Any, pd.DataFrame]:
    names = ["x₁", "x₂"]
    if dataset == "ridge":
        X, y = make_ridge(n_uniform=n_uniform, random_state=0)
        line = np.roll(centre_line()[::-1], -3, axis=0)
        return pd.DataFrame(X, columns=names), y, pd.DataFrame(line, columns=names)
    if dataset == "moons":
        X, y = make_moons(400, noise=0.15, random_state=0)
    else:
        iris = load_iris()
        X = iris.data[50:, ::-1]
        y = iris.target[50:] - 1
        names = iris.feature_names[::-1]
    # These have no true border, so a uniform point takes the class of its nearest neighbour.
    uniform = np.random.default_rng(0).uniform(X.min(0), X.max(0), (n_uniform, X.shape[1]))
    labels = np.append(y, y[KDTree(X).query(uniform)[1]])
    table = pd.DataFrame(np.vstack([X, uniform]), columns=names)
    return table, labels, table[labels == 1][:20]
