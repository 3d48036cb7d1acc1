"""gudhi's own persistence steps, run so that a keyboard interrupt ends them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from scipy import sparse

from tdaxai.interrupts import call_interruptibly
from tdaxai.topology import alpha, cubical, rips

# gudhi's step has special algorithms for signals and for flat images, about this much faster.
FLAT_IMAGE_SPEED_UP = 10


def transform_interruptibly(step: Any, samples: Sequence[Any]) -> Any:
    """Return ``step.transform(samples)`` for a fitted persistence step of `gudhi.sklearn`.

    The steps return to Python after each sample, so only a large sample needs a helper process.
    """
    longest = max((_seconds(step, sample) for sample in samples), default=0.0)
    return call_interruptibly(_transform, step, samples, sklearn.get_config(), seconds=longest)


def _transform(step: Any, samples: Sequence[Any], config: dict[str, Any]) -> Any:
    # The configuration decides whether the output is a data frame.
    with sklearn.config_context(**config):
        return step.transform(samples)


def _seconds(step: Any, sample: Any) -> float:
    """A generous guess at the step's time for one sample, from its shape."""
    kind = type(step).__name__
    if kind == "RipsPersistence":
        return rips.seconds(_n_neighbours(sample), int(np.max(step.homology_dimensions)))
    shape = np.shape(sample)
    if kind == "CubicalPersistence":
        is_flat = len(shape) == 1 or (len(shape) == 2 and step.input_type != "vertices")
        has_shortcut = is_flat and step.min_persistence >= 0
        return cubical.seconds(shape) / (FLAT_IMAGE_SPEED_UP if has_shortcut else 1)
    # The step itself refuses what is not a cloud.
    return alpha.seconds(*shape) if len(shape) == 2 and all(shape) else 0.0


def _n_neighbours(sample: Any) -> Any:
    """The most edges that each point of a Rips step's sample can have."""
    if sparse.issparse(sample):
        edges = sample.tocoo()
        return np.bincount(np.concatenate([edges.row, edges.col]))
    return np.full(len(sample), len(sample) - 1)
