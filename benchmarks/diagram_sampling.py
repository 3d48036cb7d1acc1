"""What it costs to reach the error of 3,000 permutations of Algorithm 3 in NumPy.

Usage: python benchmarks/diagram_sampling.py orbits|textures [svm] [mlp] [forest]

The baseline's error is known from the variance of its independent permutations. Ours is the
spread over seeds, whose mean is checked against a long plain run.
"""

import sys
import time

import numpy as np
from diagram_common import DATA, MODELS, baseline_seconds, fit, held_out, scores_of

import tdaxai as tx


def cost_to_reach(explainer, diagram, plain, goal, target, n_seeds):
    """Permutations, model rows and CPU seconds at the first block whose error is under `goal`."""
    options = {"method": "sampling", "n_samples": 2**16, "target": target}
    streams = [explainer.stream(diagram, random_state=s, **options) for s in range(n_seeds)]
    seconds = 0.0
    while True:
        start = time.process_time()
        results = [next(stream) for stream in streams]
        seconds += (time.process_time() - start) / n_seeds
        values = np.array([result.values for result in results])
        if np.sqrt(values.var(axis=0, ddof=1).mean()) <= goal:
            assert rms(values.mean(axis=0) - plain.values) < 3 * rms(plain.upper - plain.values)
            return results[0].n_samples, results[0].n_evaluations, seconds


def rms(values):
    return np.sqrt(np.mean(values**2))


def compare(name, model, diagram):
    explainer = tx.DiagramExplainer(model)
    plain = explainer.explain(diagram, method="plain", n_samples=300 if name == "forest" else 3000)
    goal = rms(plain.upper - plain.values) / 1.96 * np.sqrt(plain.n_samples / 3000)
    slow = baseline_seconds(model, diagram)
    line = f"  {len(diagram)} points, baseline {slow:.0f} s:"
    if name != "forest":
        n_samples, _, fast = cost_to_reach(explainer, diagram, plain, goal, plain.target, 16)
        line += f" {n_samples} permutations in {fast * 1e3:.0f} ms, {slow / fast:.0f} ×;"
    box, column = (
        tx.DiagramExplainer(scores_of(model), model[0]),
        list(model.classes_).index(plain.target),
    )
    rows = cost_to_reach(box, diagram, plain, goal, column, 4)[1]
    print(f"{line} as a black box, {rows / (3000 * len(diagram)):.1%} of the rows", flush=True)


if __name__ == "__main__":
    diagrams, labels = DATA[sys.argv[1]]()
    for name in sys.argv[2:] or ("svm", "mlp", "forest"):
        print(name)
        model = fit(MODELS[name], diagrams, labels)
        for diagram in held_out(diagrams, labels):
            compare(name, model, diagram)
