"""The distances within a sample, a few rows at a time, so that no n × n array is needed."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.distance import cdist, pdist

from tdaxai.compiled import Floats

Metric = str | Callable[..., float]

BLOCK_ENTRIES = 2_000_000
# Points with more coordinates than this get smaller blocks, so that no block takes long.
CHEAP_COORDINATES = 100

_SCIKIT_LEARN_NAMES = {"manhattan": "cityblock", "l1": "cityblock", "l2": "euclidean"}


def row_blocks(n_rows: int, row_size: int) -> Iterator[slice]:
    """Consecutive ranges of rows that each hold about `BLOCK_ENTRIES` entries."""
    height = max(BLOCK_ENTRIES // max(row_size, 1), 1)
    for start in range(0, n_rows, height):
        yield slice(start, min(start + height, n_rows))


def distance_blocks(data: Floats, metric: Metric) -> Iterator[tuple[slice, Floats]]:
    """The upper triangle of the distance matrix, in single precision as ripser has it.

    Yields
    ------
    rows : slice
        A range of points.
    block : ndarray
        Their distances to the points from ``rows.start`` on, with NaN on and below the diagonal.
    """
    n_points, n_columns = data.shape
    if metric == "precomputed":
        for rows in row_blocks(n_points, n_points):
            block = data[rows, rows.start :].astype(np.float32)
            height = len(block)
            block[:, :height][np.tri(height, dtype=bool)] = np.nan
            yield rows, block
        return
    if isinstance(metric, str):
        metric = _SCIKIT_LEARN_NAMES.get(metric, metric)
    parameters = _fitted_parameters(data, metric)
    for rows in row_blocks(n_points, n_points * (n_columns // CHEAP_COORDINATES + 1)):
        within = pdist(data[rows], metric, **parameters)
        beyond = cdist(data[rows], data[rows.stop :], metric, **parameters)
        if np.isnan(within).any() or np.isnan(beyond).any():
            raise ValueError(f"The metric {metric!r} is undefined for some pair of points.")
        height = len(beyond)
        block = np.full((height, n_points - rows.start), np.nan, dtype=np.float32)
        block[:, :height][~np.tri(height, dtype=bool)] = within
        block[:, height:] = beyond
        yield rows, block


def enclosing_radius(data: Floats, metric: Metric) -> float:
    """The least distance within which one point reaches all others."""
    farthest = np.zeros(len(data), dtype=np.float32)
    for rows, block in distance_blocks(data, metric):
        onwards = slice(rows.start, None)
        farthest[rows] = np.fmax(farthest[rows], np.fmax.reduce(block, axis=1))
        farthest[onwards] = np.fmax(farthest[onwards], np.fmax.reduce(block, axis=0))
    return float(farthest.min())


def _fitted_parameters(cloud: Floats, metric: Metric) -> dict[str, Floats]:
    """What SciPy fits to the points that it is given, which here must be the whole cloud."""
    name = str(getattr(metric, "__name__", metric)).lower()
    if name in ("seuclidean", "se", "s"):
        return {"V": cloud.var(axis=0, ddof=1)}
    # With too few points for a covariance, SciPy says so itself.
    if name in ("mahalanobis", "mahal", "mah") and len(cloud) > cloud.shape[1]:
        return {"VI": np.linalg.inv(np.atleast_2d(np.cov(cloud.T))).T}
    return {}
