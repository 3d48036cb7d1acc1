import copy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import tdaxai as tx
from tdaxai.widgets import DiagramExplorer


@pytest.fixture(scope="module")
def orbits():
    clouds, y = tx.datasets.make_orbits(5, 120, rates=(2.5, 4.0, 4.3), random_state=1)
    front = make_pipeline(tx.Persistence("alpha", dims=1), tx.Landscape(4, 20))
    heads = {"linear": LinearSVC(C=1e3, dual=False), "rbf": SVC(C=10)}
    models = {
        name: make_pipeline(clone(front), head).fit(clouds, y) for name, head in heads.items()
    }
    return {name: tx.DiagramExplainer(model) for name, model in models.items()}, clouds, y


@pytest.fixture
def view(orbits, opened):
    return opened(tx.explore(*orbits, n_samples=64))


def chart(view, title):
    return next(panel.chart for panel in view.wait().panels if panel.chart.title == title)


@pytest.mark.parametrize("method", ["auto", "sampling", "plain"])
def test_it_ends_on_what_explain_gives(view, orbits, method):
    view.model, view.sample, view.method, view.target = "rbf", 4, method, "r=4.3"
    expected = orbits[0]["rbf"].explain(orbits[1][4], method=method, n_samples=64, target="r=4.3")
    np.testing.assert_array_equal(view.wait().explanation.values, expected.values)


def test_removing_points_holds_the_class_and_keeps_the_rows(view, orbits):
    whole, model = view.wait().explanation, orbits[0]["linear"].model
    view.removed = gone = tuple(range(10))
    result, rest = view.wait().explanation, [whole.points[10:]]
    margins = model[1].decision_function(model[0][1].transform(rest))[0]
    assert result.target == whole.target
    assert result.prediction == pytest.approx(margins[list(model.classes_).index(whole.target)])
    assert len(result.values) == len(whole.values)
    assert not result.values[list(gone)].any()
    assert f"predicts {model.classes_[margins.argmax()]}" in view.describe()[1]
    view.sample = 1
    assert view.removed == ()


def test_flows_through_parts_of_the_landscape_add_up(view):
    whole, parts = view.wait().explanation.values, []
    for view.layers in ((1, 1), (2, 4)):
        for view.nodes in ((0, 7), (8, 19)):
            parts.append(view.wait().explanation.values)
    np.testing.assert_allclose(sum(parts), whole, atol=1e-12)
    assert all(part.any() for part in parts)


def test_a_refit_explains_a_copy(view, orbits):
    explainers, clouds, y = orbits
    model = explainers["linear"].model
    before = copy.deepcopy(model)
    view.n_layers, view.n_nodes = 2, 10
    small = clone(model).set_params(pipeline__landscape__n_layers=2, pipeline__landscape__grid=10)
    expected = tx.DiagramExplainer(small.fit(clouds, y)).explain(clouds[0])
    np.testing.assert_allclose(view.wait().explanation.values, expected.values, atol=1e-9)
    np.testing.assert_array_equal(model.decision_function(clouds), before.decision_function(clouds))


def test_the_selection_is_shared_and_its_cycle_drawn(view, orbits):
    view.selected, view.tab = 2, "Landscape"
    birth, death = view.wait().explanation.points[2]
    assert chart(view, "Diagram").layers["selected"].xy.tolist() == [[birth, death]]
    assert chart(view, "Landscape").layers["tent"].curves[0][[0, 2], 0].tolist() == [birth, death]
    drawn = chart(view, "Data").layers["births"].curves[0]
    support = orbits[1][0][orbits[0]["linear"].cycles(orbits[1][0])[2].support]
    assert set(map(tuple, drawn[np.isfinite(drawn[:, 0])])) == set(map(tuple, support))


def test_a_race_measures_both_samplers_against_the_exact_values(view):
    view.race = True
    errors = chart(view, "Error")
    assert list(errors.legend) == ["fast", "plain", "1/√n"]
    assert all(curve[-1, 1] < curve[0, 1] for curve in errors.layers["runs"].curves)


def test_the_side_tabs_follow_the_controls(view, orbits):
    view.tab = "Data set"
    assert chart(view, "Class r=4.3").note.endswith("mean of 5 diagrams.")
    view.tab, view.sample = "Compare", 3
    target = view.wait().explanation.target
    other = orbits[0]["rbf"].explain(orbits[1][3], target=target)
    np.testing.assert_array_equal(chart(view, "Agreement").layers["players"].xy[:, 1], other.values)


def test_an_error_shows_and_a_good_setting_clears_it(view):
    view.model, view.method = "rbf", "exact"
    with pytest.raises(ValueError, match="coalitions"):
        view.wait()
    assert view.explanation is None
    assert "coalitions" in view.children[1].value
    view.method = "auto"
    assert view.wait().explanation.n_samples >= 64


RING = np.column_stack([np.cos(np.arange(12)), np.sin(np.arange(12))])
RNG = np.random.default_rng(0)
SAMPLES = {
    "empty diagram": (tx.Persistence("alpha"), [np.eye(2), RING]),
    "one point": (tx.Persistence("rips", dims=[0, 1], keep_infinite=True), [RING[:1], RING]),
    "voids": (tx.Persistence("alpha", dims=[0, 1, 2]), RNG.normal(size=(2, 200, 3))),
    "line": (tx.Persistence("rips", dims=0), RNG.normal(size=(2, 9, 1))),
    "distances": (
        tx.Persistence("rips", metric="precomputed"),
        list(tx.datasets.make_curved_discs([0, 1], 40, 0)),
    ),
    "image": (tx.Persistence("cubical", dims=[0, 1], keep_infinite=True), RNG.random((2, 50, 80))),
    "volume": (tx.Persistence("cubical", dims=[1, 2]), RNG.random((2, 5, 6, 7))),
    "signal": (tx.Persistence("cubical", dims=0), RNG.random((2, 30))),
    "diagrams": ("passthrough", [[(0, 1), (0, np.inf), (0, 1)], [(0.2, 0.7)]]),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_kind_of_sample_draws(opened, kind):
    front, samples = SAMPLES[kind]
    model = make_pipeline(front, tx.Landscape(3, 12), LogisticRegression()).fit(samples, [0, 1])
    view = opened(DiagramExplorer(tx.DiagramExplainer(model), samples, [0, 1]))
    for name, value in [
        ("scale", 0.4),
        ("selected", 0),
        ("heat", True),
        ("tab", "Landscape"),
        ("tab", "Data set"),
        ("race", True),
    ]:
        setattr(view, name, value)
        assert view.wait().explanation.prediction == pytest.approx(
            model.decision_function(samples)[0]
        )
    assert view.to_figure()._repr_png_().startswith(b"\x89PNG")
    live = [layer for layer in chart(view, "Diagram").layers.values() if hasattr(layer, "sizes")]
    assert sum(len(layer.xy) for layer in live) <= 501
