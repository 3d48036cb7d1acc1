"""How often the 95% intervals hold the true credit, over many seeds.

Usage: python benchmarks/diagram_coverage.py orbits|textures [linear] [forest] [svm] [mlp]

The truth is exact for the linear model and the forest. For the others it is a run of 65,536
permutations, whose own error counts against the intervals.
"""

import sys
import warnings

import numpy as np
from diagram_common import DATA, MODELS, fit, held_out

import tdaxai as tx

RUNS = {
    "64 permutations": {"method": "sampling", "n_samples": 64},
    "512 permutations": {"method": "sampling", "n_samples": 512},
    "automatic stop": {"method": "sampling"},
    "plain, 100": {"method": "plain", "n_samples": 100},
}


def study(explainer, diagrams, n_seeds):
    truths = [explainer.explain(d, n_samples=2**16, random_state=10**6) for d in diagrams]
    for name, options in RUNS.items():
        groups, n_samples = {"all": [], "smallest tenth": [], "top five": []}, []
        for diagram, truth in zip(diagrams, truths, strict=True):
            by_length = np.argsort(diagram[:, 1] - diagram[:, 0])
            for seed in range(n_seeds):
                result = explainer.explain(diagram, random_state=seed, **options)
                slack = 1e-12 * np.abs(truth.values).max()
                holds = (result.lower - slack <= truth.values) & (
                    truth.values <= result.upper + slack
                )
                # Points that the model cannot see would flatter the figures.
                seen = by_length[(result.lower < result.upper)[by_length] | ~holds[by_length]]
                groups["all"].extend(holds[seen])
                groups["smallest tenth"].extend(holds[seen[: len(seen) // 10]])
                groups["top five"].extend(holds[truth.top[:5]])
                n_samples.append(result.n_samples)
        shares = ", ".join(f"{group} {np.mean(hits):.1%}" for group, hits in groups.items())
        print(f"  {name} ({min(n_samples):,} to {max(n_samples):,}): {shares}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    diagrams, labels = DATA[sys.argv[1]]()
    for name in sys.argv[2:] or MODELS:
        print(name)
        explainer = tx.DiagramExplainer(fit(MODELS[name], diagrams, labels))
        study(explainer, held_out(diagrams, labels), {"linear": 40, "svm": 20}.get(name, 6))
