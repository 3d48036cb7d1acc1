"""An explainer follows its model through every way of fitting it again."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from model_cases import DIAGRAMS, X, Y, assert_right, every_method, explain, explainer_of
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import tdaxai as tx
from tdaxai.models.refits import Snapshot

QUIET = {"verbose": -1, "min_data_in_leaf": 3, "num_threads": 1}


def other_tree_with_the_same_training_scores():
    tree = DecisionTreeRegressor(random_state=0).fit(X, Y)
    return tree, tree.predict, lambda: tree.set_params(splitter="random").fit(X, Y)


def step_of_gradient_descent():
    line = SGDRegressor(random_state=0, tol=None).fit(X, Y)
    return line, line.predict, lambda: line.partial_fit(X[:1], Y[:1])


def warm_forest():
    forest = RandomForestRegressor(2, warm_start=True, random_state=0).fit(X, Y)
    return forest, forest.predict, lambda: forest.set_params(n_estimators=3).fit(X, Y)


def warm_booster():
    booster = GradientBoostingRegressor(n_estimators=2, warm_start=True).fit(X, Y)
    return booster, booster.predict, lambda: booster.set_params(n_estimators=3).fit(X, Y)


def scaler_behind_a_bound_method():
    pipeline = make_pipeline(StandardScaler(), Ridge()).fit(X, Y)
    return pipeline.predict, pipeline.predict, lambda: pipeline[0].partial_fit(X[:1])


def frozen_member_of_a_vote():
    line = Ridge().fit(X, Y)
    vote = VotingRegressor([("a", FrozenEstimator(line)), ("b", Ridge(9))]).fit(X, Y)
    return vote, vote.predict, lambda: line.fit(X[1:], Y[1:])


def weight_changed_in_place():
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2).fit(X, Y)
    return search, search.predict, lambda: search.best_estimator_.coef_.put(0, 7.0)


def round_of_xgboost():
    data = xgboost.DMatrix(X, Y)
    booster = xgboost.train({"nthread": 1}, data, 2)
    return booster, booster.inplace_predict, lambda: booster.update(data, 2)


def round_of_lightgbm():
    booster = lightgbm.train(QUIET, lightgbm.Dataset(X, Y), 2, keep_training_booster=True)
    return booster, booster.predict, booster.update


VISIBLE = [
    other_tree_with_the_same_training_scores,
    step_of_gradient_descent,
    warm_forest,
    warm_booster,
    scaler_behind_a_bound_method,
    frozen_member_of_a_vote,
    weight_changed_in_place,
    round_of_xgboost,
    round_of_lightgbm,
]


def booster_overwritten_in_place():
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 2)
    other = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y[::-1]), 2)
    return booster, booster.inplace_predict, lambda: booster.load_model(other.save_raw())


def function_of_a_variable():
    weights = np.ones(6)

    def f(rows):
        # Only one reference and no sample has a large first feature, so few scores change.
        return rows @ np.ones(6) + weights[0] * (rows[:, 0] == X[2, 0])

    return f, f, lambda: weights.fill(5)


@every_method
@pytest.mark.parametrize("case", [*VISIBLE, booster_overwritten_in_place, function_of_a_variable])
def test_the_next_call_explains_the_model_as_it_is_then(method, case):
    model, predict, change = case()
    explainer = explainer_of(method, model)
    for row in range(12):  # enough for every check that is made only at first
        explain(explainer, row)
    change()
    assert_right(explain(explainer), method, predict, tolerance=1e-6)


@pytest.mark.parametrize("case", VISIBLE)
def test_a_snapshot_changes_with_training_and_not_with_use(case):
    model, predict, change = case()
    before = Snapshot(model)
    predict(X)
    assert before.matches(Snapshot(model))
    change()
    assert not before.matches(Snapshot(model))


@pytest.mark.parametrize("kind", [tx.PathExplainer, tx.TopShapExplainer])
def test_a_refit_on_columns_in_another_order_is_refused(kind):
    frame = pd.DataFrame(X[:, :2], columns=["u", "v"])
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(frame, Y)
    explainer = kind(model, frame[:4])
    model.fit(frame[["v", "u"]], Y)
    with pytest.raises(ValueError, match="fitted again"):
        explainer.explain(frame[:1])


@every_method
def test_a_stream_catches_up_with_a_refit(method):
    model = SVR().fit(X, Y)
    explainer = explainer_of(method, model, method="sampling", n_samples=200)
    sample = (DIAGRAMS if method == "diagrams" else X)[0]
    stream = explainer.stream(sample)
    first = next(stream)
    model.fit(X, -Y)
    *_, last = stream
    assert first.n_samples < last.n_samples
    assert last.prediction == pytest.approx(model.predict(X)[0])
    np.testing.assert_array_equal(last.values, explainer.explain(sample).values)


def test_a_stream_ends_although_its_model_keeps_learning():
    model = SGDRegressor(random_state=0, tol=None).fit(X, Y)
    explainer = explainer_of("topshap", model, method="sampling", n_samples=100)
    for count, _ in enumerate(explainer.stream(X[0])):
        model.partial_fit(X, Y)
        assert count < 20


def test_catboosts_bias_is_followed():
    model = catboost.CatBoostRegressor(5, verbose=0, allow_writing_files=False).fit(X, Y)
    explainer = explainer_of("paths", model)
    before = explain(explainer).base_value
    scale, bias = model.get_scale_and_bias()
    model.set_scale_and_bias(scale, bias + 1)
    assert explain(explainer).base_value == pytest.approx(before + 1)
