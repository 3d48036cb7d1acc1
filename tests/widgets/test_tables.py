"""The two explorers for tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tdaxai as tx
from tdaxai.widgets import PathExplorer, TopShapExplorer

WIDE = np.random.default_rng(0).normal(size=(60, 400))


def decaying(rows):
    return rows @ 0.8 ** np.arange(400) + rows[:, 0] * rows[:, 1]


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "town": rng.choice(["a", "b"], 90),
            "u": rng.normal(size=90),
            "n": rng.integers(0, 9, 90),
            "v": rng.normal(size=90),
        }
    )
    X.loc[5, "u"] = np.nan
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder="passthrough"
    )
    model = make_pipeline(encode, RandomForestClassifier(5, random_state=0))
    return model.fit(X, np.array(["low", "mid", "high"])[X.n // 3]), X


@pytest.mark.parametrize(
    "state",
    [
        {},
        {"k": 2, "confidence": 0.8, "warm_up": 8},
        {"k": None, "n_samples": 30},
        {"method": "plain", "n_samples": 120},
    ],
)
def test_topshap_ends_on_what_explain_gives(opened, state):
    explainer = tx.TopShapExplainer(decaying, WIDE)
    view = opened(tx.explore(explainer, WIDE, sample=3))
    for name, value in state.items():
        setattr(view, name, value)
    view.selected, view.tab = 399, "Prediction"
    np.testing.assert_array_equal(
        view.wait().explanation.values, explainer.explain(WIDE[3], **state).values
    )
    assert list(view.panels[0].chart.y.ticks.values())[-1] == "x399"


def test_scrubbing_back_brings_pruned_features_back(opened):
    explainer = tx.TopShapExplainer(decaying, WIDE, method="plain", n_samples=150)
    view = opened(TopShapExplorer(explainer, WIDE)).wait()
    assert len(view.explanation.top) < 20
    view.player.frame = 3
    assert len(view.wait().explanation.top) == 400


def test_dragged_ends_are_explained(opened):
    explainer = tx.PathExplainer(lambda rows: rows[:, 0] ** 2 * rows[:, 1], [[5, 5], [1, 0]])
    view = opened(tx.explore(explainer, [[3, 3]], point=(1, 1), reference=(0, 0), population=False))
    np.testing.assert_allclose(view.wait().explanation.values, [2 / 3, 1 / 3], atol=1e-3)
    view.path = "interventional"
    np.testing.assert_allclose(view.wait().explanation.values, [0.5, 0.5])
    view.population = True
    assert view.wait().explanation.base_value == 62.5
    mark, axis = view.panels[0].marks["point"], view.panels[0].chart.x
    mark.x = [10**6]
    assert view.wait().point == pytest.approx((axis.high, 1), abs=1e-5)


def test_a_drag_holds_the_class_on_a_table_with_text_and_gaps(opened, mixed):
    model, X = mixed
    rows = pd.concat([X[X.n == 8][:1].assign(town="new"), X[5:6]])
    view = opened(
        PathExplorer(tx.PathExplainer(model, X), rows, show_serial=True, show_likely=True)
    )
    assert view.wait().explanation.target == "high"
    assert "fixed at the point's values" in view.panels[0].chart.note
    view.panels[0].marks["point"].y = [0.0]
    moved = rows[:1].assign(n=view.wait().point[2])
    assert model.predict(moved)[0] != view.explanation.target == "high"
    assert view.explanation.prediction == pytest.approx(model.predict_proba(moved)[0, 0])
    view.features, view.population, view.tab = (3, 1), True, "Distance from the data"
    assert len(view.wait().panels[-1].chart.y.ticks) == 4
    view.sample = 1
    assert "lacks one of these features" in view.wait().panels[0].chart.note


def test_an_own_path_and_a_single_feature(opened):
    explainer = tx.PathExplainer(
        lambda rows: rows[:, 0] ** 2, [[0.0]], path=lambda a, b: [a, 2 * b, b]
    )
    view = opened(tx.explore(explainer, [[3.0]]))
    assert (view.path, view.wait().explanation.values[0]) == ("own", pytest.approx(9))


def test_in_the_demo_shapley_drifts_and_gig_holds(opened):
    view, ratios = opened(PathExplorer(population=True)), {}
    for view.n_uniform in (0, 200):
        for view.path in ("straight", "interventional"):
            first, second = view.wait().explanation.values
            ratios[view.path, view.n_uniform] = first / second
    drift = {path: ratios[path, 200] / ratios[path, 0] for path in ("straight", "interventional")}
    assert drift["interventional"] > 2 > 1.5 > drift["straight"]
    for view.dataset in ("iris", "moons"):
        assert view.wait().explanation.target == 1


def test_a_model_with_jumps_shows_its_shapley_values_alone(opened):
    X = WIDE[:, :3]
    explainer = tx.PathExplainer(KNeighborsRegressor().fit(X, X[:, 0]), X, path="interventional")
    view = opened(tx.explore(explainer, X, sample=1, population=True)).wait()
    np.testing.assert_array_equal(view.explanation.values, explainer.explain(X[1]).values)
    assert "No straight path" in view.describe()[1]


def test_a_class_that_the_next_model_lacks_is_dropped(opened, mixed):
    model, X = mixed
    models = {"classes": model, "number": lambda rows: rows.v}
    named = {name: tx.TopShapExplainer(each, X) for name, each in models.items()}
    view = opened(tx.explore(named, X, X[["town"]], target="low"))
    view.model = "number"
    assert view.wait().explanation.prediction == X.v[0]
    assert f"labelled {X.town[0]}." in view.describe()[1]


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (tx.TopShapExplainer, "k", (1, 3)),
        (tx.TopShapExplainer, "target", ("low", "high")),
        (tx.PathExplainer, "path", ("straight", "interventional", lambda a, b: [a, b])),
    ],
)
def test_each_named_explainer_keeps_its_own_keywords(opened, mixed, kind, name, values):
    model, X = mixed
    named = {index: kind(model, X[:9], **{name: value}) for index, value in enumerate(values)}
    view = opened(tx.explore(named, X, sample=20))
    for view.model, explainer in named.items():
        expected = explainer.explain(X[20:21])
        assert view.wait().explanation.describe() == expected.describe()
        assert view.explanation.top.tolist() == expected.top.tolist()


class Relabelled(tx.PathExplainer):
    """Its results say what a booster's do after numerical differentiation."""

    def estimates(self, sample, **settings):
        return map(self._relabel, super().estimates(sample, **settings))

    def explain(self, sample, **settings):
        return self._relabel(super().explain(sample, **settings))

    def _relabel(self, result):
        return replace(result, output="margin", scale="raw score", exact=False)


def test_the_path_explorer_names_the_scale_and_the_method(opened):
    view = opened(tx.explore(Relabelled(lambda rows: rows @ [3, 1], [[0, 0]]), [[1, 2]])).wait()
    assert view.describe()[0] == (
        "The raw score goes from 0 at the baseline to 5; by numerical differentiation (straight)."
    )
    assert all("raw score" in panel.chart.note for panel in view.panels[:2])


@pytest.mark.parametrize("kind", [tx.PathExplainer, tx.TopShapExplainer])
def test_samples_are_a_frames_rows_by_position(opened, kind):
    frame = pd.DataFrame({"u": [1.0, 2.0, 3.0], "v": [0.0, 5.0, 7.0]}, index=[2, 0, 1])
    view = opened(tx.explore(kind(lambda rows: rows.u + rows.v, frame), frame, sample=2))
    assert view.wait().explanation.prediction == 10
    assert [row.u.item() for row in view.samples[1:]] == [2, 3]
