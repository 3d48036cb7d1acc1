"""Landscapes against gudhi, the closed form against NumPy, and exact trees against sampling."""

import tracemalloc

import numpy as np
from diagram_common import (
    DATA,
    algorithm_2,
    algorithm_2_by_layer,
    baseline_seconds,
    fit,
    held_out,
    timed,
)
from gudhi import representations
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import tdaxai as tx


def landscapes(diagrams):
    for spacing in ("adaptive", "uniform"):
        ours = tx.Landscape(spacing=spacing).fit(diagrams)
        theirs = representations.Landscape(15, 100).fit(diagrams)
        theirs.grid_ = ours.grid_
        fast, values = timed(ours.transform, diagrams, repeats=9)
        slow, expected = timed(theirs.transform, diagrams, repeats=9)
        np.testing.assert_allclose(values * np.sqrt(2), expected, atol=1e-12)
        print(f"  Landscape, {spacing}: {fast * 1e3:.1f} ms, {slow / fast:.1f} × gudhi")


def closed_form(diagrams, labels):
    model = fit(LinearSVC(random_state=0), diagrams, labels)
    weights = (model[-1].coef_ / model[1].scale_).reshape(-1, 15, 100)
    classes = model.classes_.searchsorted(model.predict(diagrams))
    jobs = [(d, model[0].grid_, weights[c]) for d, c in zip(diagrams, classes, strict=True)]
    explainer = tx.DiagramExplainer(model)
    fast, results = timed(explainer.explain_many, diagrams, repeats=7)
    single = timed(explainer.explain, diagrams[0], repeats=20)[0]
    print(f"  Closed form: {fast * 1e3:.0f} ms for {len(diagrams)}, {single * 1e3:.2f} ms for one")
    for peer in (algorithm_2_by_layer, algorithm_2):
        slow, expected = timed(lambda peer=peer: [peer(*job) for job in jobs], repeats=5)
        np.testing.assert_allclose(*map(np.concatenate, (results.values, expected)), atol=1e-10)
        print(f"    {slow / fast:.1f} × {peer.__name__}")
    return explainer


def growth(explainer, diagrams):
    points, rng, seconds = np.concatenate(diagrams), np.random.default_rng(0), []
    for size in (10_000, 100_000):
        diagram = rng.choice(points, size) + rng.normal(scale=1e-4, size=(size, 1))
        seconds.append(timed(explainer.explain, diagram, repeats=7)[0])
    tracemalloc.start()
    explainer.explain(diagram)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"  10,000 to 100,000 points: {seconds[0] * 1e3:.1f} to {seconds[1] * 1e3:.0f} ms, "
        f"{seconds[1] / seconds[0]:.1f} ×; {peak / 1e6:.0f} MB allocated at the peak"
    )


def trees(diagrams, labels):
    codes = np.unique(labels, return_inverse=True)[1]
    for estimator in [
        ensemble.RandomForestClassifier(random_state=0),
        ensemble.ExtraTreesClassifier(random_state=0),
        ensemble.GradientBoostingClassifier(max_features="sqrt", random_state=0),
        ensemble.HistGradientBoostingClassifier(random_state=0),
        XGBClassifier(n_jobs=1),
        LGBMClassifier(n_jobs=1, verbose=-1),
    ]:
        model = fit(estimator, diagrams, codes)
        explainer = tx.DiagramExplainer(model)
        seconds, ratios, n_exact = [], [], 0
        for diagram in held_out(diagrams, labels):
            fast, result = timed(explainer.explain, diagram, repeats=2)
            slow = baseline_seconds(model, diagram)
            seconds, ratios = [*seconds, fast], [*ratios, slow / fast]
            n_exact += result.method == "trees"
        print(
            f"  {type(estimator).__name__}: {n_exact} of {len(seconds)} exact, "
            f"{min(seconds) * 1e3:.0f} to {max(seconds) * 1e3:.0f} ms, "
            f"{min(ratios):.0f} to {max(ratios):.0f} × Algorithm 3"
        )


if __name__ == "__main__":
    for name, load in DATA.items():
        diagrams, labels = load()
        print(f"{name}: {len(diagrams)} diagrams of {np.mean(list(map(len, diagrams))):.0f} points")
        landscapes(diagrams)
        growth(closed_form(diagrams, labels), diagrams)
        trees(diagrams, labels)
