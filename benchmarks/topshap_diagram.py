"""Model rows for a diagram's top five points, with pruning and without.

    python benchmarks/topshap_diagram.py

The model is an RBF SVM on landscapes of orbits, handed over as a function so that nothing of its
structure is used. The run without pruning goes on until the intervals of the same five points
are as narrow, at the same confidence for all five together.
"""

import argparse

import numpy as np
import pandas as pd
from diagram_common import fit, held_out, orbits
from sklearn.svm import SVC

import tdaxai as tx

K = 5


def black_box(model, diagram):
    """The margin of the predicted class as a function of landscapes, in NumPy for speed."""
    scaler, machine = model[1], model[2]
    column = machine.classes_.tolist().index(model.predict([diagram])[0])
    weights = np.zeros(len(machine.support_vectors_))
    starts = np.append(0, machine.n_support_.cumsum())
    for other in set(range(len(machine.classes_))) - {column}:
        sign = 1 if column < other else -1
        for own, rival in ((column, other), (other, column)):
            span = slice(starts[own], starts[own + 1])
            weights[span] += sign * machine.dual_coef_[rival - (rival > own), span]
    vectors = machine.support_vectors_

    def margin(rows):
        rows = (rows - scaler.mean_) / scaler.scale_
        squares = (rows**2).sum(axis=1)[:, None] - 2 * rows @ vectors.T + (vectors**2).sum(axis=1)
        return np.exp(-machine._gamma * squares) @ weights / (len(starts) - 2)

    return margin


def compare(model, diagram, n_seeds):
    explainer = tx.DiagramExplainer(black_box(model, diagram), model[0])
    runs = [explainer.explain(diagram, k=K, random_state=seed) for seed in range(n_seeds)]
    # A long run on the SVM's own formula stands in for exact values.
    truth = tx.DiagramExplainer(model).explain(diagram, n_samples=16_384, random_state=n_seeds)
    points = truth.top[:K]
    reached = np.mean([(run.upper - run.values)[points].max() for run in runs])
    for full in explainer.estimates(diagram, tolerance=0, confidence=1 - 0.05 / K):
        if (full.upper - full.values)[points].max() <= reached:
            break
    rows = np.mean([run.n_evaluations for run in runs])
    inside = [(run.lower <= truth.values) & (truth.values <= run.upper) for run in runs]
    return {
        "points": len(diagram),
        "rows": rows,
        "rows, no pruning": full.n_evaluations,
        "share": rows / full.n_evaluations,
        "rows, same tolerance": explainer.explain(diagram, tolerance=0.05).n_evaluations,
        "top k inside": np.mean([set(points) <= set(run.top) for run in runs]),
        "all intervals hold": np.mean([a[r.top].all() for a, r in zip(inside, runs, strict=True)]),
        "returned": np.mean([len(run.top) for run in runs]),
        "long run's error": (truth.upper - truth.values).max() / abs(truth.values).max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    diagrams, labels = orbits(40)
    model = fit(SVC(C=10), diagrams, labels)
    table = pd.DataFrame(compare(model, d, args.seeds) for d in held_out(diagrams, labels))
    print(table.round(3).to_string())
    print(f"Share of all rows: {table['rows'].sum() / table['rows, no pruning'].sum():.3f}")


if __name__ == "__main__":
    main()
