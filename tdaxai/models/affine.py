"""Affine maps: what scalers, projections and linear models compute."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tdaxai.compiled import Floats, Ints
from tdaxai.models.arrays import dense


class Linear(NamedTuple):
    """One weighted sum of the inputs, plus an offset."""

    weights: Floats
    offset: float

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.offset

    def gradient(self, inputs: Floats) -> Floats:
        """The weights, once for each row."""
        return np.broadcast_to(self.weights, inputs.shape)


class AffineMap(NamedTuple):
    """``rows @ matrix + offset``. The matrix is sparse while it only scales and picks columns."""

    matrix: Floats | sparse.csc_array
    offset: Floats

    @classmethod
    def picking(cls, sources: Ints, n_inputs: int, slopes: Floats | float = 1.0) -> "AffineMap":
        """The map whose outputs are the inputs at `sources`, times `slopes`."""
        entries = np.ones(len(sources)) * slopes
        starts = np.arange(len(sources) + 1)
        matrix = sparse.csc_array((entries, sources, starts), shape=(n_inputs, len(sources)))
        return cls(matrix, np.zeros(len(sources)))

    @classmethod
    def identity(cls, n_inputs: int) -> "AffineMap":
        """The map that changes nothing."""
        return cls.picking(np.arange(n_inputs), n_inputs)

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.matrix + self.offset

    def then(self, other: "AffineMap") -> "AffineMap":
        """This map followed by another."""
        return AffineMap(self.matrix @ other.matrix, other(self.offset))

    def then_linear(self, linear: Linear) -> Linear:
        """This map followed by a weighted sum."""
        return Linear(self.matrix @ linear.weights, float(linear(self.offset)))

    def pick(self, column: int) -> Linear:
        """One output column."""
        return Linear(dense(self.matrix[:, [column]])[:, 0], float(self.offset[column]))

    @property
    def is_columnwise(self) -> bool:
        """Whether each output is one input, scaled and shifted."""
        return sparse.issparse(self.matrix)
