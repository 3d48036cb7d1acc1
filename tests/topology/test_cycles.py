"""Representatives, checked by linear algebra over Z/2 on complexes built here."""

import itertools
from collections import Counter

import gudhi
import numpy as np
import pytest
from diagram_cases import close
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist

from tdaxai import Persistence
from tdaxai.topology.cycles import Cycles
from tdaxai.topology.diagram import read_diagram

RNG = np.random.default_rng(0)
SPHERE = RNG.normal(size=(22, 3))
SPHERE /= np.linalg.norm(SPHERE, axis=1, keepdims=True)
CLOUDS = {
    "random": (RNG.random((40, 2)), 1),
    "lattice": (np.array(list(itertools.product(range(4), repeat=2)), dtype=float), 1),
    "duplicates": (RNG.random((25, 2))[RNG.integers(25, size=45)], 1),
    "space": (RNG.random((35, 3)), 1),
    "sphere": (SPHERE, 2),
}


def cycles_of(sample, *arguments, **options):
    step = Persistence(*arguments, **options)
    diagram = read_diagram(step.fit_transform([sample])[0])
    assert len(diagram)
    return diagram.points, Cycles(step.filtration(), sample, diagram)


def entry_times(cloud, complex, top):
    if complex == "rips":
        subsets = (itertools.combinations(range(len(cloud)), size) for size in (top, top + 1))
        return {s: pdist(cloud[list(s)]).max() for s in itertools.chain(*subsets)}
    tree = gudhi.AlphaComplex(points=cloud).create_simplex_tree()
    return {tuple(simplex): value**0.5 for simplex, value in tree.get_simplices()}


def faces(simplex):
    return itertools.combinations(simplex, len(simplex) - 1)


def filled_at(chain, times):
    """The first time at which the chain is a sum of boundaries."""
    size, basis, chain = len(chain[0]) + 1, {}, set(chain)
    for cell in sorted((cell for cell in times if len(cell) == size), key=times.get):
        column = set(faces(cell))
        while column and max(column) in basis:
            column ^= basis[max(column)]
        if column:
            basis[max(column)] = column
        while chain and max(chain) in basis:
            chain ^= basis[max(chain)]
        if not chain:
            return times[cell]
    return np.inf


@pytest.mark.parametrize("complex", ["alpha", "rips"])
@pytest.mark.parametrize("name", CLOUDS)
def test_a_cycle_is_born_at_the_birth_and_filled_at_the_death(name, complex):
    cloud, degree = CLOUDS[name]
    points, cycles = cycles_of(cloud, complex, dims=[degree])
    distinct, renamed = np.unique(cloud, axis=0, return_inverse=True)
    times = entry_times(distinct, complex, degree + 1)
    chains = [sorted(map(tuple, np.sort(renamed[cycle.cells]).tolist())) for cycle in cycles]
    assert len(set(map(tuple, chains))) == len(points)
    for point, chain in zip(points, chains, strict=True):
        ends = Counter(face for cell in chain for face in faces(cell))
        assert all(count % 2 == 0 for count in ends.values())
        close([max(map(times.get, chain)), filled_at(chain, times)], point, 1e-6)


@pytest.mark.parametrize("complex", ["alpha", "rips"])
@pytest.mark.parametrize("age", [-1, 0.5, 2])
def test_the_outline_at_a_scale_exists_by_then_and_is_filled_at_the_death(age, complex):
    cloud = CLOUDS["random"][0]
    (points, cycles), times = cycles_of(cloud, complex, dims=[1]), entry_times(cloud, complex, 2)
    outlines = [cycles.at(row, b + age * (d - b)).cells for row, (b, d) in enumerate(points)]
    for (birth, death), outline in zip(points, outlines, strict=True):
        chain = list(map(tuple, np.sort(outline).tolist()))
        assert max(map(times.get, chain)) <= birth + np.clip(age, 0, 1) * (death - birth) + 1e-6
        close(filled_at(chain, times), death, 1e-6)
    assert (sum(map(len, outlines)) < sum(len(cycle.cells) for cycle in cycles)) == (age > 0)


