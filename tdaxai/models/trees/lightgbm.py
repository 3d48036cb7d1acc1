"""LightGBM's boosters and their scikit-learn wrappers, read from the saved text."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.model import Model
from tdaxai.models.trees import links
from tdaxai.models.trees.ensemble import (
    Ensemble,
    Link,
    join_trees,
    recode_categoricals,
    set_bits,
    spread_by_tree,
)

Fields = dict[str, str]

_LINKS: dict[str, Link | None] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"]),
    **dict.fromkeys(["lambdarank", "rank_xendcg"]),
    **dict.fromkeys(["binary", "cross_entropy"], links.logistic),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], np.exp),
    "multiclass": links.softmax,
    "multiclassova": links.logistic,
}
# A split's decision type holds two flags, and then what it counts as missing.
_BY_CATEGORY = 1
_DEFAULT_LEFT = 2
_NOTHING = 0
_ZERO = 1


def read_lightgbm(model: Model) -> Ensemble | None:
    """The trees up to the best iteration, which both `predict` and the saved text stop at."""
    booster = getattr(model.estimator, "booster_", model.estimator)
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *trees = (_fields(part) for part in text.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    is_known = objective in _LINKS and "sqrt" not in options
    if not trees or any(each.get("is_linear") == "1" for each in trees):
        return None
    if model.output != "margin" and not is_known:
        return None
    n_columns = int(header["num_tree_per_iteration"])
    margins = _join(trees, n_columns)
    if "average_output" in header and model.output != "margin":
        margins = replace(margins, value=margins.value * (n_columns / len(trees)))
    if booster.pandas_categorical:
        to_codes = partial(recode_categoricals, booster.pandas_categorical)
        margins = replace(margins, to_codes=to_codes)
    link = _LINKS.get(objective)
    for slope in (float(each.partition(":")[2]) for each in options if "sigmoid:" in each):
        link = partial(links.logistic, slope=slope)
    return links.with_output(margins, model, link)


def _fields(text: str) -> Fields:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _join(trees: list[Fields], n_columns: int) -> Ensemble:
    """Lay out each tree as its splits, and then its leaves."""
    n_splits = np.array([int(each["num_leaves"]) - 1 for each in trees])
    sizes = 2 * n_splits + 1
    owners = np.repeat(np.arange(len(trees)), sizes)
    roots = np.cumsum(sizes) - sizes
    is_split = np.arange(len(owners)) - roots[owners] < n_splits[owners]

    def gather(name: str, places: Any = is_split) -> Floats:
        numbers = np.zeros(len(owners))
        numbers[places] = np.array(" ".join(each[name] for each in trees).split(), dtype=float)
        return numbers

    def children(name: str) -> Ints:
        child = gather(name).astype(np.int64)
        return np.where(is_split, np.where(child < 0, n_splits[owners] + ~child, child), -1)

    feature, kind = (gather(name).astype(np.int64) for name in ("split_feature", "decision_type"))
    threshold = gather("threshold")
    by_category = kind & _BY_CATEGORY > 0
    missing = kind >> 2
    # Where nothing counts as missing, NaN is read as zero.
    missing_left = np.where(missing == _NOTHING, threshold >= 0, kind & _DEFAULT_LEFT > 0)
    columns = np.arange(len(trees)) % n_columns
    return join_trees(
        sizes,
        feature=feature,
        threshold=threshold,
        left=children("left_child"),
        right=children("right_child"),
        missing_left=missing_left & ~by_category,
        value=spread_by_tree(gather("leaf_value", ~is_split), columns, sizes, n_columns),
        categories={
            int(node): _categories(trees[owners[node]], int(threshold[node]))
            for node in np.flatnonzero(by_category)
        },
        blanks=dict.fromkeys(np.unique(feature[(missing == _ZERO) & ~by_category]).tolist(), 0.0),
    )


def _categories(tree: Fields, index: int) -> Ints:
    start, stop = map(int, tree["cat_boundaries"].split()[index : index + 2])
    return set_bits([int(word) for word in tree["cat_threshold"].split()[start:stop]])
