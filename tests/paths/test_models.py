"""Every kind of model against its own output, walked finely or enumerated."""

import warnings

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from path_oracles import fine_walk, interventional, on_a_grid, own_output, walk_with_switch
from sklearn import ensemble as ens
from sklearn import linear_model as lin
from sklearn import preprocessing as prep
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from tdaxai import PathExplainer

RNG = np.random.default_rng(0)
X, FRESH = RNG.normal(size=(200, 4)), RNG.normal(size=(4, 4))
FEW = {"n_estimators": 5, "random_state": 0}
XGB = {**FEW, "n_jobs": 1, "max_depth": 4}
LGB = {**XGB, "verbose": -1, "min_child_samples": 3}
NET = {"hidden_layer_sizes": (8, 6), "max_iter": 60, "solver": "lbfgs", "random_state": 0}

TREES = {
    "tree": DecisionTreeRegressor(random_state=0),
    "forest": ens.RandomForestClassifier(**FEW),
    "extra trees": ens.ExtraTreesRegressor(**FEW),
    "boosting": ens.GradientBoostingClassifier(**FEW),
    "histograms": ens.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3),
    "adaboost": ens.AdaBoostClassifier(**FEW),
    "xgboost": xgb.XGBClassifier(**XGB),
    "xgboost poisson": xgb.XGBRegressor(**XGB, objective="count:poisson"),
    "lightgbm": lgb.LGBMClassifier(**LGB),
}
FORESTS = [("a", TREES["forest"]), ("b", TREES["xgboost"])]
CLASSIFIERS = [*FORESTS, ("c", make_pipeline(prep.StandardScaler(), MLPClassifier(**NET)))]
REGRESSORS = [("a", TREES["extra trees"]), ("b", lin.Ridge()), ("c", svm.SVR())]
OTHERS = {
    "scaled trees": make_pipeline(prep.StandardScaler(), TREES["boosting"]),
    "bent trees": make_pipeline(prep.PowerTransformer(), TREES["extra trees"]),
    "ranked trees": make_pipeline(prep.QuantileTransformer(n_quantiles=20), TREES["forest"]),
    "search": GridSearchCV(TREES["tree"], {"max_depth": [2, 4]}, cv=2),
    "calibrated trees": CalibratedClassifierCV(TREES["forest"], cv=2),
    "weighted median": ens.AdaBoostRegressor(**FEW),
    "one against the rest": OneVsRestClassifier(TREES["boosting"]),
    "log target": TransformedTargetRegressor(TREES["tree"], func=np.log, inverse_func=np.exp),
    "square root link": lgb.LGBMRegressor(**LGB, reg_sqrt=True),
    "hard vote": ens.VotingClassifier([*FORESTS, ("c", TREES["adaboost"])]),
    "trees on trees": ens.StackingClassifier(FORESTS, TREES["boosting"], cv=2),
    "linear": make_pipeline(prep.StandardScaler(), PCA(3), lin.LogisticRegression()),
    "splines": make_pipeline(prep.SplineTransformer(), lin.Ridge()),
    "bins": make_pipeline(prep.KBinsDiscretizer(4, strategy="uniform"), lin.Ridge()),
    "polynomial": make_pipeline(prep.PolynomialFeatures(3), lin.Ridge()),
    "kernel": make_pipeline(prep.MinMaxScaler(), svm.SVR()),
    "bent kernel": make_pipeline(prep.PowerTransformer(), svm.SVR()),
    "relu": MLPRegressor(**NET),
    "tanh": MLPClassifier(**NET, activation="tanh"),
    "bayes": GaussianNB(),
    "process": GaussianProcessRegressor(alpha=0.1),
    "soft vote": ens.VotingClassifier(CLASSIFIERS, voting="soft", weights=[1, 2, 3]),
    "mean": ens.VotingRegressor(REGRESSORS, weights=[3, 1, 2]),
    "stack": ens.StackingClassifier(CLASSIFIERS, cv=2),
    "stack on a black box": ens.StackingClassifier([FORESTS[0], ("b", GaussianNB())], cv=2),
    "linear stack": ens.StackingRegressor(REGRESSORS, cv=2, passthrough=True),
    "curved stack": make_pipeline(
        prep.RobustScaler(), ens.StackingRegressor(REGRESSORS, svm.SVR(), cv=2, passthrough=True)
    ),
}
MODELS = TREES | OTHERS
DIFFERENTIATED = ("polynomial", "bent kernel", "bayes", "process", "stack on a black box")


