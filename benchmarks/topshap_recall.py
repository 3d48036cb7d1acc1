"""Top-5 recall at 400 features and 100 background rows, against shapiq's LeverageSHAP.

    python benchmarks/topshap_recall.py forest --instances 20

LeverageSHAP's budget rises until its recall reaches 0.95. Needs Python 3.12, shap and shapiq.
"""

import argparse

import numpy as np
import shap
import shapiq
from topshap_common import MODELS, Meter, cached, fit, largest, split, wide_problem

import tdaxai as tx

BUDGETS = (800, 900, 1000, 1200, 1500, 2000, 3000, 4500, 7000)


def rbf_values(machine, sample, background):
    """Exact values of an RBF machine, whose kernel is a product with a factor per feature.

    With each feature present at chance t, a value is the integral over t of the mean change that
    its feature makes. The integrand is so nearly a low polynomial that six nodes are enough.
    """
    vectors, gamma = machine.support_vectors_, machine._gamma
    nodes, weights = np.polynomial.legendre.leggauss(6)
    present, values = np.exp(-gamma * (sample - vectors) ** 2), np.zeros(len(sample))
    for row in background:
        absent = np.exp(-gamma * (row - vectors) ** 2)
        for chance, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            factors = absent + chance * (present - absent)
            terms = weight * machine.dual_coef_[0] * factors.prod(axis=1)
            values += terms @ ((present - absent) / factors)
    return values / len(background)


@cached
def true_values(name, model, samples, background):
    if name == "forest":
        return shap.TreeExplainer(model, background).shap_values(samples, check_additivity=False)
    if name == "svr":
        return np.array([rbf_values(model, sample, background) for sample in samples])
    options = {"k": 10, "n_samples": 8000, "warm_up": 300, "random_state": 1}
    long_runs = tx.TopShapExplainer(model, background, **options).explain_many(samples)
    error = max((r.upper - r.values)[r.top].max() / abs(r.values[r.top[0]]) for r in long_runs)
    print(f"No exact values: long runs stand in, within {error:.2%} of the largest credit.")
    return long_runs.values


def report(label, estimates, truth, meter):
    recall = np.mean([len(a & largest(b)) / 5 for a, b in zip(estimates, truth, strict=True)])
    rows, seconds = meter.rows / len(truth), meter.seconds / len(truth)
    print(f"{label:32} recall {recall:.3f}  rows {rows:9,.0f}  seconds {seconds:.3f}", flush=True)
    return recall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--instances", type=int, default=20)
    parser.add_argument("--informative", type=int, default=400)
    parser.add_argument("--tolerances", type=float, nargs="+", default=[0.05, 0.1, 0.2])
    parser.add_argument("--budgets", type=int, nargs="*", default=BUDGETS)
    args = parser.parse_args()
    train, test, y = split(*wide_problem(args.informative))
    model, background, samples = fit(args.model, train, y), train[:100], test[: args.instances]
    truth = true_values(args.model, model, samples, background)
    tx.TopShapExplainer(lambda rows: rows.sum(axis=1), background).explain(test[0], n_samples=99)
    for tolerance in args.tolerances:
        meter = Meter(model)
        with meter as predict:
            explainer = tx.TopShapExplainer(predict, background, tolerance=tolerance)
            found = [set(explainer.explain(sample).top[:5]) for sample in samples]
        report(f"TopShap, tolerance {tolerance}", found, truth, meter)
    for budget in args.budgets:
        meter, found = Meter(model), []
        with meter as predict:
            game = shapiq.MarginalImputer(predict, background, sample_size=None)
            for seed, sample in enumerate(samples):
                peer = shapiq.LeverageSHAP(len(sample), random_state=seed)
                values = peer.approximate(budget, game.fit(sample)).get_n_order_values(1)
                found.append(largest(values))
        if report(f"LeverageSHAP, budget {budget}", found, truth, meter) >= 0.95:
            break


if __name__ == "__main__":
    main()
