"""XGBoost's boosters and their scikit-learn wrappers, read from the saved JSON."""

import itertools
import json
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats, Ints
from tdaxai.models.libraries.boosters import IDENTITY, LOG_ODDS, LOGARITHM, SOFTMAX, BoosterAdapter
from tdaxai.models.libraries.known_settings import check_names, known_names, library_of
from tdaxai.models.trees.categories import recode_categoricals
from tdaxai.models.trees.ensemble import (
    SINGLE,
    Ensemble,
    join_trees,
    last_double_up_to,
    spread_by_tree,
)

Json = dict[str, Any]

_OBJECTIVES = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"], IDENTITY),
    **dict.fromkeys(["reg:absoluteerror", "reg:quantileerror", "reg:expectileerror"], IDENTITY),
    **dict.fromkeys(["rank:ndcg", "rank:map", "rank:pairwise"], IDENTITY),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], LOG_ODDS),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], LOGARITHM),
    **dict.fromkeys(["survival:cox", "survival:aft"], LOGARITHM),
    "multi:softprob": SOFTMAX,
}
_GIVES_PROBABILITIES = ("binary:logistic", "multi:softprob")
_GIVES_LABELS = ("binary:hinge", "multi:softmax")


class XGBoostAdapter(BoosterAdapter):
    """A `Booster`, or an estimator such as `XGBRegressor`."""

    resolution = 1e-5

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        is_wrapper = hasattr(model, "get_booster")
        if is_wrapper:
            check_is_fitted(model)
        self._booster = model.get_booster() if is_wrapper else model
        self.input_names = self._booster.feature_names
        self.n_inputs = self._booster.num_features()
        learner = json.loads(self._booster.save_config())["learner"]
        name = learner["objective"]["name"]
        self.objective = _OBJECTIVES.get(name)
        sizes = learner["learner_model_param"]
        classifies = name in _GIVES_PROBABILITIES + _GIVES_LABELS
        if is_wrapper:
            classifies = hasattr(model, "predict_proba")
        has_classes = classifies and sizes["num_target"] == "1"
        n_classes = max(int(sizes["num_class"]), 2) if has_classes else 0
        self.describe_outputs(is_wrapper, n_classes, has_classes and name in _GIVES_PROBABILITIES)

    @staticmethod
    def native_state(model: Any) -> Hashable:
        if not hasattr(model, "num_boosted_rounds"):
            return None
        return model.num_boosted_rounds(), model.attr("best_iteration")

    def margin(self, rows: Any) -> ArrayLike:
        if self._is_wrapper:
            return self.model.predict(rows, output_margin=True)
        return self._predict_natively(rows, output_margin=True)

    def predict(self, rows: Any) -> ArrayLike:
        return self.model.predict(rows) if self._is_wrapper else self._predict_natively(rows)

    def _predict_natively(self, rows: Any, output_margin: bool = False) -> Floats:
        """Through a DMatrix, which takes every container. The columns are matched already."""
        from xgboost import DMatrix

        matrix = DMatrix(rows, enable_categorical=True)
        return self.model.predict(matrix, output_margin=output_margin, validate_features=False)

    def margin_trees(self) -> Ensemble | None:
        """The trees that this object's `predict` uses: a wrapper stops at the best iteration."""
        if library_of(self.model) != "xgboost":
            return None
        booster = self._booster
        learner = json.loads(booster.save_raw("json"))["learner"]
        body = learner["gradient_booster"]
        if body["name"] == "gblinear":
            return None
        forest = body.get("gbtree", body)["model"]
        best = learner["attributes"].get("best_iteration") if self._is_wrapper else None
        n_rounds = booster.num_boosted_rounds() if best is None else int(best) + 1
        trees = forest["trees"][: forest["iteration_indptr"][n_rounds]]
        if not trees:
            return None
        self._check_names([learner, learner["learner_model_param"], body, forest, trees[0]])

        # The intercept is saved on a scale that depends on the objective, so ask the booster.
        zeros = np.zeros((1, booster.num_features()))
        at_zero = booster.inplace_predict(
            zeros, iteration_range=(0, n_rounds), predict_type="margin", validate_features=False
        ).ravel()
        sizes = [len(each["left_children"]) for each in trees]
        value = _leaf_values(trees, forest["tree_info"][: len(trees)], sizes, len(at_zero))
        # Dropout weights lie beside the forest in XGBoost 3.2, and inside it in 3.4.
        weights = (body | forest).get("weight_drop", np.ones(len(trees)))
        value *= np.repeat(weights[: len(trees)], sizes)[:, None]
        margins = _join(trees, sizes, value)
        margins = replace(margins, offset=at_zero - margins.sums(zeros)[0])

        blank = self.model.missing if self._is_wrapper else None
        if blank is not None and not np.isnan(blank):
            margins = replace(margins, blanks=dict.fromkeys(range(zeros.size), blank))
        if "c" in learner["feature_types"]:
            labels = _training_labels(forest, learner["feature_types"])
            margins = replace(margins, to_codes=partial(recode_categoricals, labels))
        return margins

    def _check_names(self, saved_parts: list[Json]) -> None:
        """A keyword that is only handed to the training shows in the saved model, if at all."""
        fields = itertools.chain.from_iterable(saved_parts)
        check_names(fields, known_names("xgboost", "saved model"), "saved field")
        if self._is_wrapper:
            settings = self.model.get_params().keys() - (getattr(self.model, "kwargs", None) or ())
            check_names(settings, known_names("xgboost", "wrapper"), "setting")


