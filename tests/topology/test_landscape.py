import pickle

import brute_force
import numpy as np
import pytest
from diagram_cases import GRID, close, quick, random_diagram, tied_diagrams
from gudhi import representations
from hypothesis import given
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tdaxai import EulerCurve, Landscape, TotalPersistence


@quick
@given(tied_diagrams)
def test_values_against_sorting(diagram):
    [values] = Landscape(3, GRID).fit_transform([diagram])
    close(values, brute_force.landscape(diagram, GRID, 3).ravel(), 0)


def test_values_are_gudhis_without_root_two():
    diagrams = [random_diagram(200, seed) for seed in range(3)]
    theirs = representations.Landscape(15, 37).fit(diagrams)
    close(Landscape(15, theirs.grid_).fit_transform(diagrams) * 2**0.5, theirs.transform(diagrams))


def test_an_infinite_bar_keeps_rising_and_leaves_the_grid_alone():
    diagram = [(0, 1), (0, 2), (0, np.inf)]
    landscape = Landscape(1, 3, spacing="uniform").fit([diagram])
    close(landscape.grid_, [0, 1, 2])
    close(landscape.transform([diagram]), [[0, 1, 2]])


def test_columns_go_by_degree_then_layer_then_grid_point():
    diagram = {1: [(0, 8), (0, 5)], 0: [(0, 4)]}
    landscape = Landscape(2, [1, 3]).fit([diagram])
    close(landscape.transform([diagram]), [[1, 1, 0, 0, 1, 3, 1, 2]])
    assert landscape.get_feature_names_out()[6] == "H1_layer2_node0"
    close(Landscape(2, [1, 3], dims=1).fit_transform([diagram, diagram[1]]), [[1, 3, 1, 2]] * 2)
    with pytest.raises(ValueError, match="does not say which degree"):
        landscape.transform([diagram[1]])
    with pytest.raises(ValueError, match="one unnamed degree"):
        Landscape().fit([diagram[1]]).transform([diagram])


def test_the_adaptive_grid_misses_fewer_short_bars():
    diagram = np.vstack([random_diagram(500) / 40, (0, 5)])
    missed = {}
    for spacing in ("adaptive", "uniform"):
        grid = Landscape(grid=50, spacing=spacing).fit([diagram]).grid_
        missed[spacing] = np.mean(~((diagram[:, :1] < grid) & (grid < diagram[:, 1:])).any(axis=1))
    assert missed["adaptive"] < 0.05 < 0.3 < missed["uniform"]


@pytest.mark.parametrize("step", [Landscape(2, 7), EulerCurve(5), TotalPersistence([1, 2])])
def test_clone_and_pickle(step):
    diagrams = [{0: random_diagram(5), 1: random_diagram(4, 1)}, []]
    values = clone(step).fit_transform(diagrams)
    assert values[0].any() and not values[1].any()
    close(pickle.loads(pickle.dumps(clone(step).fit(diagrams))).transform(diagrams), values)
    with pytest.raises(NotFittedError):
        step.transform(diagrams)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_layers": 0}, "n_layers"),
        ({"grid": [2, 1]}, "rising order"),
        ({"spacing": "log"}, "spacing"),
        ({"dims": "H1"}, "dims is a degree"),
        ({"n_layers": 10**4, "grid": 10**4}, "fewer layers"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        Landscape(**options).fit([[(0, 1)]])


def test_summaries_refuse_what_they_cannot_sum():
    with pytest.raises(ValueError, match="needs them"):
        EulerCurve([1]).fit_transform([[(0, 2)]])
