"""persim's imager gives a list of pictures, which the next step may want as they are or as rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from tdaxai.compiled import Floats
from tdaxai.landscapeshap.inputs.known_steps import Step, kind_of
from tdaxai.topology.diagram import DiagramLike


@dataclass(frozen=True)
class ImagerRows:
    """An imager that gives each picture as a row of pixels."""

    imager: Step

    def transform(self, diagrams: list[DiagramLike]) -> Floats:
        return np.array([np.ravel(self.imager.transform(diagram)) for diagram in diagrams])


@dataclass(frozen=True)
class Pictures:
    """A step that turns rows back into what the imager gives."""

    shape: tuple[int, int]

    def transform(self, rows: Floats) -> list[Floats]:
        return list(rows.reshape(len(rows), *self.shape))


def with_rows(steps: list[Step]) -> list[Step]:
    """The same steps, with a row of pixels per diagram right after an imager among them."""
    for index, step in enumerate(steps):
        if _is_imager(step):
            return [*steps[:index], ImagerRows(step), *from_rows(step, steps[index + 1 :])]
    return steps


def from_rows(vectorizer: Step, rest: list[Step]) -> list[Step]:
    """The steps after a vectorizer, made to start from a row per diagram."""
    if not _is_imager(vectorizer) or not rest:
        return rest
    pictures = Pictures(vectorizer.resolution)
    step = rest[0]
    rows = np.random.default_rng(0).lognormal(sigma=3, size=(2, np.prod(pictures.shape)))
    if type(step) is FunctionTransformer and step.func is not None:
        only_unrolls = np.array_equal(_try(step.transform, pictures.transform(rows.copy())), rows)
        if only_unrolls:
            return rest[1:]
    if hasattr(step, "transform") or hasattr(step, "predict"):
        is_identity = type(step) is FunctionTransformer and step.func is None
        takes_rows = is_identity or getattr(step, "n_features_in_", None) == rows.shape[1]
    else:
        gives_numbers = np.shape(_try(step, pictures.transform(rows.copy()))) == (2,)
        takes_rows = not gives_numbers and _try(step, rows) is not None
    return rest if takes_rows else [pictures, *rest]


def _is_imager(step: Step) -> bool:
    return kind_of(step) == "persim.PersistenceImager" and hasattr(step, "resolution")


def _try(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except (AttributeError, IndexError, TypeError, ValueError):
        return None
