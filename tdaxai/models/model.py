"""A user's model as a batched function with one column per class or output."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from tdaxai.compiled import Floats
from tdaxai.models.arrays import for_both_classes
from tdaxai.models.libraries import Adapter, adapt
from tdaxai.models.libraries.known_settings import library_of
from tdaxai.models.steps import transform

SINGLE_RESOLUTION = 1e-5
# Their estimators always record the names of the columns that they were fitted on.
RECORD_NAMES = ("sklearn", "imblearn", "lightgbm", "xgboost")


class Model:
    """One output of a fitted model, given as its flattened steps.

    A classifier has a column per class in every library: the margin m of two classes is
    (-m, m), and the prediction is 1 for the predicted class and 0 for the others.

    Attributes
    ----------
    steps, estimator
        The transformers, and the estimator or function after them.
    adapter : Adapter
        What calls the estimator.
    output, outputs
        The output in use, and all that the model has.
    classes : list or None
        A classifier's labels.
    resolution : float
        The relative precision of the scores that the model has given so far.
    """

    def __init__(self, steps: Sequence[Any], output: str = "auto") -> None:
        if not steps:
            raise TypeError("A model is a fitted estimator or a function of rows.")
        *self.steps, self.estimator = steps
        self.adapter = adapt(self.estimator)
        self.outputs = list(self.adapter.outputs)
        self.output = self.outputs[0] if output == "auto" else output
        if self.output not in (*self.outputs, self.adapter.method_output("decision_function")):
            raise ValueError(
                f"{type(self.estimator).__name__} has no {output}. "
                f"Choose output from {self.outputs}."
            )
        labels = self.adapter.classes
        if labels is not None and np.ndim(labels[0]):
            raise ValueError(
                "This classifier predicts several labels at once. Pass a function for one of them."
            )
        self.classes = None if labels is None else list(labels)
        self.resolution = self.adapter.resolution

    @property
    def input_names(self) -> tuple[Hashable, ...] | None:
        """The names of the columns that the model was fitted on."""
        names = self.adapter.input_names
        if self.steps:
            names = getattr(self.steps[0], "feature_names_in_", None)
        return None if names is None else tuple(names)

    @property
    def n_inputs(self) -> int | None:
        """The number of columns that the model was fitted on."""
        if self.steps:
            return getattr(self.steps[0], "n_features_in_", None)
        return self.adapter.n_inputs

    @property
    def ignores_names(self) -> bool:
        """Whether the model is known to take columns by position, so that an array will do."""
        first = self.steps[0] if self.steps else self.estimator
        has_no_names = self.input_names is None and bool(self.n_inputs)
        return has_no_names and library_of(getattr(first, "__self__", first)) in RECORD_NAMES

    def with_output(self, output: str) -> "Model":
        """The same steps for another output."""
        return Model([*self.steps, self.estimator], output)

    def scores(self, rows: Any) -> Floats:
        """The output as (rows, columns). The model may overwrite `rows`, so pass a copy."""
        n_rows = rows.shape[0] if hasattr(rows, "shape") else len(rows)
        answer = self.adapter.scores(transform(self.steps, rows), self.output)
        table = np.asarray(answer.toarray() if sparse.issparse(answer) else answer)  # type: ignore[union-attr]
        if table.ndim not in (1, 2) or len(table) != n_rows or not table.size:
            raise ValueError(
                f"The model returned shape {table.shape} for {n_rows} rows. "
                "It must return one number, or one row of numbers, for each."
            )
        table = table.reshape(n_rows, -1)
        if self.classes is not None and self.output == "prediction" and table.shape[1] == 1:
            return self._mark_labels(table)
        if table.dtype == np.float32:
            self.resolution = max(self.resolution, SINGLE_RESOLUTION)
        scores = _as_numbers(table)
        if len(self.classes or ()) != 2 or scores.shape[1] != 1:
            return scores
        return (
            np.hstack([1 - scores, scores])
            if self.output == "probability"
            else for_both_classes(scores)
        )

    def gradient_of(self, column: int) -> Callable[[Any], Floats] | None:
        """The gradient that a user's adapter gives, as a function of rows."""
        if self.steps or type(self.adapter).gradient is Adapter.gradient:
            return None
        return partial(self._gradient, column)

    def choose_columns(self, target: Any, rows: Any, scores: Floats) -> list[int]:
        """The column to explain for each row, given the rows' scores. Pass a copy of `rows`."""
        n_rows, n_columns = scores.shape
        if self.classes is not None and len(self.classes) != n_columns:
            raise ValueError(
                f"The model has {len(self.classes)} classes, but its {self.output} has "
                f"{n_columns} columns. Choose another output, or pass a function for one column."
            )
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
        if (
            self.classes is not None
            and self.output != "prediction"
            and "prediction" in self.outputs
        ):
            scores = self._predictor.scores(rows)
        return scores.argmax(axis=1).tolist()

    def describe(self, column: int, n_columns: int) -> dict[str, Any]:
        """The fields of an `Explanation` that say which output a column is."""
        position = column if n_columns > 1 else None
        return {
            "output": self.output,
            "scale": self.adapter.scale(self.output),
            "target": self.classes[column] if self.classes else position,
            "is_class": self.classes is not None,
        }

    @cached_property
    def _predictor(self) -> "Model":
        return self.with_output("prediction")

    def _mark_labels(self, labels: np.ndarray) -> Floats:
        marks = labels == np.array(self.classes)
        if not marks.any(axis=1).all():
            raise ValueError(
                f"The model predicted {labels[marks.any(axis=1).argmin(), 0]!r}, which is none of "
                f"its classes {self.classes}. Choose another output, or pass a function."
            )
        return marks.astype(float)

    def _gradient(self, column: int, rows: Any) -> Floats:
        slopes = np.asarray(self.adapter.gradient(rows, self.output), dtype=float)
        is_first_of_two = slopes.ndim == 2 and len(self.classes or ()) == 2 and column == 0
        return -slopes if is_first_of_two else slopes


def _as_numbers(answer: np.ndarray) -> Floats:
    try:
        scores = answer.astype(
            np.float64, casting="unsafe" if answer.dtype == object else "same_kind"
        )
    except (TypeError, ValueError):
        raise ValueError(
            f"The model returned {answer[0, 0]!r}, which is not a number on the real line. "
            "Pass the classifier itself, or a function that gives a score."
        ) from None
    if not np.isfinite(scores).all():
        raise ValueError(
            f"The model returned {scores[~np.isfinite(scores)][0]} (NaN or inf) for a row it "
            "was asked about. It must be finite also when players are left out."
        )
    return scores
