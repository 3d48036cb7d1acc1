"""The paper's four models and its wide data set, and a meter for what an explainer spends."""

import os
import time
import warnings

import numpy as np
from joblib import Memory
from sklearn.datasets import make_regression
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVR

MODELS = ("forest", "mlp", "svr", "stack")

# Set BENCHMARK_CACHE to a folder to keep fitted models and the peers' slow runs between calls.
cached = Memory(os.environ.get("BENCHMARK_CACHE"), verbose=0).cache


def wide_problem(n_informative=400):
    """400 independent normal features, and a random linear combination of them."""
    return make_regression(1430, 400, n_informative=n_informative, random_state=0)


def split(X, y):
    """Standardised training rows, test rows and training targets, split 70 to 30."""
    return train_test_split(scale(X), scale(y), test_size=0.3, random_state=0)[:3]


@cached
def fit(name, X, y):
    """One of `MODELS`, fitted."""
    members = {
        "forest": RandomForestRegressor(max_features=1 / 3, random_state=0),
        "mlp": MLPRegressor(max_iter=300, random_state=0),
        "svr": SVR(),
    }
    top = GradientBoostingRegressor(random_state=0)
    stack = StackingRegressor(list(members.items()), top, cv=3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return members.get(name, stack).fit(X, y)


class Meter:
    """A model as a black box. Counts its rows, and the CPU seconds spent inside a `with` block."""

    def __init__(self, model):
        self._model, self.rows, self.seconds = model, 0, 0.0

    def predict(self, rows):
        self.rows += len(rows)
        return self._model.predict(rows)

    def __enter__(self):
        self.seconds -= time.process_time()
        return self.predict

    def __exit__(self, *error):
        self.seconds += time.process_time()


def largest(values, k=5):
    """The k features of largest absolute value."""
    return set(np.argsort(-np.abs(values))[:k])
