"""Point clouds, distance matrices and images, read from what users give and checked."""

from typing import Any

import numpy as np
from scipy import sparse

from tdaxai.compiled import Bools, Floats
from tdaxai.topology.costs import Cost
from tdaxai.topology.distances import row_blocks


def read_cloud(sample: Any) -> Floats:
    """A copy of a point cloud, with a row per point."""
    cloud = _as_array(sample)
    _check_has_rows(cloud)
    if len(cloud) > 2 and _is_hollow_square(cloud) and _is_symmetric(cloud, rtol=1e-5, atol=1e-8):
        raise ValueError(
            "This sample is square and symmetric with a zero diagonal: is it a distance matrix? "
            "If so, use Persistence('rips', metric='precomputed'). If its rows really are points, "
            "add a constant to them."
        )
    cloud = _copy_as_doubles(cloud)
    _refuse_marked(cloud, ~np.isfinite(cloud))
    return cloud


def read_image(sample: Any) -> Floats:
    """A copy of an image with any number of axes. An infinite pixel never enters."""
    image = _copy_as_doubles(_as_array(sample))
    if image.ndim == 0:
        raise ValueError("An image is an array of pixels, not one number. Pass a list of images.")
    _refuse_marked(image, ~(image > -np.inf))
    return image


def read_distance_matrix(sample: Any) -> Floats:
    """A read-only view of a distance matrix, which may be too large to copy. inf means no edge."""
    if sparse.issparse(sample):
        raise ValueError(
            "In a sparse matrix a missing entry could mean distance 0 or no edge. "
            "Pass a dense matrix, with inf where there is no edge."
        )
    matrix = _as_array(sample).view()
    _check_has_rows(matrix)
    if matrix.size and (fault := _fault_as_distances(matrix)):
        raise ValueError(
            f"metric='precomputed' expects distances, but this sample {fault}. "
            "Is it a point cloud or a similarity? Drop the metric, or convert it to distances."
        )
    matrix.flags.writeable = False
    return matrix


def _as_array(sample: Any) -> Floats:
    """The sample as an array of real numbers, not copied if it is one."""
    try:
        array = np.asarray(sample.toarray() if sparse.issparse(sample) else sample)
        return array if array.dtype.kind in "iuf" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A sample is an array of numbers, and this is not: {error}") from None


def _copy_as_doubles(array: Floats) -> Floats:
    Cost(f"A sample of shape {array.shape}", "Downscale or subsample it.", 10 * array.size).check()
    return array.astype(float)


def _check_has_rows(array: Floats) -> None:
    if array.ndim != 2 and array.size:
        raise ValueError(
            f"A sample has a row per point, but this has shape {array.shape}. "
            "fit, transform and explain_many take a list of samples; explain takes one."
        )


def _refuse_marked(values: Floats, is_wrong: Bools, first_row: int = 0) -> None:
    """Name the first marked value, of an array or of its rows from `first_row` on."""
    if is_wrong.any():
        place = np.unravel_index(is_wrong.argmax(), values.shape)
        where = [int(place[0]) + first_row, *map(int, place[1:])]
        raise ValueError(f"The value at {where} is {values[place]}. Drop or fill it.")


def _fault_as_distances(matrix: Floats) -> str:
    """Why this is no distance matrix, allowing for rounding; empty if it is one."""
    largest = 0.0
    for rows in row_blocks(*matrix.shape):
        block = matrix[rows]
        _refuse_marked(block, ~(block > -np.inf), rows.start)
        largest = max(largest, np.abs(block).max(initial=0, where=np.isfinite(block)))
    slack = 1e-6 * float(largest)
    if matrix.shape[0] != matrix.shape[1]:
        return f"has shape {matrix.shape}"
    if np.abs(matrix.diagonal()).max() > slack:
        return "has a non-zero diagonal"
    if not _is_symmetric(matrix, rtol=0.0, atol=slack):
        return "is not symmetric"
    if matrix.min() < -slack:
        return "has negative entries"
    return ""


def _is_hollow_square(array: Floats) -> bool:
    """Whether the array is square and has zeros on its diagonal, but not everywhere."""
    return array.shape[0] == array.shape[1] and not array.diagonal().any() and bool(array.any())


def _is_symmetric(matrix: Floats, rtol: float, atol: float) -> bool:
    return all(
        np.allclose(matrix[rows, rows.start :], matrix[rows.start :, rows].T, rtol, atol)
        for rows in row_blocks(*matrix.shape)
    )
