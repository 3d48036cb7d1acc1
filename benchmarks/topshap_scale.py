"""Time and memory of one explanation as the table grows, under a model that costs almost nothing.

    python benchmarks/topshap_scale.py

Memory is the peak beyond the explainer's own copy of the background.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd

import tdaxai as tx

SHAPES = [(50, 4), (5_000, 40), (500_000, 40), (5_000, 400), (50_000, 400), (5_000, 4_000)]


def measure(label, model, background, samples):
    explainer = tx.TopShapExplainer(model, background)
    tracemalloc.start()
    explainer.explain_many(samples[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    results = [explainer.explain(samples[at : at + 1]) for at in range(len(samples))]
    middle = time.process_time()
    explainer.explain_many(samples)
    one, many = (middle - start) / len(samples), (time.process_time() - middle) / len(samples)
    rows = np.mean([result.n_evaluations for result in results])
    print(
        f"{label:28} explain {one:7.4f} s  explain_many {many:7.4f} s a row  "
        f"{rows:9,.0f} model rows  {peak / 1e6:4.0f} MB",
        flush=True,
    )


def mixed_table(rng, n_rows):
    """200 columns of doubles, 50 of integers, 100 of text and 50 of categories."""
    words = rng.choice(list("abcdef"), (150, n_rows))
    columns = {f"x{i}": rng.normal(size=n_rows) for i in range(200)}
    columns |= {f"n{i}": rng.integers(0, 9, n_rows) for i in range(50)}
    columns |= {f"t{i}": words[i] for i in range(100)}
    return pd.DataFrame(columns | {f"c{i}": pd.Categorical(words[100 + i]) for i in range(50)})


def mixed_model(rows):
    choices = 3 * (rows["t0"] == "a") + (rows["c0"] == "b") * rows["x1"]
    return choices + rows["x0"] * rows["n0"] / 4 + np.tanh(rows["x2"] + rows["x3"] + rows["x4"])


def main():
    rng = np.random.default_rng(0)
    tx.TopShapExplainer(lambda rows: rows.sum(axis=1), np.eye(30)).explain(np.full(30, 2.0))
    for n_rows, width in SHAPES:
        weights = rng.normal(size=width) / np.sqrt(np.arange(1, width + 1)) / 3
        for kind, share in (("dense", 1.0), ("95% zeros", 0.05)):
            X = rng.normal(size=(n_rows + 3, width)) * (rng.random((n_rows + 3, width)) < share)
            label = f"{n_rows:,} × {width:,}, {kind}"
            measure(label, lambda rows, w=weights: np.tanh(rows @ w), X[3:], X[:3])
    frame = mixed_table(rng, 5_003)
    measure("5,000 × 400, with text", mixed_model, frame[3:], frame[:3])


if __name__ == "__main__":
    main()
