"""The mean over references as it converges, and the three ways to ask for it."""

import numpy as np
import pytest
from path_oracles import interventional
from sklearn import ensemble as ens
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from tdaxai import PathExplainer

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2] > 0
BOOSTER = ens.GradientBoostingClassifier(n_estimators=10, random_state=0).fit(X, Y)
CASES = {
    "shallow": (BOOSTER, "auto"),
    "link": (BOOSTER, "probability"),
    "deep": (ens.ExtraTreesClassifier(3, random_state=0).fit(X, Y), "auto"),
    "smooth": (SVC().fit(X[:60], Y[:60]), "auto"),
}


@pytest.mark.parametrize("path", ["straight", "interventional", "serial", "likely"])
@pytest.mark.parametrize("name", CASES)
def test_stream_explain_and_explain_many_agree(name, path):
    model, output = CASES[name]
    explainer = PathExplainer(model, X[:50], weights=RNG.random(50), output=output)
    many = explainer.explain_many(X[60:63], path=path)
    *previews, final = explainer.stream(X[61], path=path)
    for other in (explainer.explain(X[61], path=path), many[1]):
        np.testing.assert_array_equal(other.values, final.values)
        for field in ("base_value", "prediction", "method", "notes", "n_samples", "n_evaluations"):
            assert getattr(other, field) == getattr(final, field)
    assert final.exact
    assert final.converged
    assert previews or (path == "interventional" and name in ("link", "smooth"))
    for each in previews:
        assert not (each.exact or each.converged)
        assert each.base_value + each.values.sum() == pytest.approx(each.prediction)


@pytest.mark.parametrize("path", ["straight", "interventional", "serial"])
def test_weights_repeat_references(path):
    weighted = PathExplainer(BOOSTER, X[:4], weights=[2, 0, 1, 3], path=path).explain(X[9])
    repeated = PathExplainer(BOOSTER, X[[0, 0, 2, 3, 3, 3]], path=path).explain(X[9])
    np.testing.assert_allclose(weighted.values, repeated.values, atol=1e-12)
    assert weighted.base_value == pytest.approx(repeated.base_value)


def test_against_is_a_new_explainer_on_the_same_data():
    explainer = PathExplainer(BOOSTER, X[:200], path="likely")
    before, other = explainer.explain(X[300]).values, explainer.against(X[:3], [1, 2, 3])
    fresh = PathExplainer(BOOSTER, X[:3], weights=[1, 2, 3], data=X[:200], path="likely")
    np.testing.assert_array_equal(other.explain(X[300]).values, fresh.explain(X[300]).values)
    np.testing.assert_array_equal(explainer.explain(X[300]).values, before)


@pytest.mark.parametrize("path", ["straight", "interventional"])
@pytest.mark.parametrize("weights", [None, RNG.pareto(1.5, len(X))])
def test_an_early_stop_has_honest_intervals(path, weights):
    explainer = PathExplainer(BOOSTER, X, weights=weights, path=path)
    truth = explainer.explain(X[0])
    runs = [explainer.explain(X[0], tolerance=0.15, random_state=seed) for seed in range(40)]
    assert np.mean([(r.lower <= truth.values) & (truth.values <= r.upper) for r in runs]) > 0.9
    for each in runs:
        assert each.converged
        assert not each.exact
        assert each.n_samples < len(X) / 2
        assert each.base_value != truth.base_value
        assert each.base_value + each.values.sum() == pytest.approx(truth.prediction)


def test_a_feature_that_rarely_differs_is_not_declared_null():
    background = np.column_stack([X[:, 0], np.arange(len(X)) < 6])
    explainer = PathExplainer(lambda rows: rows[:, 0] + 300 * rows[:, 1], background)
    for seed in range(10):
        result = explainer.explain([9, 0], tolerance=0.05, random_state=seed)
        assert result.lower[1] - 1e-9 <= -0.9 <= result.upper[1] + 1e-9


def test_budgets():
    explainer = PathExplainer(BOOSTER, X[:100])
    assert [explainer.explain(X[0], n_samples=n).n_samples for n in (1, 40, 99)] == [1, 40, 99]
    for settings in (
        {"n_samples": 100},
        {"tolerance": 0},
        {"max_samples": 20},
        {"method": "exact"},
    ):
        np.testing.assert_array_equal(
            explainer.explain(X[0], **settings).values, explainer.explain(X[0]).values
        )
    with pytest.warns(ConvergenceWarning):
        assert not explainer.explain(X[0], tolerance=1e-4, max_samples=30).converged


def test_many_differing_features_are_sampled_by_topshap():
    rows = np.random.default_rng(1).normal(size=(4, 15))

    def f(rows):
        return np.tanh(rows[:, :7] * rows[:, 7:14]).sum(axis=1) * rows[:, 14]

    weights = [1, 2, 5]
    result = PathExplainer(f, rows[1:], weights=weights, path="interventional").explain(
        rows[0], tolerance=0.1
    )
    truth = interventional(f, rows[0], rows[1:], weights)
    assert (result.method, result.exact) == ("sampling", False)
    assert (np.abs(result.values - truth) <= result.upper - result.lower + 1e-9).all()
    assert result.values.sum() == pytest.approx(truth.sum())
