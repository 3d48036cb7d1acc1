"""The point clouds of the LandscapeSHAP paper's experiments."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from tdaxai.compiled import Floats


def make_orbits(
    n_per_class: int = 100,
    n_points: int = 1000,
    rates: Sequence[float] = (2.0, 3.5, 4.0, 4.1, 4.3),
    random_state: int | None = None,
) -> tuple[Floats, Any]:
    """Orbits of the linked twist map on the unit square (section 6.2 of the paper).

    Returns
    -------
    clouds : ndarray of shape (orbits, n_points, 2)
    labels : ndarray of str
        Each orbit's rate, such as ``"r=4.3"``. The classes take turns.

    Examples
    --------
    >>> clouds, labels = make_orbits(n_per_class=2, random_state=0)
    >>> clouds.shape, labels[:2].tolist()
    ((10, 1000, 2), ['r=2.0', 'r=3.5'])
    """
    rate = np.tile(np.asarray(rates, dtype=float), n_per_class)
    x, y = np.random.default_rng(random_state).random((2, len(rate)))
    clouds = np.empty((len(rate), n_points, 2))
    for step in range(n_points):
        x = (x + rate * y * (1 - y)) % 1
        y = (y + rate * x * (1 - x)) % 1
        clouds[:, step, 0] = x
        clouds[:, step, 1] = y
    return clouds, np.array([f"r={value}" for value in rate])


def curved_disc(
    curvature: float, n_points: int = 1000, random_state: Any = None
) -> tuple[Floats, Floats]:
    """Uniform points on a disc of radius 1 and constant curvature (section 6.1 of the paper).

    Returns
    -------
    chart : ndarray of shape (n_points, 2)
        Positions for drawing: stereographic, flat or Poincaré.
    distances : ndarray of shape (n_points, n_points)
        Distances along the surface.
    """
    if not curvature < np.pi**2:
        raise ValueError(f"A disc of radius 1 needs a curvature under π², not {curvature}.")
    area, turn = np.random.default_rng(random_state).random((2, n_points))
    half = np.sqrt(abs(curvature)) / 2
    # In the chart, with lengths in units of 1 / half, the sphere and the plane share one formula.
    sine = np.sqrt(area) * ((np.sin if curvature > 0 else np.sinh)(half) / half if half else 1.0)
    radius = sine / np.sqrt(1 - curvature / 4 * sine**2)
    chart = radius[:, None] * np.column_stack([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)])
    stretch = np.sqrt(1 + curvature / 4 * radius**2)
    chords = cdist(chart, chart) / np.outer(stretch, stretch)
    arc = np.arcsin if curvature > 0 else np.arcsinh
    return chart, arc(half * chords) / half if half else chords


def make_curved_discs(
    curvatures: Any, n_points: int = 1000, random_state: int | None = None
) -> Iterator[Floats]:
    """The distance matrix of one `curved_disc` per curvature, made only when it is asked for.

    Examples
    --------
    >>> [matrix.shape for matrix in make_curved_discs([-2, 2], n_points=50, random_state=0)]
    [(50, 50), (50, 50)]
    """
    rng = np.random.default_rng(random_state)
    return (curved_disc(curvature, n_points, rng)[1] for curvature in curvatures)
