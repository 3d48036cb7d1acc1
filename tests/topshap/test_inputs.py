"""Tables and models as users have them."""

import brute_force
import lightgbm
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from tdaxai import TopShapExplainer

METHODS = pytest.mark.parametrize("method", ["auto", "sampling"])


def frame_values(function, background, sample):
    """Brute force, with pandas alone making the hybrid rows. `sample` is a one-row frame."""
    both = pd.concat([background, sample], ignore_index=True)

    def worth(mask):
        rows = both.iloc[:-1].copy()
        for name in both.columns[mask]:
            rows[name] = both[name].iloc[[-1] * len(rows)].set_axis(rows.index)
        return np.mean(function(rows), dtype=float)

    return brute_force.shapley(worth, both.shape[1])


def assert_close(result, truth):
    slack = 1e-5 if result.exact else 0.06 * np.abs(truth).max()
    assert_allclose(result.values[result.top], truth[result.top], atol=slack)
    assert np.abs(truth).argmax() in result.top


@METHODS
def test_a_background_is_never_thinned(method):
    explainer = TopShapExplainer(lambda rows: rows[:, 0], np.arange(200)[:, None], method=method)
    result = explainer.explain([0])
    assert (result.base_value, *result.values) == pytest.approx((99.5, -99.5))


def test_columns_are_matched_by_name():
    frame = pd.DataFrame({"u": [0.0, 1, 0], "v": [0.0, 0, 1]})
    explainer = TopShapExplainer(LinearRegression().fit(frame, [0, 1, 10]), frame[:1])
    for sample in ({"v": 2, "u": 3}, pd.Series({"v": 2, "u": 3}), pd.DataFrame({"v": [2], "u": 3})):
        assert explainer.explain(sample).to_frame()["credit"].to_dict() == pytest.approx(
            {"u": 3, "v": 20}
        )
    with pytest.raises(ValueError, match=r"lacks the columns \['u'\]"):
        explainer.explain({"v": 2})


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 70, 80),
            "town": rng.choice(["Oslo", "Bern", "Lima"], 80),
            "plan": pd.Categorical(rng.choice(["free", "paid"], 80)),
            "income": np.where(rng.random(80) < 0.2, np.nan, rng.normal(size=80)),
            "member": rng.random(80) < 0.5,
        }
    )
    y = frame["age"] / 20 + 3 * (frame["town"] == "Oslo") * (frame["plan"] == "paid")
    return frame, y + 2 * frame["income"].isna() + frame["member"]


@pytest.mark.parametrize("method", ["auto", "sampling", "plain"])
def test_a_pipeline_that_encodes_text_gets_the_original_table(people, method):
    frame, y = people
    encode = make_column_transformer((OneHotEncoder(), ["town", "plan"]), remainder="passthrough")
    model = make_pipeline(encode, DecisionTreeRegressor(random_state=0)).fit(frame, y)

    def checked(rows):
        assert rows.dtypes.equals(frame.dtypes)
        return model.predict(rows)

    truth = frame_values(model.predict, frame, frame[2:3])
    for given in (model, checked):
        result = TopShapExplainer(given, frame, k=3, method=method).explain(frame.iloc[2])
        assert result.names == tuple(frame) and result.data[1] == frame["town"][2]
        assert_close(result, truth)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3),
        lightgbm.LGBMRegressor(n_estimators=5, min_child_samples=3, verbose=-1, n_jobs=1),
        xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1),
    ],
    ids=["scikit-learn", "lightgbm", "xgboost"],
)
def test_boosters_get_their_categories_and_missing_values(people, model):
    frame = people[0].astype({"town": "category"})
    model.fit(frame, people[1])
    sample = frame[frame["income"].isna()][:1]
    result = TopShapExplainer(model, frame).explain(sample.iloc[0])
    assert_close(result, frame_values(model.predict, frame, sample))


@pytest.mark.parametrize("method", ["auto", "sampling", "plain"])
def test_features_outside_the_top_are_not_shown_as_zero(method):
    weights = np.arange(1.0, 13)
    explainer = TopShapExplainer(lambda rows: rows @ weights, np.zeros(12), n_samples=100)
    result = explainer.explain(np.ones(12), method=method)
    assert_allclose(result.to_frame()["credit"], weights)
    assert result.top.tolist() == [11, 10, 9, 8, 7]


