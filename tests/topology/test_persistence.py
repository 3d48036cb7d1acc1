import pickle

import numpy as np
import pytest
from diagram_cases import close
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tdaxai import Landscape, Persistence, datasets

SQUARE = np.array([(0, 0), (6, 0), (6, 6), (0, 6)])
CLOUD = np.random.default_rng(0).random((60, 2))
DISTANCES = cdist(CLOUD, CLOUD)


def diagram(sample, *arguments, **options):
    return Persistence(*arguments, **options).fit_transform([sample])[0]


def test_the_corners_of_a_square():
    close(diagram(SQUARE, "alpha"), [(3, 18**0.5)])
    close(diagram(SQUARE, "rips"), [(6, 72**0.5)], 1e-6)
    close(diagram(SQUARE, "rips", metric="manhattan"), [(6, 12)])
    close(diagram(cdist(SQUARE, SQUARE), "rips", metric="precomputed"), [(6, 72**0.5)], 1e-6)
    close(diagram(SQUARE, "rips", max_edge=7), [(6, np.inf)])


@pytest.mark.parametrize(("complex", "unit"), [("alpha", 0.5), ("rips", 1)])
def test_clusters_die_along_the_spanning_tree(complex, unit):
    lengths = np.sort(minimum_spanning_tree(DISTANCES).data)[::-1] * unit
    close(diagram(CLOUD, complex, dims=0)[:, 1], lengths, 1e-7)
    assert diagram(CLOUD, complex, dims=0, keep_infinite=True)[0, 1] == np.inf


def test_an_image_and_several_degrees():
    image = [[1, 1, 1, 5, 2], [1, 9, 1, 5, 5], [1, 1, 1, 5, 5]]
    close(diagram(image, "cubical", dims=[0, 1]), [(2, 5, 0), (1, 9, 1)])


def test_a_void():
    octahedron = np.vstack([np.eye(3), -np.eye(3)])
    close(diagram(octahedron, "rips", dims=2), [(2**0.5, 2)], 1e-6)
    close(diagram(octahedron, "alpha", dims=2), [((2 / 3) ** 0.5, 1)])


@pytest.mark.parametrize("complex", ["alpha", "rips"])
@pytest.mark.parametrize("cloud", [np.empty((0, 2)), [], [(1, 2)], [(1, 2)] * 3])
def test_clouds_with_nothing_in_them(complex, cloud):
    assert diagram(cloud, complex, dims=[0, 1]).shape == (0, 3)


def test_the_noise_threshold_is_fitted_once():
    everything = diagram(CLOUD, "alpha")
    step = Persistence("alpha", min_persistence="auto").fit([CLOUD])
    close(step.min_persistence_, 0.02 * np.percentile(everything[:, 1], 99))
    assert 0 < len(step.transform([CLOUD])[0]) < len(everything)
    assert not len(step.transform([CLOUD / 1000])[0])


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        (DISTANCES, {}, "is it a distance matrix"),
        (np.triu(DISTANCES), {"metric": "precomputed"}, "not symmetric"),
        (1 - DISTANCES, {"metric": "precomputed"}, "non-zero diagonal"),
        (CLOUD, {"metric": "precomputed"}, "Is it a point cloud"),
        (sparse.csr_array(DISTANCES), {"metric": "precomputed"}, "dense matrix"),
        ([(0, 1), (np.nan, 2)], {}, r"\[1, 0\] is nan"),
        ([1, 2, 3], {}, "list of samples"),
        (np.ones((30_000, 2)), {}, "at most 20,000 points"),
        (np.ones((2000, 2)), {"dims": 3}, "Subsample"),
        (np.ones((1000, 20)), {"complex": "alpha"}, "Use 'rips'"),
        (CLOUD, {"complex": "cech"}, "complex is"),
        (CLOUD, {"complex": "alpha", "metric": "cosine"}, "apply to 'rips'"),
        (CLOUD, {"max_edge": np.nan}, "max_edge is a distance"),
        (CLOUD, {"min_persistence": -1}, "min_persistence"),
    ],
)
def test_faults_and_limits_are_named(sample, options, message):
    with pytest.raises(ValueError, match=message):
        diagram(sample, **{"complex": "rips"} | options)


def test_grid_search_pickle_and_workers():
    clouds, y = datasets.make_orbits(6, 80, rates=(2.0, 4.3), random_state=0)
    model = make_pipeline(Persistence("alpha"), Landscape(grid=20), RidgeClassifier())
    grid = {"persistence__dims": [1, [0, 1]], "landscape__n_layers": [1, 3]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(clouds, y)
    copy = pickle.loads(pickle.dumps(search.best_estimator_)).set_params(persistence__n_jobs=2)
    close(copy.decision_function(clouds), search.decision_function(clouds), 0)
