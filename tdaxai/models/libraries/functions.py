"""Functions of rows, and the bound methods of fitted models."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdaxai.models.libraries.adapter import Adapter, Flatten
from tdaxai.models.structure import Member, Structure, WeightedSum

# These depend on the rows only through what the model computes inside.
PREDICTING = (
    "predict",
    "inplace_predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
)


class FunctionAdapter(Adapter):
    """A function of rows, about which nothing else is known."""

    def scores(self, rows: Any, output: str) -> ArrayLike:
        return self.model(rows)


class MethodAdapter(FunctionAdapter):
    """A method such as ``forest.predict_proba``, also with keywords fixed by `partial`.

    It takes the columns that its model takes, and has that model's structure. Its result is
    still that of a function: columns have positions and not labels.
    """

    def __init__(self, model: MethodType | partial, adapt: Callable[[Any], Adapter]) -> None:
        super().__init__(model)
        method = model.func if isinstance(model, partial) else model
        owner = getattr(method, "__self__", None)
        self._name = getattr(model, "__name__", "")
        self._owner = Adapter()
        if hasattr(owner, "predict") or hasattr(owner, "transform"):
            self._owner = adapt(owner)
        self.input_names = self._owner.input_names
        self.n_inputs = self._owner.n_inputs

    @staticmethod
    def take_apart(model: Any, flatten: Flatten) -> list[Any]:
        """A pipeline's method is its transformers, and then that method of its last step."""
        name = getattr(model, "__name__", "")
        if name not in (*PREDICTING, "transform") or name in getattr(
            model.__self__, "__dict__", ()
        ):
            return [model]
        *transformers, last = flatten(model.__self__) or [None]
        if last is model.__self__ or not hasattr(last, name):
            return [model]
        return [*transformers, getattr(last, name)]

    def scale(self, output: str) -> str:
        owners = self._owner.method_output(self._name)
        if self._name == "predict_log_proba":
            return "log of the probability"
        return output if owners is None else self._owner.scale(owners)

    def structure(self, output: str) -> Structure | None:
        owners = self._owner.method_output(self._name)
        if owners is None:
            return None
        is_binary = len(self._owner.classes or ()) == 2
        has_one_column = is_binary and self._name != "predict_proba"
        weights = np.array([[0.0], [1.0]]) if has_one_column else 1.0
        return WeightedSum([Member(self._owner.model, owners)], [weights])

    def members(self) -> list[Member]:
        is_known = self._name in PREDICTING and self._owner.model is not None
        return [Member(self._owner.model)] if is_known else []
