"""Rips with `max_edge` stores only near pairs, and gives what ripser gives on the full matrix."""

import numpy as np
import pytest
import ripser
from diagram_cases import close
from gudhi.sklearn import RipsPersistence
from scipy.spatial.distance import cdist, pdist, squareform

from tdaxai import Persistence
from tdaxai.topology import distances, projection
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import read_diagram

RNG = np.random.default_rng(0)
CLOUD = RNG.random((70, 3)) * (1, 2, 3)
CLOUD[60:] = CLOUD[:10]
METRICS = [
    "euclidean",
    "chebyshev",
    "cosine",
    "correlation",
    "canberra",
    "seuclidean",
    "mahalanobis",
    lambda first, second: np.abs(first - second).sum() ** 0.5,
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ENTRIES", 600)


def ordered(bars):
    return np.array(sorted(map(tuple, bars))).reshape(-1, 2)


def assert_same_bars(diagram, expected):
    for degree, bars in enumerate(expected):
        found = ordered(diagram[diagram[:, 2] == degree, :2])
        np.testing.assert_allclose(found, ordered(bars), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("share", [0.02, 0.2, 1.0])
@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_gives_ripsers_diagram_and_a_cycle_for_each_bar(metric, share):
    lengths = pdist(CLOUD, metric)
    # This max_edge is the length of an edge, which must still enter.
    max_edge = np.inf if share == 1 else np.sort(lengths)[int(share * len(lengths))]
    matrix = squareform(lengths)
    expected = ripser.ripser(matrix, 2, max_edge, distance_matrix=True)["dgms"]
    for sample, given in ((CLOUD, metric), (matrix, "precomputed")):
        step = Persistence("rips", [0, 1, 2], given, max_edge=max_edge, keep_infinite=True)
        [diagram] = step.fit_transform([sample])
        assert_same_bars(diagram, expected)
        cycles = Cycles(step.filtration(), sample, read_diagram(diagram))
        for (birth, _, degree), cycle in zip(diagram, cycles, strict=True):
            if degree == 1:
                close(matrix[*cycle.cells.T].max(), birth, 1e-6)


def test_infinite_distances_are_missing_edges():
    matrix = cdist(CLOUD, CLOUD)
    expected = ripser.ripser(matrix, 1, 0.6, distance_matrix=True)["dgms"]
    matrix[matrix > 0.6] = np.inf
    step = Persistence("rips", [0, 1], "precomputed", keep_infinite=True)
    assert_same_bars(step.fit_transform([matrix])[0], expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64, object])
def test_a_matrix_of_any_type_is_read_and_left_as_it_was(dtype):
    ring = np.array([[0, 1, 2, 1], [1, 0, 1, 2], [2, 1, 0, 1], [1, 2, 1, 0]], dtype=dtype)
    before = ring.copy()
    close(Persistence("rips", metric="precomputed").fit_transform([ring])[0], [(1, 2)])
    assert ring.flags.writeable and np.array_equal(ring, before)


def test_a_fault_in_a_late_block_is_found():
    matrix = cdist(CLOUD, CLOUD)
    step = Persistence("rips", metric="precomputed")
    matrix[65, 40] += 1
    with pytest.raises(ValueError, match="not symmetric"):
        step.fit_transform([matrix])
    matrix[65, 40] = np.nan
    with pytest.raises(ValueError, match=r"\[65, 40\] is nan"):
        step.fit_transform([matrix])


@pytest.mark.parametrize("n_axes", [1, 2])
def test_landmarks_place_all_points_of_a_flat_cloud(monkeypatch, n_axes):
    monkeypatch.setattr(projection, "MAX_LANDMARKS", 8)
    flat = CLOUD[:, :n_axes]
    close(pdist(projection.project_distances(cdist(flat, flat))), pdist(flat), 1e-7)


def test_a_diagram_over_another_field_is_refused_by_name():
    """The projective plane has a loop whose double is a boundary, so the field matters."""
    lines = np.random.default_rng(3).normal(size=(45, 3))
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    angles = squareform(np.arccos(np.abs(1 - pdist(lines, "cosine"))))
    filtration = Persistence("rips", metric="precomputed").filtration()

    def cycles_over(field):
        step = RipsPersistence(1, input_type="full distance matrix", homology_coeff_field=field)
        [bars] = step.fit_transform([angles])
        return len(bars), Cycles(filtration, angles, read_diagram({1: bars}))

    n_bars, cycles = cycles_over(2)
    assert len(cycles) == n_bars > 0
    with pytest.raises(ValueError, match="homology_coeff_field=2"):
        cycles_over(11)
