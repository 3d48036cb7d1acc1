import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble as ens
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tdaxai.models.checks import agrees
from tdaxai.models.model import Model
from tdaxai.models.trees.ensemble import Ensemble, last_double_up_to

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 4)).round(1)
SIGNAL = X[:, 0] * X[:, 1] + X[:, 2]
FEW = {"n_estimators": 6, "random_state": 0}
XGB = {**FEW, "n_jobs": 1}
LGB = {**XGB, "verbose": -1, "min_child_samples": 3}


def read_trees(model):
    structure = model.adapter.structure(model.output)
    return structure if isinstance(structure, Ensemble) else None


def scores(trees, rows):
    return trees.linked(trees.sums(trees.encode(rows)))


def assert_reads(estimator, rows):
    for output in Model([estimator]).outputs:
        model = Model([estimator], output)
        trees = pickle.loads(pickle.dumps(read_trees(model)))
        own = model.scores(rows.copy())
        assert agrees(model, scores(trees, rows), own), output


def on_the_edge(estimator):
    """Rows on each threshold and one double above it, where a wrong precision would show."""
    trees = read_trees(Model([estimator]))
    nodes = np.flatnonzero(trees.feature >= 0)[:300]
    on, above = X[nodes % len(X)], X[nodes % len(X)]
    on[range(len(nodes)), trees.feature[nodes]] = trees.threshold[nodes]
    above[range(len(nodes)), trees.feature[nodes]] = np.nextafter(trees.threshold[nodes], 9)
    return np.vstack([X, on, above])