@METHODS
@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e300])
def test_nan_and_infinity_reach_the_model_and_stay_in_their_column(method, odd):
    def model(rows):
        return np.where(rows < 1e9, rows, 10.0) @ [1, 1, 1, 0]

    background = np.array([[0, odd, odd, odd], [2, 4, odd, 1]] * 20)
    result = TopShapExplainer(model, background, k=None, method=method).explain([odd, 1, odd, 5])
    assert_allclose(result.values, [9, -6, 0, 0], atol=1e-9 if result.exact else 0.2)
    assert not result.values[2:].any()


def read_only(array):
    array = array.astype(float)
    array.setflags(write=False)
    return array


@METHODS
@pytest.mark.parametrize(
    "convert",
    [
        *(lambda a, t=t: a.astype(t) for t in (np.int8, np.uint64, bool, np.float32, object)),
        *(read_only, np.asfortranarray, np.ndarray.tolist, pd.DataFrame),
        *(sparse.csr_matrix, sparse.csc_array),
    ],
)
def test_every_kind_of_array_gives_the_same_values(convert, method):
    X = np.random.default_rng(0).integers(0, 2, (40, 6))
    model = Ridge().fit(X, X @ np.arange(6))
    results = TopShapExplainer(model, convert(X), k=None, method=method).explain_many(
        convert(X[:2])
    )
    assert_allclose(results.values, model.coef_ * (X[:2] - X.mean(axis=0)), atol=1e-5)


@METHODS
def test_a_model_that_overwrites_its_input_harms_nothing(method):
    def model(rows):
        rows *= 2
        return rows.sum(axis=1)

    background, sample = np.zeros((3, 4)) + np.arange(3)[:, None], np.full(4, 5.0)
    assert_allclose(TopShapExplainer(model, background, method=method).explain(sample).values, 8)
    assert background.sum() == 12 and sample.sum() == 20


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (lambda rows: np.where(rows[:, 0] == rows[:, 1], 0, np.nan), ValueError, "NaN"),
        (lambda rows: rows.sum(), ValueError, "returned shape"),
        (lambda rows: rows.sum(axis=0), ValueError, "returned shape"),
        (Ridge(), NotFittedError, "not fitted"),
        (make_pipeline(StandardScaler(), Ridge()), NotFittedError, "not fitted"),
        (3, TypeError, "fitted estimator or a function"),
    ],
)
def test_a_broken_model_is_an_error_that_says_so(model, error, message):
    with pytest.raises(error, match=message):
        TopShapExplainer(model, np.zeros((3, 2))).explain([1, 1])


def test_a_model_that_was_fitted_again_is_explained_as_it_is_now():
    X, y = np.arange(20.0)[:, None], np.zeros(20)
    model = DecisionTreeRegressor().fit(X, y)
    explainer = TopShapExplainer(model, X)
    assert explainer.explain([0]).base_value == 0
    model.fit(X, 20.0 * (X[:, 0] == 19))
    assert explainer.explain([0]).base_value == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "x", "y", "sample", "reference", "credit"),
    [
        (xgboost.XGBRegressor(n_estimators=1, eta=1, reg_lambda=0), [1, 2], [0, 10], 2, 1, 10),
        (DecisionTreeRegressor(), [0, 1, 8, np.nan], [0, 0, 6, 6], np.nan, 0, 6),
        (DecisionTreeRegressor(), [1, 2], [0, 4], 1.5 + 1e-12, 1, 0),
        (DecisionTreeRegressor(), [1, 2], [3, 3], 2, 1, 0),
    ],
    ids=["tie", "missing", "single precision", "no split"],
)
def test_trees_decide_as_their_library_does(model, x, y, sample, reference, credit):
    model.fit(np.array(x, float)[:, None], y)
    assert TopShapExplainer(model, [reference]).explain([sample]).values == pytest.approx([credit])


