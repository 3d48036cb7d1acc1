"""LightGBM's boosters and their scikit-learn wrappers, read from the saved text."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.models.libraries.boosters import (
    IDENTITY,
    LOG_ODDS,
    LOGARITHM,
    SOFTMAX,
    BoosterAdapter,
    Objective,
)
from tdaxai.models.libraries.known_settings import check_names, known_names, library_of
from tdaxai.models.structure import UnreadableError
from tdaxai.models.trees import links
from tdaxai.models.trees.categories import recode_categoricals, set_bits
from tdaxai.models.trees.ensemble import Ensemble, join_trees, spread_by_tree

Fields = dict[str, str]

_OBJECTIVES = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], IDENTITY),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], IDENTITY),
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], LOG_ODDS),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], LOGARITHM),
    "cross_entropy_lambda": Objective("prediction before its softplus", links.softplus),
    "multiclass": SOFTMAX,
}
_GIVES_PROBABILITIES = ("binary", "multiclass", "multiclassova")
# A split's decision type holds two flags, and then what it counts as missing.
_BY_CATEGORY = 1
_DEFAULT_LEFT = 2
_NOTHING = 0
_ZERO = 1


class LightGBMAdapter(BoosterAdapter):
    """A `Booster`, or an estimator such as `LGBMRegressor`."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        is_wrapper = hasattr(model, "fit")
        if is_wrapper:
            check_is_fitted(model)
        self._booster = booster = model.booster_ if is_wrapper else model
        names = booster.feature_name()
        self.n_inputs = len(names)
        is_numbered = names == [f"Column_{column}" for column in range(len(names))]
        self.input_names = None if is_numbered else names
        header = _fields(booster.model_to_string(num_iteration=1).partition("\nTree=")[0])
        name, *options = header.get("objective", "custom").split()
        self.objective = _read_objective(name, options)
        # A forest predicts from the mean of its trees, but its raw score is their sum.
        n_rounds = (
            booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
        )
        self._n_averaged = n_rounds if "average_output" in header else 1
        classifies = hasattr(model, "predict_proba") if is_wrapper else name in _GIVES_PROBABILITIES
        if name == "custom" and not classifies:
            self.objective = IDENTITY  # LightGBM knows no link for it
        n_classes = max(booster.num_model_per_iteration(), 2) if classifies else 0
        self.describe_outputs(is_wrapper, n_classes, classifies)

    @staticmethod
    def native_state(model: Any) -> Hashable:
        return model.num_trees() if hasattr(model, "num_trees") else None

    def margin(self, rows: Any) -> ArrayLike:
        return self.model.predict(rows, raw_score=True) / self._n_averaged

    def predict(self, rows: Any) -> ArrayLike:
        return self.model.predict(rows)

    def method_output(self, name: str) -> str | None:
        is_margin = name == "decision_function" and self._n_averaged == 1
        return "margin" if is_margin else super().method_output(name)

    def margin_trees(self) -> Ensemble | None:
        """The trees up to the best iteration, which both `predict` and the saved text stop at."""
        if library_of(self.model) != "lightgbm":
            return None
        text = self._booster.model_to_string().partition("\nend of trees")[0]
        header, *trees = (_fields(part) for part in text.replace("\nTree=", "\0Tree=").split("\0"))
        if not trees or any(each.get("is_linear") == "1" for each in trees):
            return None
        check_names(
            set(header).union(*trees), known_names("lightgbm", "saved model"), "saved field"
        )
        if self._is_wrapper:
            self._check_wrapper()
        margins = _join(trees, int(header["num_tree_per_iteration"]))
        margins = replace(margins, value=margins.value / self._n_averaged)
        if labels := self._booster.pandas_categorical:
            margins = replace(margins, to_codes=partial(recode_categoricals, labels))
        return margins

    def _check_wrapper(self) -> None:
        """The wrapper hands its other keywords to the training, and also to the prediction."""
        settings = self.model.get_params()
        check_names(
            settings.keys() - self.model._other_params,
            known_names("lightgbm", "wrapper"),
            "setting",
        )
        if settings.get("pred_early_stop"):
            raise UnreadableError("with pred_early_stop, it skips other trees for each row")


def _read_objective(name: str, options: list[str]) -> Objective | None:
    values = dict(option.partition(":")[::2] for option in options)
    if "sqrt" in values:
        return Objective("square root of the prediction", links.signed_square)
    slope = float(values.get("sigmoid", 1))
    if slope != 1:
        return Objective("margin", partial(links.logistic, slope=slope))
    return _OBJECTIVES.get(name)


def _fields(text: str) -> Fields:
    """The lines of the form name=value."""
    return dict(line.partition("=")[::2] for line in text.split("\n") if line)


def _join(trees: list[Fields], n_columns: int) -> Ensemble:
    """Lay out each tree as its splits, and then its leaves."""
    n_splits = np.array([int(each["num_leaves"]) - 1 for each in trees])
    sizes = 2 * n_splits + 1
    owners = np.repeat(np.arange(len(trees)), sizes)
    roots = np.cumsum(sizes) - sizes
    is_split = np.arange(len(owners)) - roots[owners] < n_splits[owners]

    def gather(name: str, places: Bools = is_split) -> Floats:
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
        rounds_integers=True,
        largest_zero=float(np.float32(1e-35)),
        blanks=dict.fromkeys(np.unique(feature[(missing == _ZERO) & ~by_category]).tolist(), 0.0),
    )


def _categories(tree: Fields, index: int) -> Ints:
    """The codes that one of a tree's splits on categories sends left."""
    start, stop = map(int, tree["cat_boundaries"].split()[index : index + 2])
    return set_bits([int(word) for word in tree["cat_threshold"].split()[start:stop]])