def fitted(estimator, rows, n_classes=2):
    z = prep.scale(rows)
    signal = z[:, 0] * z[:, 1] + z[:, 2] + np.sin(2 * z[:, 3] * z[:, 0])
    classes = np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes), True)
    with warnings.catch_warnings(action="ignore"):
        return clone(estimator).fit(
            rows, classes if is_classifier(estimator) else np.exp(signal / 3)
        )


def each_output(model, background, with_votes=True, **settings):
    target = model.classes_[-1] if is_classifier(model) else None
    outputs = PathExplainer(model, background).model_for().outputs
    for output in outputs if with_votes or target is None else outputs[:-1] or outputs:
        explainer = PathExplainer(model, background, output=output, target=target, **settings)
        yield explainer, own_output(model, output)


def assert_has_the_ends(result, f, sample, references):
    assert not any("only called" in note for note in result.notes)
    assert result.prediction == pytest.approx(f(sample[None])[0], abs=1e-9)
    assert result.base_value == pytest.approx(f(references).mean(), abs=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_gig_matches_a_fine_walk(name):
    model = fitted(MODELS[name], X, n_classes=2 + len(name) % 2)
    for explainer, f in each_output(model, FRESH[1:3], with_votes=name in TREES):
        result = explainer.explain(FRESH[0])
        walked = np.mean([fine_walk(f, start, FRESH[0], 1500) for start in FRESH[1:3]], axis=0)
        np.testing.assert_allclose(result.values, walked, atol=2e-5)
        assert_has_the_ends(result, f, FRESH[0], FRESH[1:3])
        assert result.exact == (name not in DIFFERENTIATED)


@pytest.mark.parametrize("n_references", [1, 70])
@pytest.mark.parametrize("name", [*TREES, "bent trees", "bins", "stack", "mean", "linear"])
def test_interventional_matches_brute_force(name, n_references):
    model, references = fitted(MODELS[name], X, n_classes=3), X[:n_references]
    for explainer, f in each_output(model, references, path="interventional"):
        rows = np.vstack([FRESH[0], X[80]])
        for row, result in zip(rows, explainer.explain_many(rows), strict=True):
            np.testing.assert_allclose(result.values, interventional(f, row, references), atol=2e-6)
            assert_has_the_ends(result, f, row, references)
            assert result.exact


@pytest.mark.parametrize("name", [*TREES, "scaled trees", "stack", "relu", "bayes", "hard vote"])
def test_on_binary_data_gig_is_shapley(name):
    bits = np.random.default_rng(1).integers(0, 2, (200, 5)).astype(float)
    model = fitted(MODELS[name], bits)
    for explainer, f in each_output(model, bits[:25]):
        result = explainer.explain(bits[30])
        np.testing.assert_allclose(result.values, interventional(f, bits[30], bits[:25]), atol=2e-6)
        assert any("discrete" in note and "x4" in note for note in result.notes)


@pytest.mark.parametrize("name", TREES)
def test_trees_tell_binary_features_from_a_single_reference(name):
    bits = np.random.default_rng(1).integers(0, 2, (200, 4)).astype(float)
    start, end = np.array([0.0, 1, 0, 1]), np.array([1.0, 0, 1, 0])
    for explainer, f in each_output(fitted(MODELS[name], bits), start):
        expected = interventional(f, end, start)
        np.testing.assert_allclose(explainer.explain(end).values, expected, atol=2e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        *(TREES[name] for name in ("tree", "boosting", "histograms", "lightgbm")),
        *(make_pipeline(prep.StandardScaler(), TREES[name]) for name in ("forest", "histograms")),
        OTHERS["calibrated trees"],
    ],
)
def test_corners_get_shapley_values(estimator):
    # Whole numbers cross their splits at halves, so that many cross together.
    grid = np.random.default_rng(2).integers(0, 4, (12_000, 4)) + np.array([1.0, -7, 40, 1])
    for explainer, f in each_output(fitted(estimator, grid), grid[:6], discrete=None):
        for row in grid[10:13]:
            expected = np.mean([on_a_grid(f, start, row) for start in grid[:6]], axis=0)
            np.testing.assert_allclose(explainer.explain(row).values, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["xgboost", "extra trees", "stack", "relu", "bayes", "mean"])
