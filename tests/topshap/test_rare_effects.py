"""Effects that few background rows or few coalitions show, against exact values."""

import brute_force
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from tdaxai import PathExplainer, TopShapExplainer
from tdaxai.explainer import last

BACKGROUND = np.random.default_rng(3).normal(size=(600, 24))
SLOPES = np.linspace(0.02, 0.3, 24)


def with_slopes(rule, n_read, sample):
    """A rule on the first `n_read` features plus a linear model, and the exact credits."""

    def worth(mask):
        return rule(np.where(mask, sample[:n_read], BACKGROUND[:, :n_read])).mean()

    truth = SLOPES * (sample - BACKGROUND.mean(axis=0))
    truth[:n_read] += brute_force.shapley(worth, n_read)
    return (lambda rows: rule(rows[:, :n_read]) + rows @ SLOPES), truth


def gated_band():
    """No background row passes the gate and lies in the band, which holds 1% of them."""
    low, high = np.quantile(BACKGROUND[:, 0], [0.3, 0.31])
    sample = np.append([1.0, 4.0], np.ones(22))

    def rule(z):
        return 200.0 * ((low < z[:, 0]) & (z[:, 0] < high) & (z[:, 1] > 3.9))

    return *with_slopes(rule, 2, sample), sample


def conjunction(n_conditions, n_failed, height):
    sample = np.ones(24)
    sample[:n_failed] = 0.0
    return *with_slopes(lambda z: height * (z > 0.7).all(axis=1), n_conditions, sample), sample


CASES = {
    "band": gated_band,
    "all of eight": lambda: conjunction(8, 0, 4.0),
    "all but one of seven": lambda: conjunction(7, 1, 30.0),
    "all but two of five": lambda: conjunction(5, 2, 250.0),
}


def true_top(truth, k):
    size = np.abs(truth)
    return set(np.flatnonzero(size > np.sort(size)[-k - 1] + 1e-12))


def quietly(explainer, sample, **settings):
    """The last estimate, with no warning if it has not converged."""
    return last(explainer.estimates(sample, **settings))


@pytest.mark.parametrize("case", CASES)
def test_a_rare_rule_keeps_its_features_in_the_top(case):
    model, truth, sample = CASES[case]()
    assert min(true_top(truth, 3)) < 8  # a feature of the rule
    explainer = TopShapExplainer(model, BACKGROUND, k=3, max_samples=300)
    results = [quietly(explainer, sample, random_state=seed) for seed in range(20)]
    assert sum(not true_top(truth, 3) <= set(result.top) for result in results) <= 1


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("n_samples", [24, 200])
def test_without_k_the_intervals_of_a_rare_rule_hold(case, n_samples):
    model, truth, sample = CASES[case]()
    explainer = TopShapExplainer(model, BACKGROUND, k=None, n_samples=n_samples)
    results = [explainer.explain(sample, random_state=seed) for seed in range(20)]
    holds = [(result.lower <= truth) & (truth <= result.upper) for result in results]
    assert np.mean(holds) >= 0.95
    assert np.mean(holds, axis=0)[0] >= 0.85


def test_an_effect_found_but_not_measured_is_not_converged_and_the_rest_is_still_pruned():
    model, truth, sample = gated_band()
    explainer = TopShapExplainer(model, BACKGROUND, k=2)
    assert not quietly(explainer, sample, max_samples=100).converged
    assert set(quietly(explainer, sample).top) == true_top(truth, 2) == {0, 1}


def test_a_path_explainer_samples_a_rare_rule_honestly():
    model, truth, sample = gated_band()
    explainer = PathExplainer(model, BACKGROUND, path="interventional", n_samples=50)
    results = [explainer.explain(sample, random_state=seed) for seed in range(10)]
    assert not any(result.converged for result in results)
    assert sum(result.lower[0] <= truth[0] <= result.upper[0] for result in results) >= 9


def test_a_tree_for_a_rare_class_keeps_its_top():
    X, y = make_classification(1500, 30, n_informative=6, weights=[0.985], flip_y=0, random_state=4)
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    samples = np.vstack([X[y == 0][:16], X[y == 1][:4]])
    truths = PathExplainer(tree, X, path="interventional").explain_many(samples).values
    explainer = TopShapExplainer(lambda rows: tree.predict(rows), X, max_samples=1500)
    tops = [set(quietly(explainer, sample).top) for sample in samples]
    assert sum(not true_top(truth, 5) <= top for truth, top in zip(truths, tops, strict=True)) <= 1


def test_a_model_of_two_features_among_many_ends_with_those_two():
    background = np.random.default_rng(0).normal(size=(300, 200))
    explainer = TopShapExplainer(lambda rows: rows[:, 5] * np.tanh(rows[:, 9]), background)
    result = explainer.explain(np.full(200, 1.5))
    assert result.converged
    assert set(result.top) == {5, 9}
    assert result.n_evaluations < 250_000


def test_a_longer_warm_up_searches_more_widely():
    explainer = TopShapExplainer(lambda rows: np.zeros(len(rows)), BACKGROUND)
    short, long = (explainer.explain(np.ones(24), warm_up=size) for size in (24, 240))
    assert long.n_evaluations > 8 * short.n_evaluations
