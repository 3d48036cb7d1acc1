"""Pickle transformers and results, and record what the release that pickled them made of them.

The files beside this script come from commit 46583ba on Python 3.11, and stand for the files that
users have saved. So never make them again with later code. With that commit checked out in OLD:

    PYTHONPATH=OLD python tests/stored/make.py
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import tdaxai as tx

FOLDER = Path(__file__).parent
SHAP_FIELDS = ("values", "base_values", "data", "feature_names")
FIELDS = (
    *("values", "lower", "upper", "base_value", "prediction", "method", "output", "target"),
    *("is_class", "exact", "converged", "notes", "n_samples", "n_evaluations", "finalists"),
    *("pruned_at", "threshold", "columns", "data", "points", "dims", "sources"),
    *("names", "top", "rough", "subject"),
)


def make_samples():
    """Three small samples of each kind that a transformer takes."""
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    clouds = (circle + rng.normal(scale=0.12, size=(3, 12, 2))).round(3)
    births = rng.random((3, 8))
    deaths = births + 0.1 + rng.random((3, 8))
    diagrams = np.stack([births, deaths, np.broadcast_to([0, 1] * 4, (3, 8))], axis=-1)
    return {
        "clouds": clouds,
        "distances": np.array([cdist(cloud, cloud) for cloud in clouds]).round(3),
        "images": rng.random((3, 6, 6)).round(2),
        "diagrams": diagrams.round(3),
        "bars": diagrams[..., :2].round(3),
    }


def make_transformers():
    """Unfitted transformers by name, each with the kind of sample that it takes."""
    summaries = make_union(tx.Landscape(2, 4), tx.EulerCurve(5), tx.TotalPersistence())
    return {
        "alpha": (tx.Persistence("alpha", min_persistence="auto"), "clouds"),
        "rips": (tx.Persistence("rips", [0, 1], keep_infinite=True, max_edge=1.2), "clouds"),
        "rips_precomputed": (tx.Persistence("rips", metric="precomputed"), "distances"),
        "cubical": (tx.Persistence("cubical", [0, 1], min_persistence=0.05), "images"),
        "landscape": (tx.Landscape(2, 5), "bars"),
        "landscape_given_grid": (tx.Landscape(2, [0.5, 1.0], dims=1), "diagrams"),
        "landscape_two_degrees": (tx.Landscape(2, 4, spacing="uniform"), "diagrams"),
        "euler_curve": (tx.EulerCurve(6), "diagrams"),
        "total_persistence": (tx.TotalPersistence([1, 2]), "bars"),
        "pipeline": (make_pipeline(tx.Persistence("alpha"), tx.Landscape(2, 5)), "clouds"),
        "pipeline_with_union": (
            make_pipeline(tx.Persistence("cubical", [0, 1]), summaries),
            "images",
        ),
    }


def make_results(samples):
    """Results of every kind, by name."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 16)).round(2)
    frame = pd.DataFrame(
        {
            "town": ["Ayr", "<b>Bath</b>", "Ayr", "Cork"],
            "$5 to $9": [1.5, np.nan, 0.5, 2.0],
            "rooms": [1, 4, 2, 3],
            "garden": [True, False, False, True],
        }
    )

    def price(houses):
        return houses["rooms"] * (1 + (houses["town"] == "Ayr")) + houses["garden"]

    def smooth(matrix):
        return np.tanh(matrix @ 0.7 ** np.arange(matrix.shape[1]))

    def two_outputs(matrix):
        return np.column_stack([matrix.sum(axis=1), matrix[:, 0] * matrix[:, 1]])

    diagrams = list(samples["diagrams"])
    crowd = np.sort(rng.random((24, 2))).round(3)
    endless = [(0.1, np.inf), (0.2, 0.9), (0.2, 0.9)]
    by_degree = tx.DiagramExplainer(smooth, tx.Landscape(2, 4).fit(diagrams))
    one_degree = tx.DiagramExplainer(smooth, tx.Landscape(3, 8).fit([crowd]))
    houses = tx.TopShapExplainer(price, frame, k=None)
    top = tx.TopShapExplainer(smooth, rows, k=2)
    narrow = tx.TopShapExplainer(two_outputs, rows[:, :3], k=None, target=1)
    classifier = tx.TopShapExplainer(_classifier(rows[:, :3]), rows[:, :3], k=2)
    sampling = {"method": "sampling", "n_samples": 32}
    return {
        "array": narrow.explain(rows[0, :3]),
        "frame_with_text": houses.explain(frame[1:2]),
        "path": tx.PathExplainer(smooth, rows[:4, :3]).explain(rows[9, :3]),
        "table_sampled": top.explain(rows[0], k=None, **sampling),
        "table_top_k": top.explain(rows[0]),
        "diagram_two_degrees": by_degree.explain(diagrams[0]),
        "diagram_endless_bar": one_degree.explain(endless),
        "diagram_sampled": one_degree.explain(crowd, **sampling),
        "diagram_top_k": one_degree.explain(crowd, k=2, method="sampling"),
        "diagram_averaged": by_degree.explain_average(diagrams[:2], **sampling),
        "diagram_empty": one_degree.explain(np.empty((0, 2))),
        "many_arrays": narrow.explain_many(rows[:3, :3]),
        "many_frames_with_text": houses.explain_many(frame),
        "many_top_k": top.explain_many(rows[:3]),
        "many_classes": classifier.explain_many(rows[:6, :3]),
        "many_diagrams": by_degree.explain_many([*diagrams[:2], np.empty((0, 3))], **sampling),
        "many_empty": narrow.explain_many(rows[:0, :3]),
    }


def _classifier(rows):
    return LogisticRegression().fit(rows, np.array(["ash", "birch", "cedar"])[rows.argmax(axis=1)])


def record_result(result):
    """What a user can read from one explanation."""
    exported = result.to_shap()
    return {
        "fields": {name: getattr(result, name) for name in FIELDS},
        "sentence": result.describe(),
        "frame": result.to_frame().to_dict("split"),
        "shap": {name: getattr(exported, name) for name in SHAP_FIELDS},
    }


def record_batch(results):
    """What a user can read from several explanations."""
    is_table = len(results) > 0 and results[0].data is not None
    return {
        "items": [record_result(result) for result in results],
        "values": results.values,
        "frame": results.to_frame().to_dict("split"),
        "top_share": results.top_share(1).to_dict("split") if is_table else None,
    }


def to_json(value):
    """Arrays and tuples as lists, and NumPy's numbers as Python's."""
    return json.dumps(value, default=lambda array: array.tolist())


def store(name, value):
    (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


def main():
    samples = make_samples()
    fitted = {}
    expected = {"samples": samples, "transformers": {}, "results": {}, "batches": {}}
    for name, (transformer, kind) in make_transformers().items():
        fitted[name] = transformer.fit(list(samples[kind][:2]))
        expected["transformers"][name] = {
            "takes": kind,
            "gives": transformer.transform(list(samples[kind])),
            "repr": repr(transformer),
        }
    store("transformers", fitted)

    results = make_results(samples)
    store("results_fresh", results)
    for name, result in results.items():
        if isinstance(result, tx.Explanations):
            expected["batches"][name] = record_batch(result)
        else:
            expected["results"][name] = record_result(result)
    # Reading a result has filled its cached properties, which a pickle then holds too.
    store("results_used", results)
    (FOLDER / "expected.json").write_text(to_json(expected) + "\n")


if __name__ == "__main__":
    main()
