"""The real error of integrated credits, and how often the intervals of an early stop cover.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/paths_accuracy.py
"""

import warnings

import numpy as np
from paths_models import booster, hidden, network, numbers, stack
from sklearn.svm import SVC

import tdaxai as tx


def integration(X, y):
    """Single paths at the default accuracy, against the model's formula at an accuracy of 1e-9."""
    print("| Model | Median error | Largest error | Model rows a path |\n|---|--:|--:|--:|")
    models = {"RBF SVM": SVC(), "MLP": network(), "stack of XGBoost and MLP": stack()}
    for name, model in models.items():
        model.fit(X, y)
        scorer = model.decision_function if name == "RBF SVM" else model.predict_proba
        output = "margin" if name == "RBF SVM" else "probability"
        explainers = {name: tx.PathExplainer(model, X[0], output=output)}
        truth = explainers[name].explain_many(X[1:41], accuracy=1e-9).values
        if "stack" not in name:
            explainers[f"{name} as a function"] = tx.PathExplainer(hidden(scorer), X[0])
        for label, explainer in explainers.items():
            results = explainer.explain_many(X[1:41])
            errors = np.abs(results.values - truth).sum(axis=1) / np.abs(truth).sum(axis=1)
            rows = np.mean([each.n_evaluations for each in results])
            print(f"| {label} | {np.median(errors):.0e} | {errors.max():.0e} | {rows:,.0f} |")


def coverage(X, y):
    """Nominal 95% intervals for 10 rows and 20 seeds, against all 5,000 references."""
    print("\n| Weights | Tolerance | Covered | References used |\n|---|--:|--:|--:|")
    model, uneven = booster().fit(X, y), np.random.default_rng(0).pareto(1.5, 5000)
    for name, weights in (("equal", None), ("heavy-tailed", uneven)):
        explainer = tx.PathExplainer(model, X[:5000], weights=weights)
        truth = explainer.explain_many(X[-10:]).values
        for tolerance in (0.2, 0.05):
            covered, used = [], []
            for seed in range(20):
                results = explainer.explain_many(X[-10:], tolerance=tolerance, random_state=seed)
                covered += [
                    (r.lower <= t) & (t <= r.upper) for r, t in zip(results, truth, strict=True)
                ]
                used += [each.n_samples or 5000 for each in results]
            print(f"| {name} | {tolerance} | {np.mean(covered):.1%} | {np.median(used):,.0f} |")


def corners(X, y):
    """A booster's probability where 13 or more binary features switch, against enumeration."""
    X = 1.0 * (X[:, :16] > 0)
    model, covered = booster().fit(X, y), []
    for row in X[:5]:
        explainer = tx.PathExplainer(
            model, X[np.argsort((row == X).sum(axis=1))[:3]], data=X, output="probability"
        )
        truth = explainer.explain(row, method="exact").values
        results = [explainer.explain(row, random_state=seed) for seed in range(20)]
        covered += [
            (r.lower <= truth + 1e-7) & (truth <= r.upper + 1e-7) for r in results if not r.exact
        ]
    print(f"\nSampled corners: {np.mean(covered):.1%} covered in {len(covered)} runs")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    integration(*numbers())
    coverage(*numbers(n_rows=5010))
    corners(*numbers())
