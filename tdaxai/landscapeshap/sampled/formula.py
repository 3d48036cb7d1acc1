"""A parsed model as a function of only the features that a diagram reaches.

All other features are 0 in every coalition, so their part in the model is a constant.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tdaxai.compiled import Floats, Ints
from tdaxai.models.affine import AffineMap
from tdaxai.models.smooth import Smooth, finish_rows


class Projection(NamedTuple):
    """What a walk reports for features x: ``start + x @ matrix``, or x if the matrix is empty.

    Beside it goes the norm ``squares · x² + slopes · x``, which a radial kernel needs.
    """

    matrix: Floats
    start: Floats
    squares: Floats
    slopes: Floats

    @classmethod
    def onto(cls, matrix: Floats) -> "Projection":
        """Products with a matrix, without a norm."""
        no_norm = np.zeros(len(matrix))
        return cls(np.ascontiguousarray(matrix), np.zeros(matrix.shape[1]), no_norm, no_norm)


class Formula(NamedTuple):
    """A model in two parts: a projection that can be updated cell by cell, and the rest.

    `finish` turns rows of products and their norms into outputs. It may overwrite both.
    """

    projection: Projection
    finish: Callable[[Floats, Floats], Floats]

    def __call__(self, features: Floats) -> Floats:
        """The output on whole rows, in double precision."""
        matrix, start, squares, slopes = self.projection
        norms = features**2 @ squares + features @ slopes
        return self.finish(start + features @ matrix, norms)


def affine_formula(weights: Floats, offset: float, columns: Ints) -> Formula:
    """An affine model on some of its columns."""
    return Formula(Projection.onto(weights[columns, None]), lambda sums, _: sums[:, 0] + offset)


def smooth_formula(smooth: Smooth, columns: Ints) -> Formula:
    """A network or kernel machine on some of its columns."""
    front, core = smooth
    scales = front.matrix[columns]
    if not front.is_columnwise:
        projection = Projection.onto(scales)._replace(start=front.offset)
        return Formula(projection, lambda rows, _: finish_rows(core, rows))
    # The front only scales and shifts, so it folds into the first layer and into the norm.
    scales = sparse.csr_array(scales)
    projection = Projection(
        matrix=np.ascontiguousarray(scales @ core.first),
        start=front.offset @ core.first,
        squares=(scales * scales).sum(axis=1),
        slopes=2 * (scales @ front.offset),
    )
    norm_at_rest = front.offset @ front.offset
    return Formula(projection, lambda sums, norms: core.finish(sums, norms + norm_at_rest))


def restrict(smooth: Smooth, columns: Ints) -> Smooth:
    """The same model on some of its columns, with its gradient along those.

    A core sees only its input's norm and its products with the first layer. So one input can
    stand for all the constant ones: their norm, with the weights that give their products.
    """
    front, core = smooth
    scales = front.matrix[columns]
    if not front.is_columnwise:
        return Smooth(AffineMap(scales, front.offset), core)
    moving = np.flatnonzero(np.diff(sparse.csc_array(scales).indptr))
    constants = front.offset.copy()
    constants[moving] = 0.0
    norm = np.linalg.norm(constants)
    first = np.vstack([core.first[moving], constants @ core.first / (norm or 1.0)])
    scales = sparse.csc_array(scales[:, moving])
    scales.resize(len(columns), len(first))
    offset = np.append(front.offset[moving], norm)
    return Smooth(AffineMap(scales, offset), core.with_first(first))
