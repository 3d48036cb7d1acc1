"""The TopShap paper's Table 2: time and agreement against shap's KernelExplainer.

    python benchmarks/topshap_kernel.py --wine winequality-red.csv --concrete Concrete_Data.csv

Both get the model as a black box and the training set as background (500 rows of it at 400
features). KernelExplainer's time hardly depends on the instance, so it explains only as many as
fit in `--seconds`, and at least one. Recall and matching are over those.
"""

import argparse

import numpy as np
import pandas as pd
import shap
from topshap_common import MODELS, Meter, cached, fit, largest, split, wide_problem

import tdaxai as tx


@cached
def kernel_shap(name, train, y, background, samples, seconds):
    """Values of the first few samples, and the seconds and rows that each took."""
    meter, values = Meter(fit(name, train, y)), []
    while len(values) < len(samples) and meter.seconds < seconds:
        with meter as predict:
            explainer = shap.KernelExplainer(predict, background)
            # The default would also spend time on a lasso, and report all but ten values as 0.
            values.append(explainer.shap_values(samples[len(values)], l1_reg=0, silent=True))
    return values, meter.seconds / len(values), meter.rows / len(values)


def overlaps(result):
    """How many other finalists' intervals a finalist's interval meets, on average."""
    size, half = np.abs(result.values[result.top]), (result.upper - result.values)[result.top]
    return ((np.abs(size[:, None] - size) <= half[:, None] + half).sum(axis=1) - 1).mean()


def compare(name, X, y, args):
    train, test, y = split(X, y)
    background, samples = train[:500] if X.shape[1] > 100 else train, test[: args.instances]
    references, seconds, rows = kernel_shap(name, train, y, background, samples, args.seconds)
    meter = Meter(fit(name, train, y))
    with meter as predict:
        results = [tx.TopShapExplainer(predict, background).explain(row) for row in samples]
    pairs = list(zip(results, references, strict=False))
    inside = [((r.lower - 1e-9 <= v) & (v <= r.upper + 1e-9))[r.top].mean() for r, v in pairs]
    return {
        "kernel s": seconds,
        "topshap s": meter.seconds / len(samples),
        "time ratio": seconds / meter.seconds * len(samples),
        "row ratio": rows / meter.rows * len(samples),
        "compared": len(pairs),
        "recall": 100 * np.mean([len(set(r.top) & largest(v)) / 5 for r, v in pairs]),
        "matching": 100 * np.mean(inside),
        "overlaps": np.mean([overlaps(result) for result in results]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wine")
    parser.add_argument("--concrete")
    parser.add_argument("--sets", nargs="+", default=["concrete", "wine", "synthetic"])
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--instances", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=12)
    args = parser.parse_args()
    tx.TopShapExplainer(lambda rows: rows.sum(axis=1), np.eye(30)).explain(np.full(30, 2.0))
    table = {}
    for data in args.sets:
        if data == "synthetic":
            X, y = wide_problem()
        else:
            columns = pd.read_csv(getattr(args, data), sep=";").to_numpy()
            X, y = columns[:, :-1], columns[:, -1]
        for name in args.models:
            table[data, name] = compare(name, X, y, args)
            print(data, name, f"{table[data, name]['time ratio']:.1f}", flush=True)
    frame = pd.DataFrame(table).T
    print(frame.round(2).to_string(), f"\nMedian time ratio: {frame['time ratio'].median():.1f}")


if __name__ == "__main__":
    main()