def _gather(trees: list[Json], name: str, dtype: type) -> np.ndarray:
    """One field of all the trees, end to end."""
    return np.fromiter(itertools.chain.from_iterable(each[name] for each in trees), dtype)


def _join(trees: list[Json], sizes: list[int], value: Floats) -> Ensemble:
    categories: dict[int, Ints] = {}
    for root, each in zip(itertools.accumulate(sizes, initial=0), trees, strict=False):
        spans = (each[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
        for node, start, size in zip(*spans, strict=True):
            categories[root + node] = np.array(each["categories"][start : start + size], np.int64)
    left, right = (_gather(trees, f"{side}_children", np.int64) for side in ("left", "right"))
    # XGBoost sends the listed categories right, and numbers left if strictly below the limit.
    is_mirrored = np.isin(np.arange(len(left)), list(categories)) & (left >= 0)
    limit = np.nextafter(_gather(trees, "split_conditions", np.float32), np.float32(-np.inf))
    return join_trees(
        sizes,
        feature=_gather(trees, "split_indices", np.int64),
        threshold=last_double_up_to(limit),
        left=np.where(is_mirrored, right, left),
        right=np.where(is_mirrored, left, right),
        missing_left=_gather(trees, "default_left", bool) ^ is_mirrored,
        value=value,
        categories=categories,
        absent_is_missing=True,
        epsilon=SINGLE,
        resolution=1e-5,
    )


def _leaf_values(trees: list[Json], columns: list[int], sizes: list[int], n_columns: int) -> Floats:
    if int(trees[0]["tree_param"]["size_leaf_vector"]) <= 1:
        values = _gather(trees, "split_conditions", np.float32)
        return spread_by_tree(values, columns, sizes, n_columns)
    tables = []
    for each in trees:
        # Since XGBoost 3.2, a leaf's right child is its row in a table of the leaves alone.
        vectors = np.array(each.get("leaf_weights", each["base_weights"]), np.float32)
        vectors = vectors.reshape(-1, n_columns)
        if "leaf_weights" in each:
            is_leaf = np.less(each["left_children"], 0)
            vectors = vectors[np.where(is_leaf, each["right_children"], 0)]
        tables.append(vectors)
    return np.concatenate(tables, dtype=np.float64)


def _training_labels(forest: Json, kinds: list[str]) -> list[Any]:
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
