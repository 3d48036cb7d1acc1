"""The models and data that the TopShap explorer shows when it is given none."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import (
    RandomForestClassifier,
)
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tdaxai.topshap.explainer import TopShapExplainer


@cache
def tumours() -> tuple[dict[str, TopShapExplainer], pd.DataFrame, NDArray[np.str_]]:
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