def test_a_forest_on_real_data_agrees_with_shaps_exact_values():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = RandomForestRegressor(10, max_depth=5, random_state=0).fit(X, y)
    truth = shap.TreeExplainer(model, X[:100]).shap_values(X[100:103], check_additivity=False)
    results = TopShapExplainer(model, X[:100], k=3).explain_many(X[100:103])
    for result, values in zip(results, truth, strict=True):
        assert not result.exact and set(np.argsort(-np.abs(values))[:3]) <= set(result.top)
        assert_close(result, values)


@pytest.fixture(scope="module")
def wines():
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X.iloc[::3, [0, 6, 9, 10]], np.array(["barolo", "grignolino", "barbera"])[y[::3]]


@pytest.mark.parametrize(
    ("model", "output", "call"),
    [
        (GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2), "margin", "decision_function"),
        (CalibratedClassifierCV(SVC(), cv=2), "probability", "predict_proba"),
        (RandomForestClassifier(5, random_state=0), "probability", "predict_proba"),
        (StackingClassifier([("svm", SVC())], cv=2), "margin", "decision_function"),
    ],
    ids=["search", "calibrated", "forest", "stack"],
)
def test_classifiers_are_explained_for_a_named_class(wines, model, output, call):
    X, y = wines
    model = make_pipeline(make_pipeline(StandardScaler()), model).fit(X, y)
    explainer = TopShapExplainer(model, X)
    for target, label in ((None, model.predict(X[:1])[0]), ("barbera", "barbera")):
        result, at = explainer.explain(X[:1], target=target), list(model.classes_).index(label)
        assert (result.target, result.output) == (label, output)
        assert_close(
            result, frame_values(lambda z, at=at: getattr(model, call)(z)[:, at], X, X[:1])
        )


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=3, min_child_samples=3, verbose=-1, n_jobs=1),
    ],
    ids=["scikit-learn", "xgboost", "lightgbm"],
)
def test_two_classes_have_one_layout(wines, model):
    X, y = wines
    explainer = TopShapExplainer(model.fit(X, (y == "barolo").astype(int)), X)
    result, chance = explainer.explain(X.iloc[0]), model.predict_proba(X[:1])[0, 1]
    assert result.subject == "margin of class 1"
    assert result.prediction == pytest.approx(np.log(chance / (1 - chance)), rel=1e-4)
    assert_allclose(explainer.explain(X.iloc[0], target=0).values, -result.values)
    assert explainer.explain(X.iloc[0], output="probability").prediction == pytest.approx(chance)


def test_top_share_counts_how_often_a_feature_is_in_the_top():
    explainer = TopShapExplainer(
        lambda rows: rows.sum(axis=1), pd.DataFrame(0, [0], list("abc")), k=1
    )
    results = explainer.explain_many([[5, 1, 0], [-5, 1, 0], [5, 1, 1], [1, 5, 0]])
    assert_frame_equal(
        results.top_share(), pd.DataFrame({"prediction": [0.75, 0.25, 0]}, list("abc"))
    )


def test_a_bad_row_among_many_is_named():
    explainer = TopShapExplainer(lambda rows: rows[:, 0], np.zeros((1, 2)))
    with pytest.raises(ValueError, match=r"Sample 1.*NaN"):
        explainer.explain_many([[1, 1], [np.nan, 1]])
    assert list(explainer.finished) == [0]


@pytest.mark.filterwarnings("ignore:::shap")
def test_odd_names_survive_and_shap_can_plot_a_top_k_result(people):
    plt.switch_backend("agg")
    frame = people[0].rename(columns={"age": "<b>x</b>", "member": "$5 to $9"})

    def model(rows):
        return rows["<b>x</b>"] + 90 * rows["$5 to $9"] + (rows["town"] == "Oslo")

    results = TopShapExplainer(model, frame, k=2).explain_many(frame[:4])
    export = results[0].to_shap()
    assert export.feature_names == ["$5 to $9", "<b>x</b>", "3 others"]
    assert export.base_values + export.values.sum() == pytest.approx(model(frame)[0])
    shap.plots.waterfall(export, show=False)
    shap.plots.bar(export, show=False)
    shap.plots.bar(results.to_shap(), show=False)
    shap.plots.beeswarm(results.to_shap(), show=False)
    plt.close("all")
