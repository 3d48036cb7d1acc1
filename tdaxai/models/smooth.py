"""A network or a kernel machine, together with the affine steps before it.

Both start with dot products, ``rows @ core.first``, which a sampler can update cell by cell.
"""

from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.affine import AffineMap
from tdaxai.models.networks import Network
from tdaxai.models.svm import KernelMachine


class Smooth(NamedTuple):
    """One score column of a model: an affine map, then a network or a kernel machine."""

    front: AffineMap
    core: Network | KernelMachine

    def __call__(self, rows: Floats) -> Floats:
        return finish_rows(self.core, self.front(rows))

    def gradient(self, rows: Floats, *mix: Floats) -> Floats:
        """The score's gradient at each row. A machine with several outputs needs their mix."""
        return self.core.gradient(self.front(rows), *mix) @ self.front.matrix.T


def finish_rows(core: Network | KernelMachine, rows: Floats) -> Floats:
    """A core's output on whole rows."""
    return core.finish(rows @ core.first, np.einsum("ij,ij->i", rows, rows))
