"""The point clouds of the experiments in Milićević, *LandscapeSHAP* (arXiv 2609.31469)."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from tdaxai.compiled import Floats
from tdaxai.progress import progress

Seed = int | np.random.Generator | None


@progress("Making orbits")
def make_orbits(
    n_per_class: int = 100,
    n_points: int = 1000,
    rates: Sequence[float] = (2.0, 3.5, 4.0, 4.1, 4.3),
    random_state: Seed = None,
) -> tuple[Floats, NDArray[np.str_]]:
    """Make orbits of the linked twist map on the unit square (LandscapeSHAP, section 6.2).

    Parameters
    ----------
    n_per_class : int
        The number of orbits for each rate.
    n_points : int
        The number of points in an orbit.
    rates : sequence of float
        The map's parameter r, with one class for each value.
    random_state : int, Generator or None
        Seeds the starting points.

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
    orbit_rates = np.tile(np.asarray(rates, dtype=float), n_per_class)
    x, y = np.random.default_rng(random_state).random((2, len(orbit_rates)))
    clouds = np.empty((len(orbit_rates), n_points, 2))
    for step in range(n_points):
        x = (x + orbit_rates * y * (1 - y)) % 1
        y = (y + orbit_rates * x * (1 - x)) % 1
        clouds[:, step, 0] = x
        clouds[:, step, 1] = y
    labels = np.array([f"r={rate}" for rate in orbit_rates])
    return clouds, labels


def curved_disc(
    curvature: float, n_points: int = 1000, random_state: Seed = None
) -> tuple[Floats, Floats]:
    """Draw uniform points on a disc of constant curvature (LandscapeSHAP, section 6.1).

    Parameters
    ----------
    curvature : float
        Positive for a sphere, 0 for the plane, and negative for a hyperbolic plane. It is under
        π², since the disc has radius 1.
    n_points : int
    random_state : int, Generator or None

    Returns
    -------
    chart : ndarray of shape (n_points, 2)
        Positions for drawing: stereographic, flat or Poincaré.
    distances : ndarray of shape (n_points, n_points)
        Distances along the surface.

    Examples
    --------
    >>> chart, distances = curved_disc(-2, n_points=50, random_state=0)
    >>> chart.shape, bool(distances.max() <= 2)
    ((50, 2), True)
    """
    if not curvature < np.pi**2:
        raise ValueError(f"A disc of radius 1 needs a curvature under π², not {curvature}.")
    area_shares, turns = np.random.default_rng(random_state).random((2, n_points))
    angles = 2 * np.pi * turns
    # The area of a disc is π times the square of its chord, whatever the curvature.
    chords_to_centre = np.sqrt(area_shares) * _chord_of_unit_arc(curvature)
    radii = chords_to_centre / np.sqrt(1 - curvature / 4 * chords_to_centre**2)
    chart = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    stretch = np.sqrt(1 + curvature / 4 * radii**2)
    chords = cdist(chart, chart) / np.outer(stretch, stretch)
    return chart, _arcs_over(chords, curvature)


def make_curved_discs(
    curvatures: Iterable[float], n_points: int = 1000, random_state: Seed = None
) -> Iterator[Floats]:
    """Make one `curved_disc` for each curvature.

    Parameters
    ----------
    curvatures : iterable of float
    n_points : int
    random_state : int, Generator or None

    Returns
    -------
    iterator of ndarray
        The distance matrices. Each is made when it is asked for, since they are large.

    Examples
    --------
    >>> [matrix.shape for matrix in make_curved_discs([-2, 2], n_points=50, random_state=0)]
    [(50, 50), (50, 50)]
    """
    rng = np.random.default_rng(random_state)
    return (curved_disc(curvature, n_points, rng)[1] for curvature in curvatures)


def _chord_of_unit_arc(curvature: float) -> float:
    """The straight distance between two points that are 1 apart along the surface."""
    if curvature == 0:
        return 1.0
    half_root = np.sqrt(abs(curvature)) / 2
    sine = np.sin if curvature > 0 else np.sinh
    return sine(half_root) / half_root


def _arcs_over(chords: Floats, curvature: float) -> Floats:
    """Distances along the surface, from straight ones."""
    if curvature == 0:
        return chords
    half_root = np.sqrt(abs(curvature)) / 2
    arcsine = np.arcsin if curvature > 0 else np.arcsinh
    return arcsine(half_root * chords) / half_root