@pytest.mark.parametrize("max_edge", [0.25, 0.3, 0.35])
def test_a_bar_cut_short_has_a_loop_that_is_still_open(max_edge):
    cloud = CLOUDS["random"][0]
    points, cycles = cycles_of(cloud, "rips", dims=[1], max_edge=max_edge)
    times = {s: t for s, t in entry_times(cloud, "rips", 2).items() if t <= max_edge}
    assert np.isinf(points).any()
    for point, cycle in zip(points, cycles, strict=True):
        chain = list(map(tuple, np.sort(cycle.cells).tolist()))
        close([max(map(times.get, chain)), filled_at(chain, times)], point, 1e-6)


def test_a_loop_that_no_edge_ever_fills():
    ring = np.array([[0, 1, np.inf, 2], [1, 0, 1, np.inf], [np.inf, 1, 0, 1], [2, np.inf, 1, 0]])
    points, cycles = cycles_of(ring, "rips", dims=[1], metric="precomputed")
    assert points.tolist() == [[2, np.inf]] and len(cycles[0].cells) == 4
    assert np.isfinite(cycles.positions).all()


@pytest.mark.parametrize(("complex", "unit"), [("alpha", 2), ("rips", 1)])
def test_a_cluster_is_a_component_just_before_it_merges(complex, unit):
    cloud = CLOUDS["random"][0]
    points, cycles = cycles_of(cloud, complex, dims=[0], keep_infinite=True)
    for (_, death), cycle in zip(points, cycles, strict=True):
        labels = connected_components(cdist(cloud, cloud) < unit * death - 1e-6)[1]
        assert cycle.support.tolist() == np.flatnonzero(labels == labels[cycle.support[0]]).tolist()
        assert death == np.inf or labels[0] != labels[cycle.support[0]]


@pytest.mark.parametrize("levels", [4, 10**6])
def test_pixels(levels):
    image = np.random.default_rng(1).integers(levels, size=(12, 14)).astype(float)
    points, cycles = cycles_of(image, "cubical", dims=[0, 1])
    for (birth, death), cycle in zip(points, cycles, strict=True):
        chosen = np.isin(np.arange(image.size), cycle.support).reshape(image.shape)
        if cycle.dim == 0:
            assert image[chosen].min() == birth and image[chosen].max() <= death
            assert ndimage.label(chosen, np.ones((3, 3)))[1] == 1
        else:
            assert image[chosen].max() == birth
            assert image[ndimage.binary_fill_holes(chosen) & ~chosen].max() == death


def test_a_masked_pixel_makes_a_hole_that_never_closes():
    image = np.ones((3, 4))
    image[1, 1] = np.inf
    points, cycles = cycles_of(image, "cubical", dims=[1])
    assert points.tolist() == [[1, np.inf]] and 5 not in cycles[0].support


@pytest.mark.parametrize(
    ("sample", "complex"), [(CLOUDS["space"][0], "alpha"), (RNG.random((9, 9)), "cubical")]
)
def test_the_heat_map_keeps_the_total(sample, complex):
    points, cycles = cycles_of(sample, complex, dims=[0, 1])
    values = np.arange(len(points)) - 3.0
    close(cycles.heat_map(values).sum(), values.sum())
    assert np.flatnonzero(cycles.heat_map(values == 0)).tolist() == cycles[3].support.tolist()


def test_positions_and_edges():
    cloud = CLOUDS["random"][0]
    cycles = cycles_of(cdist(cloud, cloud), "rips", dims=[1], metric="precomputed")[1]
    close(pdist(cycles.positions), pdist(cloud))
    edges = cycles_of(cloud, "alpha", dims=[1])[1].edges_until(0.1)
    expected = [s for s, t in entry_times(cloud, "alpha", 2).items() if len(s) == 2 and t <= 0.1]
    assert sorted(map(tuple, edges.tolist())) == sorted(expected)
