"""Models and tables as users have them."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from brute_force import shapley
from path_oracles import fine_walk, interventional, walk_with_switch
from scipy import sparse
from sklearn import ensemble as ens
from sklearn import preprocessing as prep
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor

from tdaxai import PathExplainer
from tdaxai.models.libraries.scikit_learn.adapter import ScikitLearnAdapter

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]
XGB = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1}
ONE_TREE = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "base_score": 0, "n_jobs": 1}
FRAME = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 200),
        "town": RNG.choice(["Oslo", "Bern", "Lima", "Pune"], 200),
        "pay": np.where(RNG.random(200) < 0.2, np.nan, X[:, 0]),
        "floor": RNG.integers(0, 4, 200),
    }
)
RENT = FRAME.age / 40 * (FRAME.town == "Oslo") + FRAME.pay.fillna(2) * (
    FRAME.floor % 2 + FRAME.age / 50
)

both_paths = pytest.mark.parametrize("path", ["straight", "interventional"])


def misread_as(other, monkeypatch):
    wrong = ScikitLearnAdapter(other).structure("prediction")
    monkeypatch.setattr(ScikitLearnAdapter, "structure", lambda *_: wrong)


def credit(model, background, sample, path="straight", **settings):
    result = PathExplainer(model, background, path=path, **settings).explain(sample)
    assert not any("only called" in note for note in result.notes)
    return result.values


@both_paths
def test_a_tie_goes_where_the_library_sends_it(path):
    model = xgb.XGBRegressor(**ONE_TREE).fit([[1], [2]], [0, 10])
    assert credit(model, [1], [2], path) == pytest.approx([10])
    assert credit(model, [2], [3], path) == pytest.approx([0])
    assert credit(model, [1], [2 - 1e-9], path) == pytest.approx([10])
    tree = DecisionTreeRegressor().fit([[1], [2]], [0, 10])
    assert credit(tree, [1], [1.5 + 1e-9], path) == pytest.approx([0])
    assert credit(tree, [1], [1.5 + 1e-6], path) == pytest.approx([10])


@both_paths
def test_missing_values_and_categories(path):
    tree = DecisionTreeRegressor().fit([[0], [1], [8], [np.nan]], [0, 0, 6, 6])
    assert credit(tree, [0], [np.nan], path) == pytest.approx([6])
    codes = np.tile([0.0, 1, 2], 30)[:, None]
    booster = ens.HistGradientBoostingRegressor(categorical_features=[0], learning_rate=1)
    result = PathExplainer(booster.fit(codes, 9 * (codes[:, 0] == 1)), [0], path=path).explain([1])
    assert (result.base_value, *result.values) == pytest.approx((0, 9), abs=1e-6)


@pytest.mark.parametrize(
    ("model", "blank"),
    [
        (ens.RandomForestRegressor(5, random_state=0), np.nan),
        (xgb.XGBRegressor(**XGB), np.nan),
        (xgb.XGBRegressor(**XGB, missing=-9), -9),
        (lgb.LGBMRegressor(**XGB, verbose=-1, zero_as_missing=True), 0),
        (make_pipeline(SimpleImputer(add_indicator=True), SVR()), np.nan),
    ],
)
def test_a_feature_missing_at_one_end_switches(model, blank):
    holes = np.where(np.random.default_rng(1).random(X.shape) < 0.2, blank, X)
    model = clone(model).fit(holes, Y)
    start, end = np.array([blank, -1.21, 1.33]), np.array([0.83, 1.17, -0.71])
    expected = walk_with_switch(model.predict, start, end, np.array([True, False, False]))
    np.testing.assert_allclose(credit(model, start, end), expected, atol=1e-5)
    expected = interventional(model.predict, start, holes[:40])
    np.testing.assert_allclose(
        credit(model, holes[:40], start, "interventional"), expected, atol=1e-5
    )
    for path in ("serial", "likely"):
        assert np.isfinite(credit(model, holes[:40], start, path)).all()


@both_paths
def test_trees_of_every_size_and_early_stopping(path):
    assert not credit(DecisionTreeRegressor().fit(X, 0 * Y), X, X[0], path).any()
    rows = np.arange(2.0**19)[:, None]
    huge = DecisionTreeRegressor().fit(rows, rows[:, 0])
    assert credit(huge, [[3], [5]], [500_004], path) == pytest.approx([500_000])
    stopped = xgb.XGBRegressor(n_estimators=30, early_stopping_rounds=3, n_jobs=1)
    stopped.fit(X, Y, eval_set=[(X[:50], -Y[:50])], verbose=False)
    expected = interventional(stopped.predict, X[0], X[1:9])
    np.testing.assert_allclose(
        credit(stopped, X[1:9], X[0], path, discrete=True), expected, atol=1e-6
    )


def test_leaves_that_are_not_constant_are_called_or_refused():
    model = lgb.LGBMRegressor(**XGB, verbose=-1, linear_tree=True).fit(X, Y)
    expected = interventional(model.predict, X[0], X[1:9])
    np.testing.assert_allclose(credit(model, X[1:9], X[0], "interventional"), expected, atol=1e-12)
    with pytest.raises(ValueError, match="jumps"):
        credit(model, X[1:9], X[0])


def test_a_wrong_copy_of_the_model_is_not_used(monkeypatch):
    model, other = (DecisionTreeRegressor().fit(X, y) for y in (Y, Y[::-1]))
    misread_as(other, monkeypatch)
    result = PathExplainer(model, X[1:9], path="interventional").explain(X[0])
    np.testing.assert_allclose(
        result.values, interventional(model.predict, X[0], X[1:9]), atol=1e-12
    )
    assert "only called" in result.notes[0]


@both_paths
@pytest.mark.parametrize("model", [DecisionTreeRegressor(random_state=0), SVR(), Ridge()])
def test_a_model_fitted_again_is_read_again(model, path):
    model = clone(model).fit(X, Y)
    explainer = PathExplainer(model, X[:30], path=path)
    copy = explainer.against(X[30:40])
    explainer.explain(X[50])
    model.fit(X, Y[::-1])
    for used, rows in ((copy, X[30:40]), (explainer, X[:30])):
        np.testing.assert_allclose(
            used.explain(X[50]).values, credit(model, rows, X[50], path), atol=1e-12
        )


@both_paths
def test_classes_by_label(path):
    labels = np.array(["low", "mid", "high"])[np.digitize(Y, [-0.5, 0.5])]
    for model in (ens.RandomForestClassifier(5, random_state=0), SVC()):
        explainer = PathExplainer(model.fit(X, labels), X[:5], path=path)
        results = explainer.explain_many(X[10:20])
        assert [each.target for each in results] == list(model.predict(X[10:20]))
        by_class = [explainer.explain(X[10], target=label).values for label in model.classes_]
        np.testing.assert_allclose(np.sum(by_class, axis=0), 0, atol=1e-7)
    with pytest.raises(NotFittedError):
        PathExplainer(SVC(), X)


@both_paths
def test_every_reference_and_every_feature_counts(path):
    result = PathExplainer(lambda r: r[:, 0], np.arange(200.0)[:, None], path=path).explain([0])
    assert (result.base_value, *result.values) == pytest.approx((99.5, -99.5))
    slopes = np.arange(1, 13)
    assert credit(lambda r: r @ slopes, np.zeros(12), np.ones(12), path) == pytest.approx(slopes)


@both_paths
def test_columns_are_matched_by_name(path):
    frame = pd.DataFrame(X[:, :2], columns=["<b>u</b>", "$5 to $9"])
    explainer = PathExplainer(
        LinearRegression().fit(frame, X[:, :2] @ [1, 10]), 0 * frame, path=path
    )
    result = explainer.explain({"$5 to $9": 2, "<b>u</b>": 3})
    assert dict(zip(result.names, result.values.round(9), strict=True)) == {
        "<b>u</b>": 3,
        "$5 to $9": 20,
    }
    with pytest.raises(ValueError, match="lacks the columns"):
        explainer.explain({"<b>u</b>": 3})


def as_function_of_codes(model, towns):
    def f(rows):
        frame = pd.DataFrame(rows, columns=FRAME.columns)
        return model.predict(frame.assign(town=np.array(towns)[rows[:, 1].astype(int)]))

    return f


@pytest.mark.parametrize(
    ("encoder", "sparse_threshold", "estimator"),
    [
        (prep.OneHotEncoder(), 0, ens.RandomForestRegressor(5, random_state=0)),
        (prep.OneHotEncoder(), 1, xgb.XGBRegressor(**XGB)),
        (prep.OneHotEncoder(drop="first"), 1, Ridge()),
        (prep.OneHotEncoder(), 0, make_pipeline(PCA(5), SVR())),
        (prep.OrdinalEncoder(), 0, ens.HistGradientBoostingRegressor(max_iter=5)),
        (
            prep.TargetEncoder(target_type="continuous"),
            0,
            ens.GradientBoostingRegressor(n_estimators=9),
        ),
    ],
)
def test_pipelines_with_text_give_credit_to_the_original_columns(
    encoder, sparse_threshold, estimator
):
    numbers = make_pipeline(SimpleImputer(), prep.StandardScaler())
    parts = (encoder, ["town", "floor"]), (numbers, ["pay", "age"])
    front = make_column_transformer(*parts, sparse_threshold=sparse_threshold)
    model = clone(make_pipeline(front, estimator)).fit(FRAME, RENT)
    ends = pd.DataFrame(
        {"age": [20, 77], "town": ["Oslo", "Pune"], "pay": [-1.23, 1.37], "floor": [0, 3]}
    )
    f, (start, end) = (
        as_function_of_codes(model, ends.town),
        ends.assign(town=[0, 1]).to_numpy(float),
    )
    expected = walk_with_switch(f, start, end, np.array([False, True, False, True]))
    result = PathExplainer(model, ends[:1]).explain(ends.iloc[1])
    np.testing.assert_allclose(result.values, expected, atol=1e-5)
    assert "town, floor" in result.notes[0]
    shapley_values = credit(model, ends[:1], ends.iloc[1], "interventional")
    np.testing.assert_allclose(shapley_values, interventional(f, end, start), atol=1e-6)
    for path in ("straight", "serial", "likely", lambda a, b: np.linspace(a, b, 4)):
        explainer = PathExplainer(model, FRAME[:30], path=path)
        total = explainer.explain(ends.iloc[1]).values.sum()
        assert total == pytest.approx(
            model.predict(ends)[1] - model.predict(FRAME[:30]).mean(), abs=1e-6
        )
        assert explainer.straying(ends.iloc[1]) > 0


@pytest.mark.parametrize(
    "model",
    [
        ens.HistGradientBoostingRegressor(max_iter=6),
        xgb.XGBRegressor(**XGB, enable_categorical=True),
        lgb.LGBMRegressor(**XGB, verbose=-1, min_data_per_group=3, min_child_samples=3),
    ],
)
@pytest.mark.parametrize("n_references", [1, 30])
def test_a_library_s_own_categories(model, n_references):
    frame = FRAME.astype({"town": "category", "floor": "category"})
    model, references = clone(model).fit(frame, RENT), frame[:n_references]

    def worth(mask):
        changes = {
            name: frame[name].array.take([50] * n_references) for name in frame.columns[mask]
        }
        return model.predict(references.assign(**changes)).mean(dtype=float)

    for settings in ({"path": "interventional"}, {"discrete": ["age", "pay"]}):
        values = credit(model, references, frame.iloc[50], **settings)
        np.testing.assert_allclose(values, shapley(worth, 4), atol=1e-6)


@both_paths
@pytest.mark.parametrize("model", [ens.ExtraTreesRegressor(4, random_state=0), Ridge(), SVR()])
def test_other_types_of_numbers(model, path):
    whole = (3 * X).round()
    model, frozen = clone(model).fit(whole, Y), whole.copy()
    frozen.setflags(write=False)
    expected = credit(model, whole[:30], whole[40], path)
    for rows in (whole.astype(int), whole.astype(np.float32), frozen, whole.tolist()):
        np.testing.assert_allclose(credit(model, rows[:30], rows[40], path), expected, atol=1e-5)
    if not isinstance(model, SVR):  # which takes sparse rows only if it was fitted on them
        rows = sparse.csr_matrix(whole)
        np.testing.assert_allclose(credit(model, rows[:30], rows[40], path), expected, atol=1e-9)
    flags = X > 0
    expected = interventional(model.predict, 1.0 * flags[0], 1.0 * flags[1:4])
    np.testing.assert_allclose(credit(model, flags[1:4], flags[0], path), expected, atol=1e-9)


@pytest.mark.parametrize("path", ["straight", "serial", "likely"])
def test_single_precision_through_a_scaler_keeps_its_ties(path):
    rows = X.round(1).astype(np.float32)
    model = make_pipeline(prep.StandardScaler(), xgb.XGBRegressor(**XGB)).fit(rows, Y)
    explainer = PathExplainer(model, rows[0], data=rows, path=path)
    for row in rows[1:20]:
        change = np.diff(model.predict(np.array([rows[0], row])))[0]
        assert explainer.trace(row).credits[-1].sum() == pytest.approx(change, abs=1e-5)


def test_trees_behind_a_step_that_mixes_features():
    model = make_pipeline(PCA(), DecisionTreeRegressor(random_state=0)).fit(X, Y)
    expected = interventional(model.predict, X[0], X[1:9])
    np.testing.assert_allclose(credit(model, X[1:9], X[0], "interventional"), expected, atol=1e-12)
    with pytest.raises(ValueError, match="interventional"):
        credit(model, X[1:9], X[0])


def test_trees_behind_bins():
    with warnings.catch_warnings(action="ignore"):
        ordinal, one_hot = (
            make_pipeline(
                prep.KBinsDiscretizer(encode=how), DecisionTreeRegressor(random_state=0)
            ).fit(X, Y)
            for how in ("ordinal", "onehot")
        )
    expected = fine_walk(ordinal.predict, X[1], X[0])
    np.testing.assert_allclose(credit(ordinal, X[1], X[0]), expected, atol=1e-9)
    with pytest.raises(ValueError, match="not monotone"):
        credit(one_hot, X[1], X[0])


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"path": "curvy"}, ValueError, "path is one of"),
        ({"path": X}, TypeError, "name or a function"),
        ({"weights": [1, 2]}, ValueError, "5 references"),
        ({"weights": [1, -1, 1, 1, 1]}, ValueError, "not negative"),
        ({"weights": np.zeros(5)}, ValueError, "not all zero"),
        ({"discrete": ["age"]}, ValueError, "'age', which is not a feature"),
        ({"discrete": [True, False]}, ValueError, "2 flags for 3"),
        ({"data": X[:, :2]}, ValueError, "data has 2 columns"),
        ({"accuracy": 0}, ValueError, "accuracy"),
        ({"k": 2}, ValueError, "TopShapExplainer"),
    ],
)
def test_bad_settings(settings, error, words):
    with pytest.raises(error, match=words):
        PathExplainer(lambda rows: rows[:, 0], X[:5], **settings)


@both_paths
def test_bad_outputs_and_bad_samples(path):
    with pytest.raises(ValueError, match="NaN"):
        credit(lambda rows: rows[:, 0] * np.nan, X, X[0], path)
    with pytest.raises(ValueError, match="shape"):
        credit(lambda rows: rows[:1, 0], X, X[0], path)
    explainer = PathExplainer(Ridge().fit(X, Y), X, path=path)
    for bad in ([0, np.nan, 0], [0, 1]):
        with pytest.raises(ValueError, match="Sample 2"):
            explainer.explain_many([X[0], X[1], bad, X[3]])
        assert list(explainer.finished) == [0, 1]


def test_a_model_that_overwrites_its_input_harms_nothing():
    def careless(rows):
        rows *= 2
        return rows[:, 0] * rows[:, 1] ** 2

    background, sample = np.zeros((1, 2)), np.ones(2)
    assert credit(careless, background, sample) == pytest.approx([8 / 3, 16 / 3])
    assert (background.tolist(), sample.tolist()) == ([[0, 0]], [1, 1])


@pytest.mark.parametrize("path", ["straight", "interventional", "likely"])
def test_pickles_and_threads_give_the_same_numbers(path):
    members = [
        ("a", make_pipeline(prep.PowerTransformer(), xgb.XGBRegressor(**XGB))),
        ("b", Ridge()),
    ]
    model = ens.VotingRegressor(members).fit(X, Y)
    explainer = PathExplainer(model, X[:40], path=path)
    with ThreadPoolExecutor(2) as pool:
        threaded = [each.values for each in pool.map(explainer.explain, 2 * X[50:58])]
    for other in (pickle.loads(pickle.dumps(explainer)), PathExplainer(model, X[:40], path=path)):
        np.testing.assert_allclose(other.explain_many(2 * X[50:58]).values, threaded, atol=1e-12)


def test_a_row_at_odds_with_the_copy_leaves_the_other_rows_exact(monkeypatch):
    rows = np.arange(8.0)[:, None]
    model, other = (DecisionTreeRegressor().fit(rows, y) for y in (rows, rows.clip(0, 6)))
    misread_as(other, monkeypatch)
    results = PathExplainer(model, rows[:2]).explain_many(rows[6:])
    assert results.values.ravel().tolist() == [5.5, 6.5]
    assert ["only called" in " ".join(each.notes) for each in results] == [False, True]


@pytest.mark.parametrize("path", ["straight", "interventional", "serial", "likely"])
@pytest.mark.parametrize(
    "model", [xgb.XGBClassifier(**XGB), make_pipeline(PCA(), LogisticRegression())]
)
def test_a_sample_equal_to_its_reference(model, path):
    explainer = PathExplainer(clone(model).fit(X, Y > 0), X[0], path=path, output="probability")
    assert not explainer.explain(X[0]).values.any()
    assert not explainer.trace(X[0]).credits.any()
    assert explainer.straying(X[0]) == 0
    assert len(explainer.explain_many(X[:0])) == 0