ESTIMATORS = [
    DecisionTreeRegressor(),
    DecisionTreeClassifier(),
    ens.RandomForestRegressor(**FEW),
    ens.RandomForestClassifier(**FEW),
    ens.ExtraTreesClassifier(**FEW),
    ens.GradientBoostingRegressor(**FEW, loss="huber"),
    ens.GradientBoostingRegressor(**FEW, init="zero"),
    ens.GradientBoostingClassifier(**FEW),
    ens.HistGradientBoostingRegressor(max_iter=6, loss="poisson"),
    ens.HistGradientBoostingClassifier(max_iter=6),
    ens.AdaBoostClassifier(**FEW),
    xgb.XGBRegressor(**XGB),
    xgb.XGBRegressor(**XGB, objective="count:poisson"),
    xgb.XGBRegressor(**XGB, objective="reg:absoluteerror", base_score=3),
    xgb.XGBRegressor(**XGB, booster="dart", rate_drop=0.5),
    xgb.XGBRegressor(**XGB, tree_method="exact", gamma=20),
    xgb.XGBRegressor(**XGB, missing=0.1),
    xgb.XGBRFRegressor(**XGB),
    xgb.XGBClassifier(**XGB),
    xgb.XGBClassifier(**XGB, multi_strategy="multi_output_tree"),
    lgb.LGBMRegressor(**LGB),
    lgb.LGBMRegressor(**LGB, objective="tweedie"),
    lgb.LGBMRegressor(**LGB, boosting_type="dart"),
    lgb.LGBMRegressor(**LGB, zero_as_missing=True),
    lgb.LGBMRegressor(**LGB, reg_sqrt=True),
    lgb.LGBMRegressor(**LGB, boosting_type="rf", subsample=0.5, subsample_freq=1),
    lgb.LGBMClassifier(**LGB, sigmoid=0.7),
    lgb.LGBMClassifier(**LGB, boosting_type="rf", subsample=0.5, subsample_freq=1),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_every_output_matches_the_library(estimator):
    labels = [(SIGNAL > 0).astype(int), np.digitize(SIGNAL, [-0.5, 0.5])]
    for y in labels if is_classifier(estimator) else [np.exp(SIGNAL / 2)]:
        fitted = clone(estimator).fit(X, y)
        assert_reads(fitted, X if getattr(fitted, "missing", 0) == 0.1 else on_the_edge(fitted))


@pytest.mark.parametrize("max_features", [2, 4])
def test_isolation_forest(max_features):
    model = Model([ens.IsolationForest(**FEW, max_features=max_features).fit(X)])
    np.testing.assert_allclose(scores(read_trees(model), X), model.scores(X), atol=1e-12)


@pytest.mark.parametrize("seen_in_training", [True, False])
@pytest.mark.parametrize(
    "estimator",
    [
        ens.RandomForestRegressor(**FEW),
        ens.HistGradientBoostingRegressor(max_iter=6),
        xgb.XGBRegressor(**XGB),
        lgb.LGBMRegressor(**LGB),
        lgb.LGBMRegressor(**LGB, zero_as_missing=True),
    ],
    ids=lambda each: type(each).__name__,
)
def test_missing_values(estimator, seen_in_training):
    holes = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    y = SIGNAL + 3 * np.isnan(holes[:, 3])
    assert_reads(clone(estimator).fit(holes if seen_in_training else X, y), holes)


@pytest.mark.parametrize("labels", [list("abcdefg"), [70, 3, 12, 5, 40, 41, 0]])
@pytest.mark.parametrize(
    "estimator",
    [
        ens.HistGradientBoostingRegressor(max_iter=6),
        xgb.XGBRegressor(**XGB, enable_categorical=True),
        lgb.LGBMRegressor(**LGB, min_data_per_group=3),
    ],
    ids=lambda each: type(each).__name__,
)
def test_categories_in_any_order(estimator, labels):
    codes = np.random.default_rng(2).integers(-1, 7, len(X))
    frame = pd.DataFrame({"u": X[:, 0], "kind": pd.Categorical.from_codes(codes, labels)})
    fitted = clone(estimator).fit(frame, X[:, 0] + 5 * (codes % 3 == 1))
    assert read_trees(Model([fitted])).categorical.tolist() == [1]
    assert_reads(fitted, frame)
    assert_reads(fitted, frame.assign(kind=frame.kind.cat.reorder_categories(labels[::-1])))


def test_categories_given_as_numbers_and_unknown_ones():
    rows = np.column_stack([X[:, 0], np.arange(len(X)) % 3 * 20])
    y, strangers = 9.0 * (rows[:, 1] == 20), np.array([[0, 7], [0, 99], [0, np.nan], [0, -1]])
    for fitted in (
        ens.HistGradientBoostingRegressor(max_iter=3, categorical_features=[1]).fit(rows, y),
        lgb.LGBMRegressor(**LGB).fit(rows, y, categorical_feature=[1]),
        xgb.XGBRegressor(**XGB, enable_categorical=True, feature_types=["q", "c"]).fit(rows, y),
    ):
        assert_reads(fitted, np.vstack([rows, strangers]))


def test_early_stopping_uses_the_trees_of_each_object():
    held_out = [(X[:60], -SIGNAL[:60])]
    wrapper = xgb.XGBRegressor(n_estimators=30, early_stopping_rounds=4, n_jobs=1)
    wrapper.fit(X, SIGNAL, eval_set=held_out, verbose=False)
    stop = [lgb.early_stopping(4, verbose=False)]
    native = lgb.train(
        {"verbose": -1, "num_threads": 1},
        lgb.Dataset(X, SIGNAL),
        valid_sets=[lgb.Dataset(*held_out[0])],
        callbacks=stop,
        keep_training_booster=True,
    )
    sizes = [len(read_trees(Model([each])).roots) for each in (wrapper, wrapper.get_booster())]
    assert sizes[0] < sizes[1]
    assert len(read_trees(Model([native])).roots) < native.num_trees()
    for fitted in (wrapper, wrapper.get_booster(), native):
        assert_reads(fitted, X)


def test_trees_without_a_split():
    for estimator in (DecisionTreeRegressor(), xgb.XGBRegressor(**XGB), lgb.LGBMRegressor(**LGB)):
        assert_reads(estimator.fit(X, np.full(len(X), 2.5)), X)


def test_a_tree_with_a_million_nodes():
    rows = np.arange(2.0**19)[:, None]
    fitted = DecisionTreeRegressor().fit(rows, rows[:, 0])
    assert fitted.tree_.node_count > 10**6
    assert_reads(fitted, rows[::997])


@pytest.mark.parametrize(
    "estimator",
    [
        LinearRegression(),
        lgb.LGBMRegressor(**LGB, linear_tree=True),
        xgb.XGBRegressor(**XGB, booster="gblinear"),
        ens.GradientBoostingRegressor(**FEW, init=LinearRegression()),
        ens.AdaBoostRegressor(**FEW),
        type("Custom", (DecisionTreeRegressor,), {"__module__": "elsewhere"})(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_other_models_are_not_read(estimator):
    assert read_trees(Model([estimator.fit(X, SIGNAL)])) is None


def test_thresholds_split_doubles_as_rounding_does():
    limits = np.concatenate([RNG.normal(size=500) * 10.0 ** RNG.integers(-9, 9, 500), [0, 0.5, 1]])
    last = last_double_up_to(limits)
    assert (last.astype(np.float32) <= limits).all()
    assert (np.nextafter(last, np.inf).astype(np.float32) > limits).all()


def test_too_few_columns_are_refused():
    trees = read_trees(Model([DecisionTreeRegressor().fit(X, SIGNAL)]))
    with pytest.raises(ValueError, match="columns that the model was fitted on"):
        scores(trees, X[:, :2])
