"""The models and data that the explorers show when they are given none."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, make_moons
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tdaxai.datasets import centre_line, make_orbits, make_ridge
from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.paths.explainer import PathExplainer
from tdaxai.topology.landscape import Landscape
from tdaxai.topology.persistence import Persistence
from tdaxai.topshap.explainer import TopShapExplainer

Demo = tuple[dict[str, Any], Any, Any]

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


@cache
def orbits() -> Demo:
    """Three classifiers of orbits."""
    clouds, y = make_orbits(n_per_class=24, rates=(4.3, 4.1, 4.0, 3.5, 2.0), random_state=1)
    persistence = Persistence("alpha", min_persistence="auto")
    diagrams = persistence.fit_transform(clouds)
    classifiers = {
        "RBF SVM": SVC(C=10),
        "linear": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(50, random_state=0),
    }
    explainers = {}
    for name, classifier in classifiers.items():
        model = make_pipeline(Landscape(), StandardScaler(), classifier).fit(diagrams, y)
        explainers[name] = DiagramExplainer(make_pipeline(persistence, model))
    return explainers, clouds, y


@cache
def tumours() -> Demo:
    """Three classifiers on scikit-learn's breast cancer data (Wolberg, Street and Mangasarian)."""
    data = load_breast_cancer(as_frame=True)
    X = data.data
    y = data.target_names[data.target]
    models = {
        "RBF SVM": make_pipeline(StandardScaler(), SVC(C=10)),
        "forest": RandomForestClassifier(50, random_state=0),
        "MLP": make_pipeline(StandardScaler(), MLPClassifier(32, solver="lbfgs", random_state=0)),
    }
    return {name: TopShapExplainer(model.fit(X, y), X) for name, model in models.items()}, X, y


def ridge() -> Demo:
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
