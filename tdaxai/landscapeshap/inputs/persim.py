"""persim's imager gives a list of pictures, which the next step may want as they are or as rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from tdaxai.compiled import Floats


@dataclass(frozen=True)
class Pictures:
    """A step that turns rows back into what the imager gives."""

    shape: tuple[int, int]

    def transform(self, rows: Floats) -> list[Floats]:
        return list(rows.reshape(len(rows), *self.shape))


def from_rows(imager: Any, rest: list[Any]) -> list[Any]:
    """The steps after an imager, made to start from a row of pixels per diagram."""
    pictures = Pictures(imager.resolution)
    step = rest[0]
    rows = np.random.default_rng(0).lognormal(sigma=3, size=(2, np.prod(imager.resolution)))
    if type(step) is FunctionTransformer:
        only_unrolls = np.array_equal(_try(step.transform, pictures.transform(rows.copy())), rows)
        if only_unrolls:
            return rest[1:]
    if hasattr(step, "transform") or hasattr(step, "predict"):
        takes_rows = getattr(step, "n_features_in_", None) == rows.shape[1]
    else:
        gives_numbers = np.shape(_try(step, pictures.transform(rows.copy()))) == (2,)
        takes_rows = not gives_numbers and _try(step, rows) is not None
    return rest if takes_rows else [pictures, *rest]


def _try(function: Any, argument: Any) -> Any:
    try:
        return function(argument)
    except (AttributeError, IndexError, TypeError, ValueError):
        return None
