"""The models and data that the diagram explorer shows when it is given none."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import (
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tdaxai.compiled import Floats
from tdaxai.datasets import make_orbits
from tdaxai.landscapeshap.explainer import DiagramExplainer
from tdaxai.topology.landscape import Landscape
from tdaxai.topology.persistence import Persistence


@cache
def orbits() -> tuple[dict[str, DiagramExplainer], Floats, NDArray[np.str_]]:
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
