"""Functions that can only be called: right credits, or an error that names the cause."""

import numpy as np
import pytest
from path_oracles import fine_walk
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

from tdaxai import PathExplainer

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 3))
WEIGHTS = RNG.normal(size=(3, 30))


def from_origin(f, **settings):
    return PathExplainer(f, [0, 0], **settings).explain([1, 1]).values


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda r: r[:, 0] ** 2 * r[:, 1], [2 / 3, 1 / 3]),
        (lambda r: 1e9 + r[:, 0] ** 2 * r[:, 1], [2 / 3, 1 / 3]),
        (lambda r: np.sqrt(r[:, 0]) * r[:, 1], [1 / 3, 2 / 3]),
        (lambda r: np.sqrt(1 - r[:, 0]) + r[:, 1], [-1, 1]),
        (lambda r: np.tanh(1e5 * (r[:, 0] - 0.3)) * r[:, 1], [0.6, 0.4]),
        (lambda r: np.abs(r[:, 0] - 0.3) * r[:, 1], [0.41, 0.29]),
        (lambda r: np.sin(60 * r[:, 0]) - np.sin(60 * r[:, 1]), np.sin([60, -60])),
        (lambda r: np.maximum(r[:, 0], r[:, 1]), [0.5, 0.5]),
        (lambda r: 0 * r[:, 0], [0, 0]),
    ],
)
def test_known_integrals(f, expected):
    np.testing.assert_allclose(from_origin(f), expected, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(scale):
    assert from_origin(lambda r: scale * r[:, 0] ** 2 * r[:, 1]) / scale == pytest.approx(
        [2 / 3, 1 / 3]
    )
    explainer = PathExplainer(lambda r: r[:, 0] ** 2 * r[:, 1] / scale**2, [0.0, 0.0])
    assert explainer.explain([scale, 1]).values == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_network_behind_a_function(dtype):
    def network(rows, dtype=dtype):
        return (
            np.maximum(rows.astype(dtype) @ WEIGHTS.astype(dtype) + 0.3, 0)
            .sum(axis=1)
            .astype(float)
        )

    expected = np.mean(
        [fine_walk(lambda r: network(r, float), row, X[0]) for row in X[1:4]], axis=0
    )
    result = PathExplainer(network, X[1:4]).explain(X[0])
    np.testing.assert_allclose(result.values, expected, atol=2e-4 * np.abs(expected).sum())


def test_a_supplied_gradient_saves_rows_and_is_checked():
    calls = []

    def f(rows):
        calls.append(len(rows))
        return np.sin(rows).prod(axis=1)

    def gradient(rows):
        return np.sin(rows).prod(axis=1, keepdims=True) / np.tan(rows)

    plain = PathExplainer(f, X[1:9]).explain(X[0])
    assert plain.n_evaluations == sum(calls)
    helped = PathExplainer(f, X[1:9], gradient=gradient).explain(X[0])
    np.testing.assert_allclose(helped.values, plain.values, atol=1e-7)
    assert helped.n_evaluations < plain.n_evaluations / 4
    for wrong in (lambda r: 2 * gradient(r), lambda r: 1.002 * gradient(r), lambda r: 0 * r):
        with pytest.raises(ValueError, match="wrong gradient"):
            PathExplainer(f, X[1:9], gradient=wrong).explain(X[0])
    with pytest.raises(ValueError, match="gradient has shape"):
        PathExplainer(f, X[1:9], gradient=f).explain(X[0])


@pytest.mark.parametrize(
    "f",
    [
        lambda r: 1.0 * (r[:, 0] > 0.37),
        lambda r: r[:, 1] + 0.01 * (r[:, 0] > 0.5),
        lambda r: 1.0 * ((r[:, 0] > 0.3) != (r[:, 1] > 0.4)),
        lambda r: 1.0 * (r[:, 0] > 0) * r[:, 1] + (r[:, 0] >= 1),
        lambda r: np.round(r[:, 0] * r[:, 1], 2),
        lambda r: np.round(r[:, 0] * r[:, 1], 3),
    ],
)
def test_jumps_are_refused(f):
    with pytest.raises(ValueError, match=r"jump.*interventional"):
        from_origin(f)


@pytest.mark.parametrize(
    "model", [RandomForestRegressor(20, random_state=0), KNeighborsRegressor()]
)
def test_hidden_jumps_are_refused_after_few_rows(model):
    model, calls = model.fit(X, X[:, 0] * X[:, 1]), []

    def hidden(rows):
        calls.append(len(rows))
        return model.predict(rows)

    with pytest.raises(ValueError, match="jump"):
        PathExplainer(hidden, X).explain(X[0])
    assert sum(calls) < 30_000


@pytest.mark.parametrize("size", [1e-3, 1.0])
def test_noise_is_refused(size):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="noise"):
        from_origin(lambda r: r[:, 0] * r[:, 1] + size * rng.normal(size=len(r)))


def test_a_jump_is_fine_where_one_feature_moves_or_it_is_named_discrete():
    def f(rows):
        return (rows[:, 0] > 0.37) * rows[:, 1] ** 2

    assert PathExplainer(f, [0, 2]).explain([1, 2]).values == pytest.approx([4, 0])
    assert from_origin(f, discrete=[0]) == pytest.approx([0.25, 0.75])
