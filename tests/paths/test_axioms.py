"""The paper's six axioms and two theorems, on random models and rows, for every path."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from tdaxai import PathExplainer

every_path = pytest.mark.parametrize("path", ["straight", "interventional", "serial", "likely"])


def seeded(test):
    quick = settings(max_examples=6, deadline=None, derandomize=True, database=None)
    return quick(given(seed=st.integers(0, 2**32))(test))


def world(seed):
    """Data, targets, a sample, and a smooth function. Odd seeds round the data, for corners."""
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(61, 4)).round(0 if seed % 2 else 9), rng.normal(size=(4, 3))

    def smooth(rows):
        return np.tanh(rows @ weights / 2).prod(axis=1)

    return X[:60], smooth(X[:60]), X[60], smooth


def forest(X, y):
    return ExtraTreesRegressor(3, random_state=0).fit(X, y)


def credit(model, X, sample, path):
    return PathExplainer(model, X[:3], data=X, path=path, accuracy=1e-7).explain(sample).values


@every_path
@seeded
def test_efficiency(path, seed):
    # A trace is summed from the jumps and integrals as they are. `explain` rescales to add up.
    X, y, x, smooth = world(seed)
    trees = forest(X, y)
    for model, f in ((smooth, smooth), (trees, trees.predict)):
        trace = PathExplainer(model, X[0], data=X, path=path).trace(x)
        change = f(x[None])[0] - f(X[:1])[0]
        assert trace.credits[-1].sum() == pytest.approx(change, abs=1e-9)


@every_path
@seeded
def test_sensitivity(path, seed):
    X, y, _, smooth = world(seed)
    trees, moved = forest(X, y), X[0] + [0, 2.5, 0, 0]
    for model, f in ((smooth, smooth), (trees, trees.predict)):
        values = PathExplainer(model, X[0], data=X, path=path).explain(moved).values
        np.testing.assert_allclose(
            values, [0, np.diff(f(np.array([X[0], moved])))[0], 0, 0], atol=1e-12
        )


@every_path
@seeded
def test_invariance(path, seed):
    X, y, x, _ = world(seed)
    machine = SVR().fit(X, y)
    by_formula = credit(machine, X, x, path)
    by_calls = credit(lambda rows: machine.predict(rows), X, x, path)  # a lambda hides the model
    np.testing.assert_allclose(by_formula, by_calls, atol=1e-6)
    # Two trees that differ in which of two splits comes first, and agree everywhere.
    cells = np.array([[a, b, 0, 0] for a in (-1, 1) for b in (-1, 1)], dtype=float)
    pair = [
        DecisionTreeRegressor().fit(cells, [0, 1, 2, 5], w) for w in ([99, 99, 1, 1], [1, 1, 1, 1])
    ]
    assert pair[0].tree_.feature[0] != pair[1].tree_.feature[0]
    np.testing.assert_allclose(*(credit(tree, X, x, path) for tree in pair), atol=1e-12)


@every_path
@seeded
def test_linearity(path, seed):
    X, y, x, smooth = world(seed)

    def other(rows):
        return rows[:, 0] ** 2 * np.sin(rows[:, 1])

    both = credit(lambda rows: 2 * smooth(rows) - 3 * other(rows), X, x, path)
    parts = 2 * credit(smooth, X, x, path) - 3 * credit(other, X, x, path)
    np.testing.assert_allclose(both, parts, atol=1e-5)
    mean = VotingRegressor([("a", forest(X, y)), ("b", SVR())], weights=[1, 3]).fit(X, y)
    members = [*mean.estimators_[0].estimators_, mean.estimators_[1].predict]
    parts = np.array([1, 1, 1, 9]) / 12 @ [credit(member, X, x, path) for member in members]
    np.testing.assert_allclose(credit(mean, X, x, path), parts, atol=1e-6)


@every_path
@seeded
def test_dummy(path, seed):
    X, y, x, smooth = world(seed)
    for model in (lambda rows: smooth(rows * [1, 1, 0, 1]), forest(X * [1, 1, 0, 1], y)):
        assert credit(model, X, x, path)[2] == pytest.approx(0, abs=1e-14)


@every_path
@seeded
def test_symmetry(path, seed):
    X, y, x, smooth = world(seed - seed % 2 if path == "likely" else seed)  # no tied chains
    swap, trees = np.array([1, 0, 3, 2]), forest(X, y)
    swapped = forest(X, y)
    for tree in swapped.estimators_:
        features = tree.tree_.feature
        features[features >= 0] = swap[features[features >= 0]]
    for model, twin in ((smooth, lambda rows: smooth(rows[:, swap])), (trees, swapped)):
        mirrored = credit(twin, X[:, swap], x[swap], path)
        np.testing.assert_allclose(credit(model, X, x, path), mirrored[swap], atol=1e-8)


@every_path
@seeded
def test_theorem_1_no_path_matters_to_a_sum_of_one_feature_functions(path, seed):
    X, y, x, _ = world(seed)
    stumps = GradientBoostingRegressor(n_estimators=8, max_depth=1).fit(X, y)

    def separable(rows):
        return np.sin(3 * rows[:, 0]) + np.abs(rows[:, 1]) + rows[:, 2] ** 3 + np.exp(rows[:, 3])

    for model, f in ((separable, separable), (stumps, stumps.predict)):
        alone = [(f(np.where(mask, x, X[:3])) - f(X[:3])).mean() for mask in np.eye(4, dtype=bool)]
        np.testing.assert_allclose(credit(model, X, x, path), alone, atol=1e-5)


@seeded
def test_theorem_2_straight_is_shapley_up_to_products_of_two(seed):
    X, _, x, smooth = world(seed)
    matrix = np.random.default_rng(seed).normal(size=(4, 4))

    def f(rows):
        return np.cos(rows).sum(axis=1) + ((rows @ matrix) * rows).sum(axis=1)

    x = x + 0.3
    np.testing.assert_allclose(
        credit(f, X, x, "straight"), credit(f, X, x, "interventional"), atol=1e-7
    )
    assert not np.allclose(credit(f, X, x, "serial"), credit(f, X, x, "straight"), atol=1e-4)
    assert not np.allclose(
        credit(smooth, X, x, "straight"), credit(smooth, X, x, "interventional"), atol=1e-6
    )


def test_what_rescaling_a_feature_does_to_each_path():
    X, y, x, _ = world(0)
    trees = forest(X, y)

    def is_unchanged(path, forward, back):
        model = make_pipeline(FunctionTransformer(back).fit(X), trees)
        return np.allclose(credit(model, forward(X), forward(x), path), credit(trees, X, x, path))

    assert is_unchanged("interventional", np.sinh, np.arcsinh)
    assert not is_unchanged("straight", np.sinh, np.arcsinh)
    smooth, units = world(0)[3], np.array([1, 100, 1, 1])
    for path, expected in (("straight", True), ("likely", True), ("serial", False)):
        rescaled = credit(lambda rows: smooth(rows / units), X * units, x * units, path)
        assert np.allclose(rescaled, credit(smooth, X, x, path), atol=1e-6) == expected
