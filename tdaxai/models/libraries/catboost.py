"""CatBoost's models, which are called."""

from inspect import signature
from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from tdaxai.models.libraries.adapter import Adapter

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
        self._loss = model.get_all_params().get("loss_function", "").partition(":")[0]
        self._classifies = any(
            kind.__name__ == "CatBoostClassifier" for kind in type(model).__mro__
        )
        self.outputs = ["probability"] * self._classifies + ["prediction", "margin"]
        if self._classifies and self._loss not in ("MultiLogloss", "MultiCrossEntropy"):
            self.classes = model.classes_.tolist() or [0, 1]  # soft labels leave no classes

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
