"""One description for the alpha, Rips and cubical filtrations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.topology import alpha, cubical, rips
from tdaxai.topology.distances import Metric
from tdaxai.topology.reduction import Classes
from tdaxai.topology.samples import read_cloud, read_distance_matrix, read_image


@dataclass(frozen=True)
class Filtration:
    """A way to grow a complex on one sample, with coefficients in Z/2.

    Work that would not fit in memory is refused, and a keyboard interrupt ends any other.

    Attributes
    ----------
    complex : {"alpha", "rips", "cubical"}
    metric : str or callable
        For Rips: a SciPy metric, or "precomputed".
    max_edge : float
        For Rips: the distance at which the filtration stops.
    """

    complex: str
    metric: Metric = "euclidean"
    max_edge: float = math.inf

    def read(self, sample: Any) -> Floats:
        """The sample as an array, once it is checked to be what this filtration takes."""
        if self.complex == "cubical":
            return read_image(sample)
        if self.metric == "precomputed":
            return read_distance_matrix(sample)
        return read_cloud(sample)

    def bars(self, data: Floats, degrees: list[int]) -> list[Floats]:
        """The (birth, death) pairs of each degree, for a sample that `read` returned."""
        if not data.size:
            return [np.empty((0, 2)) for _ in degrees]
        if self.complex == "cubical":
            return cubical.bars(data, degrees)
        if self.complex == "alpha":
            return alpha.bars(data, degrees)
        return rips.bars(data, degrees, self.metric, self.max_edge)

    def classes(self, data: Floats, degrees: list[int], reach: float) -> dict[int, Classes]:
        """The classes of each degree with their cycles, at least those that die by `reach`."""
        if self.complex == "cubical":
            return cubical.classes(data, degrees)
        if self.complex == "alpha":
            return alpha.classes(data, degrees)
        return rips.classes(data, degrees, self.metric, self.max_edge, reach)
