"""The functions that turn a sum of trees into a prediction, with a column per class."""

from collections.abc import Sized
from dataclasses import replace

import numpy as np
from scipy import special

from tdaxai.compiled import Floats
from tdaxai.models.arrays import for_both_classes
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


def softplus(sums: Floats) -> Floats:
    """log(1 + exp(sums))."""
    return np.logaddexp(0.0, sums)


def signed_square(sums: Floats) -> Floats:
    """The inverse of a square root that keeps the sign."""
    return sums * np.abs(sums)


def with_link(margins: Ensemble, link: Link | None, classes: Sized | None) -> Ensemble:
    """A booster's output, with a column for each class, given its margins."""
    if len(classes or ()) == 2 and len(margins.offset) == 1:
        value = for_both_classes(margins.value)
        margins = replace(margins, value=value, offset=for_both_classes(margins.offset))
    return replace(margins, link=link)
