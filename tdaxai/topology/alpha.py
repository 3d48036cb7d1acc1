"""The alpha filtration of a point cloud, measured in radii."""

import math

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.topology.cells import Cells, tree_cells
from tdaxai.topology.costs import Cost
from tdaxai.topology.gudhi_calls import alpha_bars, alpha_tree
from tdaxai.topology.reduction import Classes, find_classes

MAX_SIMPLICES = 100_000_000

# Measured by benchmarks/diagram_limits.py.
BYTES_PER_SIMPLEX = 340
SECONDS_PER_SIMPLEX_AND_AXIS = 4e-6

WAY_OUT = "Use 'rips', subsample, or reduce the dimension first."


def bars(cloud: Floats, degrees: list[int]) -> list[Floats]:
    """The (birth, death) pairs of each degree."""
    return _cost(cloud).run(alpha_bars, cloud, degrees)


def classes(cloud: Floats, degrees: list[int]) -> dict[int, Classes]:
    """The classes of each degree."""
    return _cost(cloud).run(_classes, cloud, degrees)


def seconds(n_points: int, n_axes: int) -> float:
    """A generous guess at the time for a cloud's persistence."""
    return SECONDS_PER_SIMPLEX_AND_AXIS * n_axes * count_simplices(n_points, n_axes)


def count_simplices(n_points: int, n_axes: int) -> float:
    """An upper estimate of the number of simplices in the Delaunay complex of scattered points.

    It is fitted to Gaussian clouds in 2 to 16 dimensions. An endless cloud has about d! 1.7^d
    simplices for each point, and a small one has fewer, since much of it is boundary.
    """
    log_endless = max(math.lgamma(n_axes + 1) + n_axes * math.log(1.7), math.log(2))
    boundary = 0.021 / n_points**0.126 + 0.909 / n_points
    log_per_point = 1 / (1 / log_endless + boundary)
    margin = 1 + n_axes / 20
    log_count = math.log(margin * n_points) + log_per_point
    log_subsets = n_points * math.log(2)
    # The cap only keeps the result a float; it is far past any limit.
    return math.exp(min(log_count, log_subsets, 100.0))


def _cost(cloud: Floats) -> Cost:
    n_points, n_axes = cloud.shape
    subject = f"An alpha complex on {n_points:,} points in {n_axes} dimensions"
    n_simplices = count_simplices(n_points, n_axes)
    if n_simplices > MAX_SIMPLICES:
        raise ValueError(f"{subject} would have over {MAX_SIMPLICES:,} simplices. {WAY_OUT}")
    return Cost(subject, WAY_OUT, BYTES_PER_SIMPLEX * n_simplices, seconds(n_points, n_axes))


def _classes(cloud: Floats, degrees: list[int]) -> dict[int, Classes]:
    tree, rows = alpha_tree(cloud)
    cells = [
        Cells(np.sqrt(squared.values), squared.faces, rows[squared.support])
        for squared in tree_cells(tree, max(degrees) + 1)
    ]
    return {degree: find_classes(cells, degree) for degree in degrees}
