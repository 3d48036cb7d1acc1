"""Model rows for a diagram's top five points, with pruning and without.

    python benchmarks/topshap_diagram.py

The model is an RBF SVM on landscapes of orbits, handed over as a function so that nothing of its
structure is used. The run without pruning goes on until the intervals of the same five points
are as narrow, at the same confidence for all five together.
"""

import argparse

import numpy as np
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
        return np.exp(-machine._gamma * squares) @ weights

    return margin


def widest(result, points):
    return (result.upper - result.values)[points].max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orbits-per-class", type=int, default=40)
    args = parser.parse_args()
    diagrams, labels = orbits(args.orbits_per_class)
    model, ratios = fit(SVC(C=10), diagrams, labels), []
    for diagram in held_out(diagrams, labels):
        explainer = tx.DiagramExplainer(black_box(model, diagram), model[0])
        pruned = explainer.explain(diagram, k=K)
        points = pruned.top[:K]
        for full in explainer.estimates(diagram, tolerance=0, confidence=1 - 0.05 / K):
            if widest(full, points) <= widest(pruned, points):
                break
        ratios.append(pruned.n_evaluations / full.n_evaluations)
        print(
            f"{len(diagram)} points: {pruned.n_evaluations:,} rows ({pruned.n_samples} samples, "
            f"{len(pruned.top)} finalists) against {full.n_evaluations:,} ({full.n_samples}); "
            f"share {ratios[-1]:.3f}",
            flush=True,
        )
    print(f"Median share: {np.median(ratios):.3f}")


if __name__ == "__main__":
    main()
