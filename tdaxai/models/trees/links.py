"""The functions that turn a sum of trees into a prediction, with a column per class."""

from dataclasses import replace

import numpy as np
from scipy import special

from tdaxai.compiled import Floats
from tdaxai.models.model import Model
from tdaxai.models.trees.ensemble import Ensemble, Link


def logistic(sums: Floats, slope: float = 1.0) -> Floats:
    """Probabilities from log-odds."""
    return special.expit(slope * sums)


def softmax(sums: Floats, slope: float = 1.0) -> Floats:
    """Probabilities from a margin per class."""
    return special.softmax(slope * sums, axis=1)


def winner(sums: Floats) -> Floats:
    """1 for the first of the classes with the largest sum, and 0 for the others."""
    # Tied votes must stay tied in whatever order they were added up.
    leading = sums >= sums.max(axis=1, keepdims=True) - 1e-12
    return np.eye(sums.shape[1])[leading.argmax(axis=1)]


def with_output(margins: Ensemble, model: Model, link: Link | None) -> Ensemble:
    """A booster's output, given its margins and the link of its objective."""
    if model.output == "margin":
        link = None
    elif model.output == "prediction" and hasattr(model.estimator, "classes_"):
        link = winner
    value = model.as_columns(margins.value)
    offset = model.as_columns(margins.offset)
    return replace(margins, value=value, offset=offset, link=link)
