"""GIG against treeig, and interventional Shapley against shap, shapiq and woodelf-explainer.

Run it on Python 3.12 with those four installed, on one thread:

    OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 python benchmarks/paths_peers.py [case ...] [tool ...]

Set-up is the constructor plus whatever a first one-row call takes beyond a second one. A peer that
works row by row gets at most 50 rows, and its time is scaled up to all of them.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from xgboost import XGBRegressor

import tdaxai as tx

ROW_BY_ROW = ("treeig", "shap", "shapiq")
MOST_ROWS = 50
SECONDS_OF_REPEATS = 2.0


def ridge():
    # A regressor on the labels, since treeig explains no probabilities.
    X, y = tx.datasets.make_ridge(random_state=0)
    model = ExtraTreesRegressor(min_samples_leaf=3, random_state=0).fit(X, y)
    return model, tx.datasets.centre_line(20), X


def friedman(model, n_features, n_rows, n_references):
    X, y = make_friedman1(6000, n_features, noise=1.0, random_state=0)
    return model.fit(X[:5000], y[:5000]), X[5000:][:n_rows], X[:n_references]


def forest():
    return friedman(RandomForestRegressor(max_features=1 / 3, random_state=0), 25, 20, 100)


def boosted(n_rows, n_references):
    model = XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.1, n_jobs=1)
    return friedman(model, 50, n_rows, n_references)


CASES = {
    "extra-20x600": ridge,
    "forest-20x100": forest,
    "xgboost-1x100": lambda: boosted(1, 100),
    "xgboost-100x100": lambda: boosted(100, 100),
    "xgboost-1000x1000": lambda: boosted(1000, 1000),
}


def ours(path):
    def make(model, background):
        explainer = tx.PathExplainer(model, background, path=path)
        return lambda rows: explainer.explain_many(rows).values

    return make


def with_treeig(model, background):
    from treeig import TreeIG

    return TreeIG(model, baseline=background).attribute


def with_shap(model, background):
    import shap

    whole = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.TreeExplainer(model, whole, feature_perturbation="interventional")
    return lambda rows: explainer.shap_values(rows, check_additivity=False)


def with_shapiq(model, background):
    # Its own engine; for large inputs its TreeExplainer hands over to woodelf.
    from shapiq.tree.interventional import InterventionalTreeSHAPIQ

    engine = InterventionalTreeSHAPIQ(model, background, max_order=1, index="SV")
    return lambda rows: np.array([engine.explain_function(r).get_n_order_values(1) for r in rows])


def with_woodelf(model, background):
    from woodelf.explainer import WoodelfExplainer

    def named(rows):
        return pd.DataFrame(rows).add_prefix("f")

    explainer = WoodelfExplainer(model, named(background))
    return lambda rows: explainer.shap_values(named(rows), verbose=False)


CONTESTS = {
    "straight": {"treeig": with_treeig},
    "interventional": {"shap": with_shap, "shapiq": with_shapiq, "woodelf": with_woodelf},
}


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def measure(name, make, model, rows, background):
    """The values, the set-up time and the best time of a call, without compilation."""
    if name != "woodelf":
        make(model, background)(rows[:1])
    some = rows[:MOST_ROWS] if name in ROW_BY_ROW else rows
    explain, building = timed(make, model, background)
    if name != "woodelf":  # which prepares nothing ahead
        building += max(timed(explain, rows[:1])[1] - timed(explain, rows[:1])[1], 0)
    values, first = timed(explain, some)
    times = [first]
    while sum(times) < SECONDS_OF_REPEATS:
        times.append(timed(explain, some)[1])
    return np.asarray(values), building, min(times) * len(rows) / len(some)


def main(words):
    warnings.simplefilter("ignore")
    tools = [word for word in words if word not in CASES]
    for case in [word for word in words if word in CASES] or CASES:
        problem = CASES[case]()
        for path, peers in CONTESTS.items():
            own = None
            for name, make in {path: ours(path), **peers}.items():
                if tools and name not in tools:
                    continue
                values, set_up, seconds = measure(name, make, *problem)
                line = f"{case:18} {name:15} set-up {set_up:7.3f} s, call {seconds:9.4f} s"
                if name == path:
                    own = values, seconds
                elif own:
                    gap = np.abs(values - own[0][: len(values)]).max() / np.abs(values).max()
                    line += f", {seconds / own[1]:6.1f} times ours, differs by {gap:.0e}"
                print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
