"""Noticing that a model has been fitted again, so that nothing read from it outlives the fit."""

import operator
from collections.abc import Callable, Hashable
from functools import partial
from types import MethodType
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.tree import BaseDecisionTree

from tdaxai.models.libraries import ADAPTERS, Adapter, adapter_class
from tdaxai.models.libraries.known_settings import library_of

# Training that writes into a larger array also changes something small, such as a counter.
MAX_COPIED_BYTES = 2**20
_SCALARS = ("NoneType", "bool", "int", "float", "str", "float64", "int64", "str_")
# Training replaces these whole. The last two are the many trees and bins of histogram boosting.
_NEVER_CHANGED = frozenset([*_SCALARS, "TreePredictor", "_BinMapper"])

Knowledge = TypeVar("Knowledge")


class Snapshot:
    """Every object that some models are made of, and the contents of their small arrays.

    Fitting binds new objects to a model's attributes, and `partial_fit` or a warm start changes
    its arrays and lists in place. What a plain function depends on cannot be seen.
    """

    def __init__(self, *models: Any) -> None:
        self._objects: list[Any] = list(models)
        # What a step returns, and so what a pipeline predicts, also depends on this setting.
        self._contents: list[Hashable] = [get_config()["transform_output"]]
        self._visited: set[int] = set()
        for model in models:
            self._visit(model)

    def matches(self, other: "Snapshot") -> bool:
        """Whether nothing has changed between the two."""
        return (
            len(self._objects) == len(other._objects)
            and all(map(operator.is_, self._objects, other._objects))
            and self._contents == other._contents
        )

    def _visit(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            if value.nbytes <= MAX_COPIED_BYTES:
                self._contents.append(np.asarray(value).tobytes("A"))
            return
        if id(value) in self._visited:
            return
        self._visited.add(id(value))
        parts = self._parts_of(value)
        self._objects += parts
        for part in parts:
            if isinstance(part, BaseDecisionTree):
                # A forest has many trees, and each is fitted only by replacing this.
                self._objects.append(vars(part).get("tree_"))
            elif type(part).__name__ not in _NEVER_CHANGED:
                self._visit(part)

    def _parts_of(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, dict):
            return list(value.values())
        if isinstance(value, np.ndarray):
            return np.asarray(value).ravel().tolist() if value.dtype == object else []
        if isinstance(value, MethodType):
            return [value.__self__]
        if isinstance(value, partial):
            return [value.func]
        library = library_of(value)
        if library in ADAPTERS:
            self._contents.append(adapter_class(value).native_state(value))
        is_model = library == "sklearn" or isinstance(value, Adapter) or hasattr(value, "fit")
        is_model = is_model or library in ADAPTERS or hasattr(value, "transform")
        return list(getattr(value, "__dict__", {}).values()) if is_model else []


class WhileFitted(Generic[Knowledge]):
    """Keeps what has been worked out about some models until one of them changes."""

    def __init__(self) -> None:
        self._known: tuple[Snapshot, Knowledge] | None = None

    def __getstate__(self) -> dict[str, None]:
        # A copy of a model is made of other objects.
        return {"_known": None}

    def get(self, work_out: Callable[[], Knowledge], *models: Any) -> Knowledge:
        """What is known, after calling `work_out` if the models are new or have changed."""
        snapshot = Snapshot(*models)
        known = self._known
        if known is None or not known[0].matches(snapshot):
            known = self._known = snapshot, work_out()
        return known[1]

    def forget(self) -> None:
        """Work it out again next time."""
        self._known = None
