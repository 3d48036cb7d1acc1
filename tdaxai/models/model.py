"""A user's model as a batched function with one column per class or output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tdaxai.compiled import Floats
from tdaxai.models.outputs import find_classes, find_outputs
from tdaxai.models.steps import call_named, library_of, transform


class Model:
    """One output of a fitted model, given as its flattened steps.

    A classifier has a column per class in every library: the margin m of two classes is
    (-m, m), and the prediction is 1 for the predicted class and 0 for the others.

    Attributes
    ----------
    steps, estimator
        The transformers, and the estimator or function after them.
    output, outputs
        The output in use, and all that the model has.
    classes : list or None
        A classifier's labels.
    """

    def __init__(self, steps: Sequence[Any], output: str = "auto") -> None:
        if not steps:
            raise TypeError("A model is a fitted estimator or a function of rows.")
        *self.steps, self.estimator = steps
        if library_of(self.estimator) in ("sklearn", "xgboost", "lightgbm") and isinstance(
            self.estimator, BaseEstimator
        ):
            check_is_fitted(self.estimator)
        methods = find_outputs(self.estimator)
        self.outputs = list(methods)
        self.output = self.outputs[0] if output == "auto" else output
        if self.output not in methods:
            raise ValueError(
                f"{type(self.estimator).__name__} has no {output}. "
                f"Choose output from {self.outputs}."
            )
        self._method = methods[self.output]
        labels = find_classes(self.estimator)
        if labels is not None and np.ndim(labels[0]):
            raise ValueError(
                "This classifier predicts several labels at once. Pass a function for one of them."
            )
        self.classes = None if labels is None else np.asarray(labels).tolist()
        self._resolution = 1e-9

    @property
    def input_names(self) -> tuple[Any, ...] | None:
        """The names of the columns that the model was fitted on."""
        return _fitted_names([*self.steps, self.estimator][0])

    @property
    def n_inputs(self) -> int | None:
        """The number of columns that the model was fitted on."""
        return getattr([*self.steps, self.estimator][0], "n_features_in_", None)

    def scores(self, rows: Any) -> Floats:
        """The output as (rows, columns). The model may overwrite `rows`, so pass a copy."""
        n_rows = rows.shape[0] if hasattr(rows, "shape") else len(rows)
        answer = call_named(self.estimator, self._method, transform(self.steps, rows))
        answer = np.asarray(answer.toarray() if sparse.issparse(answer) else answer)
        if answer.ndim not in (1, 2) or len(answer) != n_rows or not answer.size:
            raise ValueError(
                f"The model returned shape {answer.shape} for {n_rows} rows. "
                "It must return one number, or one row of numbers, for each."
            )
        answer = answer.reshape(n_rows, -1)
        if self.classes is not None and self.output == "prediction" and answer.shape[1] == 1:
            return (answer == np.array(self.classes)).astype(float)
        if answer.dtype == np.float32:
            self._resolution = 1e-5
        try:
            scores = answer.astype(np.float64)
        except (TypeError, ValueError):
            raise ValueError(
                f"The model returned {answer[0, 0]!r}, which is not a number. "
                "Pass the classifier itself, or a function that gives a score."
            ) from None
        if not np.isfinite(scores).all():
            raise ValueError(
                f"The model returned {scores[~np.isfinite(scores)][0]} (NaN or inf) for a row it "
                "was asked about. It must be finite also when players are left out."
            )
        return self.as_columns(scores)

    def as_columns(self, raw: Any) -> Any:
        """Turn the single margin of two classes, or weights that give it, into both columns."""
        if self.classes is not None and len(self.classes) == 2 and raw.shape[-1] == 1:
            return np.concatenate([-raw, raw], axis=-1)
        return raw

    def choose_columns(self, target: Any, rows: Any, scores: Floats) -> list[int]:
        """The column to explain for each row, given the rows' scores. Pass a copy of `rows`."""
        n_rows, n_columns = scores.shape
        labels = self.classes or list(range(n_columns))
        if target is not None:
            if target not in labels:
                raise ValueError(f"target is {target!r}, but the model has only {labels}.")
            return [labels.index(target)] * n_rows
        if self.classes is None and hasattr(self.estimator, "fit"):
            if n_columns > 1 and hasattr(self.estimator, "predict"):
                raise ValueError(f"The model has {n_columns} outputs. Pick one with target=0, 1, …")
            return [0] * n_rows
        if n_columns <= 2:
            return [n_columns - 1] * n_rows
        if self.classes is not None and self.output != "prediction":
            scores = Model([*self.steps, self.estimator], "prediction").scores(rows)
        return scores.argmax(axis=1).tolist()

    def describe(self, column: int, n_columns: int) -> dict[str, Any]:
        """The fields of an `Explanation` that say which output a column is."""
        target = self.classes[column] if self.classes else column if n_columns > 1 else None
        return {"output": self.output, "target": target, "is_class": self.classes is not None}

    def agrees(self, copied: Floats, own: Floats, resolution: float = 0.0) -> bool:
        """Whether a parsed copy gives the model's own scores, to the library's precision."""
        slack = max(resolution, self._resolution) * np.abs(own).max(initial=0.0) + 1e-13
        return bool(np.abs(copied - own).max(initial=0.0) <= slack)


def _fitted_names(step: Any) -> tuple[Any, ...] | None:
    """The column names that an estimator or a bare booster was fitted with."""
    library = type(step).__module__.partition(".")[0]
    names = getattr(step, "feature_names_in_", None)
    if names is None and library == "xgboost":
        names = getattr(step, "feature_names", None)
    if names is None and library == "lightgbm" and hasattr(step, "feature_name"):
        names = step.feature_name()
    if names is None or list(names) == [f"Column_{at}" for at in range(len(names))]:
        return None  # LightGBM makes up such names for an array
    return tuple(np.asarray(names, dtype=object))
