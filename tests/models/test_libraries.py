"""Each library's outputs, classes, column names and scales, and the wrappers around them."""

from functools import partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars
import pytest
import xgboost
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from model_cases import (
    DIAGRAMS,
    LANDSCAPE,
    X,
    Y,
    assert_right,
    every_method,
    explain,
    explainer_of,
    was_parsed,
)
from path_oracles import fine_walk, walk_with_switch
from scipy import sparse, special
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tdaxai as tx

LABELS = 1 * (np.quantile(Y, 0.7) < Y)
XGB = {"n_estimators": 4, "n_jobs": 1}
LGB = {**XGB, "verbose": -1, "min_child_samples": 3}
AVERAGED = {**LGB, "boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}
CAT = {"iterations": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
TO_SCALE = {"prediction": np.positive, "log-odds": special.logit, "log of the prediction": np.log}


@every_method
@pytest.mark.parametrize(
    ("estimator", "scale"),
    [
        (Ridge(), "prediction"),
        (LogisticRegression(), "log-odds"),
        (HistGradientBoostingClassifier(max_iter=3), "log-odds"),
        (xgboost.XGBRegressor(**XGB), "prediction"),
        (xgboost.XGBRegressor(**XGB, objective="reg:gamma"), "log of the prediction"),
        (xgboost.XGBClassifier(**XGB), "log-odds"),
        (lightgbm.LGBMRegressor(**AVERAGED), "prediction"),
        (lightgbm.LGBMRegressor(**AVERAGED, objective="poisson"), "log of the prediction"),
        (lightgbm.LGBMClassifier(**AVERAGED), "log-odds"),
    ],
)
def test_the_default_output_is_on_the_scale_that_it_names(method, estimator, scale):
    model = clone(estimator).fit(X, LABELS if is_classifier(estimator) else np.exp(Y))

    def f(rows):
        own = model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)
        return TO_SCALE[scale](own.astype(float))

    result = explain(explainer_of(method, model))
    assert result.describe().startswith(f"The {scale} ")
    assert "margin" not in result.describe()
    assert_right(result, method, f, tolerance=2e-5)


@every_method
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_catboost_also_from_a_file(method, n_classes, tmp_path):
    kind = catboost.CatBoostClassifier if n_classes else catboost.CatBoostRegressor
    names = np.array(["low", "mid", "top"])
    model = kind(**CAT).fit(X, names[Y.argsort().argsort() * n_classes // 90] if n_classes else Y)
    model.save_model(str(tmp_path / "model.cbm"))
    loaded = kind().load_model(str(tmp_path / "model.cbm"))
    target = "mid" if n_classes else None
    f = (lambda rows: model.predict_proba(rows)[:, 1]) if n_classes else model.predict
    for each in (model, loaded):
        assert_right(explain(explainer_of(method, each, target=target)), method, f)
    margin = explain(explainer_of(method, loaded, target=target, output="margin")).prediction
    raw = np.ravel(model.predict(X[:1], prediction_type="RawFormulaVal"))
    assert margin == pytest.approx(raw[1 if n_classes == 3 else 0])


@pytest.mark.parametrize("growth", ["SymmetricTree", "Lossguide"])
def test_catboost_is_called_between_its_borders(growth):
    rows = np.column_stack([np.arange(90) % 3, X[:, :2], np.where(X[:, 2], X[:, 2], np.nan)])

    def as_frame(rows):
        return pd.DataFrame(rows).astype({0: int})

    model = catboost.CatBoostRegressor(
        **CAT | {"iterations": 30}, cat_features=[0], grow_policy=growth
    )
    model.fit(as_frame(rows), Y * rows[:, 0] + np.isnan(rows[:, 3]) * rows[:, 1] * 9)
    start = np.array([0, 0.003, 0.24, np.nan])
    end = np.array([2, 0.21, 0.011, 0.1])
    discrete = np.array([True, False, False, True])
    expected = walk_with_switch(lambda z: model.predict(as_frame(z)), start, end, discrete)
    for given in (model, model.predict):
        result = tx.PathExplainer(given, as_frame(start[None])).explain(as_frame(end[None]))
        assert result.exact
        np.testing.assert_allclose(result.values, expected, atol=1e-9)


def test_borders_that_catboost_does_not_report_are_noticed(monkeypatch):
    model = catboost.CatBoostRegressor(**CAT).fit(X, Y)
    monkeypatch.setattr(type(model), "get_borders", lambda _: {0: [0.05]})
    with pytest.raises(ValueError, match="borders that it reports"):
        tx.PathExplainer(model, X.min(axis=0)).explain(X.max(axis=0))


def test_catboost_takes_its_own_categories_by_name():
    frame = pd.DataFrame({"town": np.array(["Oslo", "Bern", "Lima"])[np.arange(90) % 3], "v": Y})
    model = catboost.CatBoostRegressor(**CAT, cat_features=["town"])
    model.fit(frame, Y * (frame.town == "Bern"))
    result = tx.TopShapExplainer(model, frame[["v", "town"]][:1]).explain(frame[1:2])
    assert result.names == ("town", "v")
    assert [result.base_value, result.prediction] == pytest.approx(model.predict(frame[:2]))
    with pytest.raises(NotFittedError):
        tx.TopShapExplainer(catboost.CatBoostRegressor(), frame)


@every_method
@pytest.mark.parametrize("n_labels", [2, 3])
def test_xgboost_with_several_labels_has_a_column_for_each(method, n_labels):
    model = xgboost.XGBClassifier(**XGB).fit(X, X[:, :n_labels] > 0.1)
    for output, f in (("probability", model.predict_proba), ("prediction", model.predict)):
        result = explain(explainer_of(method, model, target=1, output=output))
        assert_right(result, method, lambda rows, f=f: f(rows)[:, 1], tolerance=1e-6)
        assert not result.is_class
    with pytest.raises(ValueError, match="Pick one with target"):
        explain(explainer_of(method, model))


@pytest.mark.parametrize("kind", [tx.PathExplainer, tx.TopShapExplainer])
def test_a_method_is_matched_by_name_as_its_model_is(kind):
    frame = pd.DataFrame(X[:, :2], columns=["u", "v"])
    model = lightgbm.LGBMRegressor(**LGB).fit(frame, frame.u)
    for method in (model.predict, model.booster_.predict, partial(model.predict, raw_score=True)):
        result = kind(method, frame[["v", "u"]][:1]).explain({"v": frame.v[0], "u": frame.u[1]})
        change = np.diff(model.predict(pd.DataFrame({"u": frame.u[:2], "v": frame.v[0]})))[0]
        assert dict(zip(result.names, result.values, strict=True)) == pytest.approx(
            {"u": change, "v": 0}
        )
        assert change


def test_a_pipelines_method_starts_from_the_pipelines_input():
    pipeline = make_pipeline(clone(LANDSCAPE), StandardScaler(), LogisticRegression())
    result = tx.DiagramExplainer(pipeline.fit(DIAGRAMS, LABELS).decision_function).explain(
        DIAGRAMS[0]
    )
    assert (result.method, result.scale) == ("closed form", "log-odds")
    assert_right(result, "diagrams", pipeline[1:].decision_function)


FOREST = RandomForestClassifier(3, random_state=0)
SCALED = make_pipeline(StandardScaler(), FOREST)


@pytest.mark.parametrize(
    "wrapper",
    [
        make_resampling_pipeline(StandardScaler(), RandomUnderSampler(random_state=0), FOREST),
        TunedThresholdClassifierCV(SCALED, cv=2),
        FixedThresholdClassifier(SCALED, threshold=0.2),
    ],
)
def test_wrappers_that_pass_on_an_output_are_seen_through(wrapper):
    model = clone(wrapper).fit(X, LABELS)
    for method in ("paths", "diagrams"):
        result = explain(explainer_of(method, model))
        assert was_parsed(result)
        assert_right(result, method, lambda rows: model.predict_proba(rows)[:, 1])
    # The label still follows the wrapper's own threshold.
    start, end = X[[LABELS.argmin(), LABELS.argmax()]] + 0.003
    result = tx.PathExplainer(model, start, output="prediction").explain(end)
    np.testing.assert_allclose(result.values, fine_walk(model.predict, start, end), atol=1e-9)


@every_method
def test_a_threshold_leaves_the_log_odds_of_a_lightgbm_forest(method):
    forest = lightgbm.LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **LGB)
    model = FixedThresholdClassifier(forest, threshold=0.3).fit(X, LABELS)
    result = explain(explainer_of(method, model))
    assert result.scale == "log-odds"
    assert_right(result, method, lambda rows: special.logit(model.predict_proba(rows)[:, 1]))


@pytest.mark.parametrize("container", [sparse.csr_array, polars.DataFrame])
def test_lightgbm_splits_at_zero_are_read_in_any_container(container):
    rows = np.random.default_rng(0).normal(size=(200, 1))
    rows[::2] = 0
    model = lightgbm.LGBMRegressor(**LGB).fit(container(rows), np.sign(rows[:, 0]))
    result = tx.PathExplainer(model, container(rows[1::2])).explain(container(rows[:1]))
    assert (result.exact, result.notes) == (True, ())


def test_catboost_on_columns_of_two_levels():
    frame = pd.DataFrame(X[:, :2], columns=pd.MultiIndex.from_product([["mean"], ["u 1", "v"]]))
    model = catboost.CatBoostRegressor(5, verbose=0, allow_writing_files=False).fit(frame, Y)
    result = tx.TopShapExplainer(model, frame.iloc[:9, ::-1]).explain(frame.iloc[[9], ::-1])
    assert result.prediction == pytest.approx(model.predict(frame)[9])


def test_a_threshold_around_a_whole_diagram_pipeline():
    inner = make_pipeline(clone(LANDSCAPE), LogisticRegression()).fit(DIAGRAMS, LABELS)
    result = tx.DiagramExplainer(FixedThresholdClassifier(inner)).explain(DIAGRAMS[0])
    assert result.method == "closed form"
    assert_right(result, "diagrams", inner[-1].decision_function)


def test_margins_for_each_pair_are_not_taken_for_classes():
    pairs = SVC(decision_function_shape="ovo").fit(X, np.arange(90) % 4)

    class Wrapped:
        classes_ = pairs.classes_
        decision_function = pairs.decision_function
        predict = pairs.predict

    with pytest.raises(ValueError, match=r"4 classes.*6 columns"):
        explain(explainer_of("topshap", Wrapped()))


class Quadratic(tx.Adapter):
    outputs = ("margin",)
    classes = ("no", "yes")

    def scores(self, rows, output):
        return rows[:, 0] ** 2 * rows[:, 1] * self.model

    def gradient(self, rows, output):
        slopes = np.zeros(rows.shape)
        slopes[:, 0] = 2 * rows[:, 0] * rows[:, 1]
        slopes[:, 1] = rows[:, 0] ** 2
        return slopes * self.model


@every_method
def test_a_users_adapter(method):
    result = explain(explainer_of(method, Quadratic(9), target="no"))
    assert_right(result, method, lambda rows: -9 * rows[:, 0] ** 2 * rows[:, 1])
    assert result.subject == "margin of class no"


@pytest.mark.parametrize(("target", "sign"), [("yes", 1), ("no", -1)])
def test_a_users_adapter_gives_its_gradient(target, sign):
    result = tx.PathExplainer(Quadratic(3), [0, 0], target=target).explain([1, 1])
    assert result.exact
    assert result.values == pytest.approx([2 * sign, sign])


@every_method
@pytest.mark.parametrize("parent", [xgboost.XGBRegressor, lightgbm.LGBMRegressor])
def test_a_subclass_with_its_own_predict_is_called(method, parent):
    class Exponential(parent):
        def predict(self, rows):
            return np.exp(super().predict(rows))

    model = Exponential(n_estimators=3, verbosity=0).fit(X, Y)
    assert_right(explain(explainer_of(method, model)), method, model.predict, tolerance=1e-6)


def test_a_sum_of_catboost_models():
    part = catboost.CatBoostRegressor(5, verbose=0, allow_writing_files=False).fit(X, Y)
    model = catboost.sum_models([part, part])
    assert_right(explain(explainer_of("paths", model)), "paths", model.predict)


def test_a_regressor_with_its_own_objective_has_no_margin():
    def squares(truth, predicted):
        return predicted - truth, np.ones(len(truth))

    model = lightgbm.LGBMRegressor(objective=squares, **LGB).fit(X, Y)
    result = explain(explainer_of("paths", model))
    assert result.scale == "prediction"
    assert_right(result, "paths", model.predict)


class ReadsByName(RegressorMixin, BaseEstimator):
    def fit(self, frame, y):
        self.n_features_in_ = frame.shape[1]
        return self

    def predict(self, frame):
        return (3 * frame["0"] + frame["1"]).to_numpy()


@pytest.mark.parametrize(
    "estimator",
    [ReadsByName(), catboost.CatBoostRegressor(5, verbose=0, allow_writing_files=False)],
)
def test_a_model_that_does_not_tell_its_names_still_gets_them(estimator):
    frame = pd.DataFrame(X[:, :2], columns=["0", "1"])
    model = clone(estimator).fit(frame, Y)
    result = tx.TopShapExplainer(model, frame.iloc[:9, ::-1]).explain(frame.iloc[[9], ::-1])
    assert result.prediction == pytest.approx(model.predict(frame)[9])
