"""What is read from a model is used only if it is known and gives the model's own output."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from model_cases import (
    BACKGROUND,
    X,
    Y,
    assert_right,
    every_method,
    explain,
    explainer_of,
    parsing_methods,
    was_parsed,
)
from path_oracles import interventional
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import tdaxai as tx
from tdaxai.models.affine import AffineMap
from tdaxai.models.libraries.scikit_learn.adapter import ScikitLearnAdapter

FOREST = RandomForestRegressor(3, random_state=0)
LINES = [("a", Ridge(0.1)), ("b", Lasso(0.001))]


@parsing_methods
@pytest.mark.parametrize("bound", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        FOREST,
        make_pipeline(make_column_transformer((StandardScaler(), [4, 0, 2])), Ridge()),
        make_pipeline(QuantileTransformer(n_quantiles=9), FOREST),
        StackingRegressor(LINES, passthrough=True),
        StackingRegressor([*LINES, ("c", make_pipeline(StandardScaler(), FOREST))]),
        VotingRegressor([("a", FOREST), ("b", HistGradientBoostingRegressor(max_iter=4))]),
    ],
)
def test_every_method_reads_what_any_can(method, estimator, bound):
    model = clone(estimator).fit(X, Y)
    result = explain(explainer_of(method, model.predict if bound else model))
    assert was_parsed(result)
    assert_right(result, method, model.predict)


def add_setting(monkeypatch, kind):
    """Give a class one more setting, as a later release might."""
    own = kind.get_params
    monkeypatch.setattr(kind, "get_params", lambda self, deep=True: own(self, deep) | {"twist": 1})


@parsing_methods
@pytest.mark.parametrize(
    ("estimator", "changed"),
    [
        (Ridge(), Ridge),
        (FOREST, RandomForestRegressor),
        (FOREST, DecisionTreeRegressor),
        (make_pipeline(StandardScaler(), FOREST), StandardScaler),
        (make_pipeline(PCA(), Ridge()), PCA),
        (VotingRegressor(LINES), Lasso),
        (lightgbm.LGBMRegressor(n_estimators=3, verbose=-1), lightgbm.LGBMRegressor),
    ],
)
def test_an_unknown_setting_means_that_the_model_is_called(method, estimator, changed, monkeypatch):
    model = clone(estimator).fit(X, Y)
    add_setting(monkeypatch, changed)
    result = explain(explainer_of(method, model))
    assert result.method == "enumeration"
    assert any("only called" in note and "'twist'" in note for note in result.notes)
    assert_right(result, method, model.predict)


@parsing_methods
def test_a_renamed_private_attribute_means_that_the_model_is_called(method, monkeypatch):
    model = HistGradientBoostingRegressor(max_iter=4).fit(X, Y)
    own = clone(model).fit(X, Y)
    raw_predict = own._raw_predict
    monkeypatch.setattr(type(model), "_raw_predict", lambda _, rows: raw_predict(rows))
    model._stages = vars(model).pop("_predictors")
    result = explain(explainer_of(method, model))
    assert any("only called" in note and "_predictors" in note for note in result.notes)
    assert_right(result, method, own.predict)


def test_a_booster_that_stops_early_for_each_row_is_called():
    model = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, pred_early_stop=True)
    result = explain(explainer_of("paths", model.fit(X, np.median(Y) < Y)))
    assert "pred_early_stop" in result.notes[0]


def misread(monkeypatch, change):
    own = ScikitLearnAdapter.structure
    monkeypatch.setattr(ScikitLearnAdapter, "structure", lambda *given: change(own(*given)))


def test_a_reading_that_is_right_only_at_the_ends_is_not_used(monkeypatch):
    model = Ridge().fit(X, Y)
    swapped = [1, 0, 2, 3, 4, 5]
    misread(monkeypatch, lambda affine: AffineMap(affine.matrix[swapped], affine.offset))
    result = tx.PathExplainer(model, np.zeros(6)).explain(np.ones(6))
    assert "only called" in result.notes[0]
    np.testing.assert_allclose(result.values, model.coef_, atol=1e-7)


@parsing_methods
def test_a_reading_that_is_wrong_only_at_a_threshold_is_not_used(method, monkeypatch):
    model = clone(FOREST).fit(X, Y)
    misread(monkeypatch, lambda trees: replace(trees, threshold=trees.threshold + 1e-7))
    result = explain(explainer_of(method, model))
    assert result.method == "enumeration"
    assert_right(result, method, model.predict)


@every_method
@pytest.mark.parametrize("noise", [1.0, 1e-6])
def test_a_random_function_is_refused(method, noise):
    rng = np.random.default_rng(0)
    explainer = explainer_of(method, lambda rows: rows[:, 0] + rng.normal(0, noise, len(rows)))
    with pytest.raises(ValueError, match=r"twice.*random"):
        explain(explainer)


@every_method
def test_a_random_step_or_estimator_is_refused(method):
    rng = np.random.default_rng(0)
    dropout = FunctionTransformer(lambda rows: (rows + 1) * (rng.random(rows.shape) < 0.5))
    labels = np.arange(len(X)) % 30
    for model in (make_pipeline(dropout, Ridge()), DummyClassifier(strategy="stratified")):
        with pytest.raises(ValueError, match="twice"):
            explain(explainer_of(method, model.fit(X, labels)))


@every_method
def test_a_model_that_looks_at_the_whole_batch_is_refused(method):
    with pytest.raises(ValueError, match="each row on its own"):
        explain(explainer_of(method, lambda rows: (rows - rows.mean(axis=0)).sum(axis=1)))


def test_the_straight_path_refuses_a_random_model_too():
    rng = np.random.default_rng(0)
    explainer = tx.PathExplainer(lambda rows: rng.random(len(rows)), [0.0], discrete=True)
    with pytest.raises(ValueError, match="twice"):
        explainer.explain([1.0])


@every_method
def test_rounding_that_depends_on_the_batch_is_no_randomness(method):
    def f(rows):
        return 0.1 * rows[:, 0] * (1 + 1e-7 * (len(rows) % 3)) + rows[:, 1]

    assert_right(explain(explainer_of(method, f)), method, f, tolerance=1e-7)


@pytest.mark.parametrize("steps", [[StandardScaler(), SVR()], [PCA(), Ridge()], [Ridge()]])
def test_single_precision_far_from_zero(steps):
    rows = (10 * X + 1e4).astype(np.float32)
    model = clone(make_pipeline(*steps)).fit(rows, Y)
    result = tx.PathExplainer(model, rows[1:5]).explain(rows[0])
    assert result.prediction == pytest.approx(model.predict(rows[:1])[0], abs=2e-3)
    unrounded = tx.PathExplainer(lambda z: model.predict(z), rows[1:5].astype(float))
    expected = unrounded.explain(rows[0].astype(float)).values
    np.testing.assert_allclose(result.values, expected, atol=5e-3)


def test_exact_means_no_numerical_differentiation():
    machine = SVR().fit(X, Y)

    def hidden(rows):
        return machine.predict(rows)

    def is_exact(model, sample=X[0], **settings):
        return tx.PathExplainer(model, X[1], **settings).explain(sample).exact

    assert is_exact(machine)
    assert not is_exact(hidden)
    assert is_exact(hidden, path="interventional")
    assert is_exact(hidden, X[1] + np.eye(6)[0])
    assert is_exact(lambda rows: (rows**2).sum(axis=1), gradient=lambda rows: 2 * rows)
    assert not list(tx.PathExplainer(hidden, X).stream(X[0]))[-1].exact


def test_lightgbm_rounds_whole_numbers_as_it_does_for_its_user():
    rows = 2**30 + np.random.default_rng(0).integers(0, 900, (150, 3))
    model = lightgbm.LGBMRegressor(n_estimators=9, min_child_samples=2, verbose=-1)
    model.fit(rows.astype(float), np.sin((rows - 2**30) / 70).prod(axis=1))
    explainer = tx.PathExplainer(model, rows[:9], path="interventional")
    for row, result in zip(rows[9:20], explainer.explain_many(rows[9:20]), strict=True):
        assert was_parsed(result)
        expected = interventional(model.predict, row, rows[:9])
        np.testing.assert_allclose(result.values, expected, atol=1e-12)


def test_a_vote_of_libraries_that_read_sparse_rows_differently():
    members = [("a", FOREST), ("b", xgboost.XGBRegressor(n_estimators=3, n_jobs=1))]
    model = VotingRegressor(members).fit(sparse.csr_matrix(X), Y)
    explainer = tx.PathExplainer(model, sparse.csr_matrix(BACKGROUND), path="interventional")
    result = explainer.explain(sparse.csr_matrix(X[:1]))
    assert was_parsed(result)
    assert_right(result, "paths", lambda rows: model.predict(sparse.csr_matrix(rows)), 0, 1e-6)


@pytest.mark.parametrize("kind", [tx.TopShapExplainer, tx.PathExplainer])
def test_a_model_that_fills_gaps_from_its_batch_is_refused(kind):
    def model(rows):
        return rows.fillna(rows.median()).fillna(0).sum(axis=1)

    frame = pd.DataFrame({"u": [1.0, 2.0, 4.0], "v": [1.0, 0.0, 3.0]})
    samples = pd.DataFrame({"u": [1.0, np.nan], "v": 2.0})
    with pytest.raises(ValueError, match=r"Sample 1: .* among different rows"):
        kind(model, frame).explain_many(samples)


def test_a_jump_is_not_lost_in_the_rounding_of_a_large_output():
    def model(rows):
        return (10_000 + rows[:, 0] + 0.1 * (rows[:, 1] > 0.4)).astype(np.float32)

    with pytest.raises(ValueError, match=r"jumps by 0\.(1|099)"):
        tx.PathExplainer(model, [0, 0]).explain([1, 1])


def test_enumerated_credits_that_miss_the_prediction_are_refused():
    def model(rows):
        return rows.sum(axis=1) * (1 + 0.01 * (len(rows) > 20))

    with pytest.raises(ValueError, match="among different rows"):
        tx.TopShapExplainer(model, BACKGROUND).explain(X[0])