def test_discrete_features_switch_at_mid_path(name):
    rows, discrete = np.column_stack([X[:, :2], X[:, 2] > 0, X[:, 3].round()]), [2, 3]
    start, end = np.array([*FRESH[0, :2], 0, -2]), np.array([*FRESH[1, :2], 1, 1])
    model = fitted(MODELS[name], rows)
    for explainer, f in each_output(model, start, with_votes=False, discrete=discrete):
        expected = walk_with_switch(f, start, end, np.isin(range(4), discrete))
        np.testing.assert_allclose(explainer.explain(end).values, expected, atol=2e-5)


def test_a_corner_inside_a_smooth_top():
    grid = np.random.default_rng(2).integers(0, 4, (2000, 4)).astype(float)
    members = [("a", TREES["forest"]), ("b", lin.LogisticRegression())]
    model = fitted(ens.StackingClassifier(members, cv=2), grid)
    start, end = np.array([0.0, 0, 1, 3]), np.array([3.0, 3, 1, 3])
    # With two features moving, the walk's two orders are all that there are.
    expected = fine_walk(own_output(model, "probability"), start, end, 1001, n_zooms=2)
    result = PathExplainer(model, start, output="probability").explain(end)
    np.testing.assert_allclose(result.values, expected, atol=2e-5)


def test_deep_and_shallow_trees_in_one_model():
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(1500, 9))
    members = [("deep", TREES["extra trees"]), ("shallow", xgb.XGBRegressor(**XGB))]
    model, weights = ens.VotingRegressor(members).fit(rows, rng.normal(size=1500)), rng.random(67)
    result = PathExplainer(model, rows[:67], weights=weights, path="interventional").explain(
        rows[-1]
    )
    expected = interventional(model.predict, rows[-1], rows[:67], weights)
    np.testing.assert_allclose(result.values, expected, atol=1e-7)


@pytest.mark.parametrize("name", ["xgboost", "tanh"])
def test_large_corners_are_sampled_unless_exact_is_asked_for(name):
    bits = np.random.default_rng(4).integers(0, 2, (400, 14)).astype(float)
    model = clone(MODELS[name]).set_params(**{"n_estimators": 30} if name == "xgboost" else {})
    with warnings.catch_warnings(action="ignore"):
        model.fit(bits, (bits[:, :7] * bits[:, 7:]).sum(axis=1) % 3 == 1)
    explainer = PathExplainer(model, np.zeros(14), data=bits, output="probability")
    truth = interventional(own_output(model, "probability"), np.ones(14), np.zeros(14))
    sampled = explainer.explain(np.ones(14), tolerance=0.1)
    assert sampled.converged
    assert not sampled.exact
    assert (np.abs(sampled.values - truth) <= sampled.upper - sampled.lower + 1e-6).all()
    np.testing.assert_allclose(
        explainer.explain(np.ones(14), method="exact").values, truth, atol=1e-6
    )
