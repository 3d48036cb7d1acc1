"""CatBoost's models, which are called between the borders at which they bin each number."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from tdaxai.compiled import Floats
from tdaxai.models.libraries.adapter import Adapter
from tdaxai.models.libraries.known_settings import library_of
from tdaxai.models.structure import StepFunction
from tdaxai.models.trees.ensemble import SINGLE, Ensemble, join_trees, last_double_up_to

_MARGIN_SCALES = {
    **dict.fromkeys(["Logloss", "CrossEntropy", "MultiLogloss", "MultiCrossEntropy"], "log-odds"),
    **dict.fromkeys(["Poisson", "Tweedie"], "log of the prediction"),
}


class CatBoostAdapter(Adapter):
    """A classifier, a regressor or a ranker, fitted here or loaded from a file."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not model.is_fitted():
            raise NotFittedError(f"This {type(model).__name__} is not fitted. Call fit first.")
        # A loaded model says that it has 0 features, but it still has their names.
        names = model.feature_names_
        self.n_inputs = len(names)
        is_numbered = names == [str(column) for column in range(len(names))]
        self.input_names = None if is_numbered else names
        # A sum of models has no settings.
        settings = model.get_all_params() if "params" in model.get_metadata() else {}
        self._loss = settings.get("loss_function", "").partition(":")[0]
        self._classifies = any(
            kind.__name__ == "CatBoostClassifier" for kind in type(model).__mro__
        )
        self.outputs = ["probability"] * self._classifies + ["prediction", "margin"]
        if self._classifies and self._loss not in ("MultiLogloss", "MultiCrossEntropy"):
            self.classes = model.classes_.tolist() or [0, 1]  # soft labels leave no classes

    @staticmethod
    def native_state(model: Any) -> Hashable:
        if not (hasattr(model, "get_scale_and_bias") and model.is_fitted()):
            return None
        return model.tree_count_, str(model.get_scale_and_bias())

    def scores(self, rows: Any, output: str) -> ArrayLike:
        if output == "probability":
            return self.model.predict_proba(rows)
        if output == "margin" and "prediction_type" in signature(self.model.predict).parameters:
            return self.model.predict(rows, prediction_type="RawFormulaVal")
        return self.model.predict(rows)

    def scale(self, output: str) -> str:
        if output != "margin":
            return output
        return _MARGIN_SCALES.get(self._loss, "margin" if self._classifies else "prediction")

    def structure(self, output: str) -> StepFunction | None:
        model = self.model
        if library_of(model) != "catboost" or model.get_embedding_feature_indices():
            return None
        categorical = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
        borders = _as_stumps(model.get_borders())
        if categorical:
            borders = replace(borders, to_codes=partial(_with_zeros_in, categorical))
        return StepFunction(borders, categorical)


def _as_stumps(borders: dict[int, list[float]]) -> Ensemble:
    """A tree of one split for each border, and a last one of none."""
    columns = np.repeat(list(borders), [len(each) for each in borders.values()])
    limits: Floats = np.array([limit for each in borders.values() for limit in each])
    # A border at the end of single precision only sets missing values apart.
    is_inside = np.abs(limits) < np.finfo(np.float32).max
    n_stumps = int(is_inside.sum())

    def by_node(at_splits: ArrayLike, at_leaves: int) -> np.ndarray:
        nodes = np.full(3 * n_stumps + 1, at_leaves, dtype=np.asarray(at_splits).dtype)
        nodes[:-1:3] = at_splits
        return nodes

    return join_trees(
        [3] * n_stumps + [1],
        feature=by_node(columns[is_inside], -1),
        threshold=by_node(last_double_up_to(limits[is_inside]), 0),
        left=by_node(1, -1),
        right=by_node(2, -1),
        missing_left=by_node(True, 0),
        value=np.zeros((3 * n_stumps + 1, 1)),
        epsilon=SINGLE,
    )


def _with_zeros_in(columns: list[int], rows: Any) -> pd.DataFrame:
    numbers = pd.DataFrame(rows).copy(deep=False)
    for column in columns:
        numbers.isetitem(column, np.zeros(len(numbers)))
    return numbers
