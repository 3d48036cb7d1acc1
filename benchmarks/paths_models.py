"""CPU time of PathExplainer on many kinds of model and table, and at ten times the size.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/paths_models.py [part of a name ...]
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import ensemble as ens
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import tdaxai as tx


def numbers(n_features=20, n_classes=2, n_rows=2000):
    return make_classification(
        n_rows, n_features, n_informative=10, n_classes=n_classes, random_state=0
    )


def bits():
    X, y = numbers(30)
    return 1.0 * (X > 0), y


def text():
    X, y = numbers(100)
    frame = pd.DataFrame(X).add_prefix("c")
    words = {name: frame[name].round().clip(-2, 2).map("w{}".format) for name in frame.columns[:10]}
    return frame.assign(**words), y


def encoded(estimator):
    words = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(words, remainder=StandardScaler()), estimator)


def forest():
    return ens.RandomForestClassifier(random_state=0)


def booster():
    return XGBClassifier(n_jobs=1)


def hidden(method):
    """A plain function, since the model behind a bound method would be read."""
    return lambda rows: method(rows)


def network():
    return MLPClassifier((64, 64), max_iter=30, random_state=0)


def stack():
    return ens.StackingClassifier([("trees", booster()), ("network", network())], cv=2)


PROBABILITY, SHAPLEY = {"output": "probability"}, {"path": "interventional"}
# The table, the model, the number of references, and the explainer's keywords.
CASES = {
    "XGBoost": (numbers, booster, 100, {}),
    "XGBoost, 1,000 references": (numbers, booster, 1000, {}),
    "XGBoost, 10,000 references": (lambda: numbers(n_rows=10_100), booster, 10_000, {}),
    "XGBoost, 2,000 features": (lambda: numbers(2000, n_rows=500), booster, 100, {}),
    "XGBoost, probability": (numbers, booster, 100, PROBABILITY),
    "XGBoost, probability, 1,000 references": (numbers, booster, 1000, PROBABILITY),
    "XGBoost, probability of 5 classes": (lambda: numbers(20, 5), booster, 100, PROBABILITY),
    "XGBoost, 30 binary features": (bits, booster, 100, {}),
    "XGBoost, 30 binary features, probability": (bits, booster, 100, PROBABILITY),
    "XGBoost, serial": (numbers, booster, 100, {"path": "serial"}),
    "XGBoost, likely": (numbers, booster, 100, {"path": "likely"}),
    "XGBoost, likely through 20,000 rows": (
        lambda: numbers(n_rows=20_000),
        booster,
        100,
        {"path": "likely"},
    ),
    "XGBoost, Shapley": (numbers, booster, 100, SHAPLEY),
    "XGBoost, Shapley, 10,000 references": (
        lambda: numbers(n_rows=10_100),
        booster,
        10_000,
        SHAPLEY,
    ),
    "XGBoost, Shapley of the probability": (numbers, booster, 100, SHAPLEY | PROBABILITY),
    "LightGBM, Shapley, 1,000 references": (
        numbers,
        lambda: LGBMClassifier(n_jobs=1, verbose=-1),
        1000,
        SHAPLEY,
    ),
    "forest": (numbers, forest, 100, {}),
    "forest, Shapley": (numbers, forest, 100, SHAPLEY),
    "forest, Shapley, 1,000 references": (numbers, forest, 1000, SHAPLEY),
    "forest on quantiles": (
        numbers,
        lambda: make_pipeline(QuantileTransformer(), forest()),
        100,
        {},
    ),
    "forest, calibrated": (numbers, lambda: CalibratedClassifierCV(forest(), cv=2), 100, {}),
    "forest, 100 columns with text": (text, lambda: encoded(forest()), 100, {}),
    "logistic, 100 columns with text": (
        text,
        lambda: encoded(LogisticRegression()),
        100,
        PROBABILITY,
    ),
    "RBF SVM": (numbers, SVC, 100, {}),
    "RBF SVM, 10,000 references": (lambda: numbers(n_rows=10_100), SVC, 10_000, {}),
    "MLP": (numbers, network, 100, {}),
    "MLP, 1,000 references": (numbers, network, 1000, {}),
    "MLP of 3 × 512 units": (numbers, lambda: MLPClassifier((512,) * 3, max_iter=2), 100, {}),
    "MLP as a function": (numbers, network, 100, {"hidden": True}),
    "stack of XGBoost and MLP": (numbers, stack, 100, PROBABILITY),
}


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def measure(table, make_model, n_references, settings):
    (X, y), settings = table(), dict(settings)
    model = make_model().fit(X, y)
    model = hidden(model.predict_proba) if settings.pop("hidden", False) else model
    tx.PathExplainer(model, X[:20], **settings).explain(X[-1:])  # compiles
    explainer = tx.PathExplainer(model, X[:n_references], data=X, **settings)
    first, one = (seconds(lambda: explainer.explain(X[-1:])) for _ in range(2))
    stream = seconds(lambda: list(explainer.stream(X[-1:])))
    n_rows = int(np.clip(1 / one, 2, 100))
    many = seconds(lambda: explainer.explain_many(X[-n_rows:])) / n_rows
    tracemalloc.start()
    tx.PathExplainer(model, X[:n_references], data=X, **settings).explain(X[-1:])
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return *(f"{1000 * each:,.1f}" for each in (first, one, stream, many)), f"{peak:.0f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Case | First call, ms | `explain` | `stream` | `explain_many`, a row | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            print("|", " | ".join([name, *measure(*case)]), "|", flush=True)
