"""XGBoost's boosters and their scikit-learn wrappers, read from the saved JSON."""

import itertools
import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.model import Model
from tdaxai.models.trees import links
from tdaxai.models.trees.ensemble import (
    SINGLE,
    Ensemble,
    Link,
    join_trees,
    last_double_up_to,
    recode_categoricals,
    spread_by_tree,
)

_LINKS: dict[str, Link | None] = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"]),
    **dict.fromkeys(["reg:absoluteerror", "reg:quantileerror"]),
    **dict.fromkeys(["rank:ndcg", "rank:map", "rank:pairwise"]),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], links.logistic),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], np.exp),
    **dict.fromkeys(["survival:cox", "survival:aft"], np.exp),
    "multi:softprob": links.softmax,
}


def read_xgboost(model: Model) -> Ensemble | None:
    """The trees that this object's `predict` uses: a wrapper stops at the best iteration."""
    is_wrapper = hasattr(model.estimator, "get_booster")
    booster = model.estimator.get_booster() if is_wrapper else model.estimator
    learner = json.loads(booster.save_raw("json"))["learner"]
    body = learner["gradient_booster"]
    objective = learner["objective"]["name"]
    if body["name"] == "gblinear" or (model.output != "margin" and objective not in _LINKS):
        return None
    forest = body.get("gbtree", body)["model"]
    best = learner["attributes"].get("best_iteration") if is_wrapper else None
    n_rounds = booster.num_boosted_rounds() if best is None else int(best) + 1
    trees = forest["trees"][: forest["iteration_indptr"][n_rounds]]
    if not trees:
        return None
    probe = np.zeros((1, booster.num_features()))
    own = booster.inplace_predict(
        probe, iteration_range=(0, n_rounds), predict_type="margin", validate_features=False
    ).ravel()
    sizes = [len(each["left_children"]) for each in trees]
    value = _leaf_values(trees, forest["tree_info"][: len(trees)], sizes, len(own))
    # Dropout weights lie beside the forest in XGBoost 3.2, and inside it in 3.4.
    kept = (body | forest).get("weight_drop", np.ones(len(trees)))
    value *= np.repeat(kept[: len(trees)], sizes)[:, None]
    margins = _join(trees, sizes, value)
    blank = model.estimator.missing if is_wrapper else None
    labels = _training_labels(forest, learner["feature_types"])
    margins = replace(
        margins,
        # The intercept is saved on a scale that depends on the objective, so ask the booster.
        offset=own - margins.sums(probe)[0],
        blanks={} if blank is None or np.isnan(blank) else dict.fromkeys(range(probe.size), blank),
        to_codes=partial(recode_categoricals, labels) if "c" in learner["feature_types"] else None,
    )
    return links.with_output(margins, model, _LINKS.get(objective))


def _gather(trees: list[Any], name: str, dtype: Any) -> Any:
    return np.fromiter(itertools.chain.from_iterable(each[name] for each in trees), dtype)


def _join(trees: list[Any], sizes: list[int], value: Floats) -> Ensemble:
    categories: dict[int, Ints] = {}
    for root, each in zip(itertools.accumulate(sizes, initial=0), trees, strict=False):
        spans = (each[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
        for node, start, size in zip(*spans, strict=True):
            categories[root + node] = np.array(each["categories"][start : start + size], np.int64)
    left, right = (_gather(trees, f"{side}_children", np.int64) for side in ("left", "right"))
    # XGBoost sends the listed categories right, and numbers left if strictly below the limit.
    swap = np.isin(np.arange(len(left)), list(categories)) & (left >= 0)
    limit = np.nextafter(_gather(trees, "split_conditions", np.float32), np.float32(-np.inf))
    return join_trees(
        sizes,
        feature=_gather(trees, "split_indices", np.int64),
        threshold=last_double_up_to(limit),
        left=np.where(swap, right, left),
        right=np.where(swap, left, right),
        missing_left=_gather(trees, "default_left", bool) ^ swap,
        value=value,
        categories=categories,
        absent_is_missing=True,
        epsilon=SINGLE,
        resolution=1e-5,
    )


def _leaf_values(trees: list[Any], columns: list[int], sizes: list[int], n_columns: int) -> Floats:
    if int(trees[0]["tree_param"]["size_leaf_vector"]) <= 1:
        values = _gather(trees, "split_conditions", np.float32)
        return spread_by_tree(values, columns, sizes, n_columns)
    tables = []
    for each in trees:
        # Since XGBoost 3.2, a leaf's right child is its row in a table of the leaves alone.
        vectors = np.array(each.get("leaf_weights", each["base_weights"]), np.float32)
        vectors = vectors.reshape(-1, n_columns)
        if "leaf_weights" in each:
            vectors = vectors[
                np.where(np.less(each["left_children"], 0), each["right_children"], 0)
            ]
        tables.append(vectors)
    return np.concatenate(tables, dtype=np.float64)


def _training_labels(forest: dict[str, Any], kinds: list[str]) -> list[Any]:
    """The labels of each categorical column, which XGBoost keeps since version 3.1."""
    labels = []
    for saved, kind in zip(forest.get("cats", {}).get("enc", []), kinds, strict=False):
        if kind == "c" and "offsets" in saved:
            text = bytes(octet % 256 for octet in saved["values"])
            spans = itertools.pairwise(saved["offsets"])
            labels.append(
                [text[start:stop].decode(errors="surrogateescape") for start, stop in spans]
            )
        elif kind == "c":
            labels.append(saved["values"])
    return labels
