"""The models and data that the explorers show when they are given none."""

from functools import cache
from typing import Any

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tdaxai.datasets import make_orbits
from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.topology.landscape import Landscape
from tdaxai.topology.persistence import Persistence
from tdaxai.topshap.explainer import TopShapExplainer

Demo = tuple[dict[str, Any], Any, Any]


@cache
def orbits() -> Demo:
    """Three classifiers of orbits."""
    clouds, y = make_orbits(n_per_class=24, rates=(4.3, 4.1, 4.0, 3.5, 2.0), random_state=1)
    persistence = Persistence("alpha", min_persistence="auto")
    diagrams = persistence.fit_transform(clouds)
    classifiers = {
        "RBF SVM": SVC(C=10),
        "linear": LogisticRegression(C=0.1, max_iter=1000),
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
    X, y = data.data, data.target_names[data.target]
    models = {
        "RBF SVM": make_pipeline(StandardScaler(), SVC(C=10)),
        "forest": RandomForestClassifier(50, random_state=0),
        "MLP": make_pipeline(StandardScaler(), MLPClassifier(32, solver="lbfgs", random_state=0)),
    }
    return {name: TopShapExplainer(model.fit(X, y), X) for name, model in models.items()}, X, y
