"""A model on a table, or the same model on a diagram's landscape, under each explainer."""

import numpy as np
import pytest
from brute_force import shapley
from path_oracles import interventional

import tdaxai as tx

_rng = np.random.default_rng(0)
_births = _rng.random((90, 6))
DIAGRAMS = list(np.stack([_births, _births + 0.7 * _rng.random((90, 6))], axis=-1))
LANDSCAPE = tx.Landscape(2, [0.4, 0.7, 1.0]).fit(DIAGRAMS)
X = LANDSCAPE.transform(DIAGRAMS)
Y = 20 * X[:, 0] * X[:, 1] + X[:, 2] - 3 * X[:, 4]
BACKGROUND = X[1:5]

every_method = pytest.mark.parametrize("method", ["topshap", "paths", "diagrams"])
parsing_methods = pytest.mark.parametrize("method", ["paths", "diagrams"])


def explainer_of(method, model, /, **settings):
    if method == "diagrams":
        return tx.DiagramExplainer(model, LANDSCAPE, **settings)
    if method == "topshap":
        return tx.TopShapExplainer(model, BACKGROUND, k=None, **settings)
    return tx.PathExplainer(model, BACKGROUND, path="interventional", **settings)


def explain(explainer, row=0):
    return explainer.explain((DIAGRAMS if isinstance(explainer, tx.DiagramExplainer) else X)[row])


def brute_force(method, f, row=0):
    if method == "diagrams":
        return shapley(lambda mask: f(LANDSCAPE.transform([DIAGRAMS[row][mask]]))[0], 6)
    return interventional(f, X[row], BACKGROUND)


def assert_right(result, method, f, row=0, tolerance=1e-9):
    np.testing.assert_allclose(result.values, brute_force(method, f, row), rtol=0, atol=tolerance)
    assert result.prediction == pytest.approx(f(X[[row]])[0], abs=tolerance)


def was_parsed(result):
    called = any("called" in note or "did not run" in note for note in result.notes)
    return not called and result.method in ("closed form", "trees", "interventional")
