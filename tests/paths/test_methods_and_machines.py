"""Bound methods, and the outputs of SVMs that jump at slanted borders."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from path_oracles import fine_walk, own_output, smoothed_walk, walk_with_switch
from sklearn import ensemble as ens
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeRegressor

from tdaxai import PathExplainer

pytestmark = pytest.mark.filterwarnings("ignore:.*`probability`:FutureWarning")

X, Y = load_iris(return_X_y=True)
# Off the data's grid of tenths, so that no two splits are crossed together.
START, END = X[[3, 120]] + np.random.default_rng(0).normal(0, 0.03, (2, 4))
LABELS = {2: 1 * (Y == 2), 3: Y, 4: Y + (X[:, 0] > 6.6) * (Y == 2)}
FOREST = ens.RandomForestClassifier(5, random_state=0)
PLATT = SVC(probability=True, random_state=0)


def assert_explains(model, f, walk, **settings):
    result = PathExplainer(model, START, **settings).explain(END)
    np.testing.assert_allclose(result.values, walk(f, START, END), atol=1e-4, rtol=1e-4)
    assert [result.base_value, result.prediction] == pytest.approx(f(np.array([START, END])))
    assert not any("only called" in note for note in result.notes)
    return result


def test_close_opposite_jumps_of_a_bound_method():
    tree = DecisionTreeRegressor().fit([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 10, -10, 0])
    explainer = pickle.loads(pickle.dumps(PathExplainer(tree.predict, [0.0, 0])))
    assert explainer.explain([1, 0.99]).values == pytest.approx([10, -10])
    hidden = PathExplainer(lambda rows: tree.predict(rows), [0.0, 0]).explain([1, 0.99])
    assert any("jumps can go unseen" in note for note in hidden.notes)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (FOREST, "predict_proba"),
        (FOREST, "predict"),
        (ens.GradientBoostingClassifier(n_estimators=5), "predict_log_proba"),
        (
            make_pipeline(StandardScaler(), ens.AdaBoostClassifier(n_estimators=5)),
            "decision_function",
        ),
        (xgb.XGBClassifier(n_estimators=5, n_jobs=1), "predict_proba"),
        (lgb.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1), "booster"),
    ],
)
def test_a_bound_method_is_read_and_stays_a_function(estimator, name, n_classes):
    model = clone(estimator).fit(X, LABELS[n_classes] * (5 if name == "predict" else 1))
    method = model.booster_.predict if name == "booster" else getattr(model, name)

    def last_column(rows):
        return method(rows).reshape(len(rows), -1)[:, -1].astype(float)

    result = assert_explains(method, last_column, fine_walk)
    assert (result.output, result.is_class) == ("prediction", False)


def test_a_method_that_departs_from_its_owner_is_only_called():
    model = LogisticRegression(max_iter=500).fit(X, LABELS[2])
    model.decision_function = (lambda self, rows: rows[:, 0] * rows[:, 1]).__get__(model)
    model.decision_function.__func__.__name__ = "decision_function"
    result = PathExplainer(model.decision_function, np.zeros(4)).explain([2, 3, 1, 1])
    assert result.values == pytest.approx([3, 3, 0, 0])


@pytest.mark.parametrize(
    ("estimator", "n_classes", "output"),
    [
        (PLATT, 2, "probability"),
        (PLATT, 3, "probability"),
        (NuSVC(nu=0.2, kernel="linear", probability=True, random_state=0), 4, "probability"),
        (make_pipeline(StandardScaler(), PLATT), 3, "probability"),
        (make_pipeline(Normalizer(), PLATT), 3, "probability"),
        (ens.VotingClassifier([("a", FOREST), ("b", PLATT)], voting="soft"), 3, "probability"),
        (ens.StackingClassifier([("a", FOREST), ("b", SVC())], cv=2), 3, "margin"),
        (ens.StackingClassifier([("a", FOREST), ("b", SVC())], cv=2), 4, "probability"),
        (ens.StackingClassifier([("a", GaussianNB()), ("b", PLATT)], cv=2), 3, "probability"),
        (ens.BaggingClassifier(SVC(), 2, max_features=3, random_state=0), 3, "margin"),
        (CalibratedClassifierCV(SVC(), cv=2), 2, "probability"),
        (CalibratedClassifierCV(SVC(), cv=2), 3, "probability"),
        (CalibratedClassifierCV(SVC(), cv=2, method="isotonic"), 3, "probability"),
    ],
)
def test_jumps_of_an_svm_get_the_limit_of_smoothing(estimator, n_classes, output):
    model = clone(estimator).fit(X, LABELS[n_classes])
    settings = {"output": output, "target": n_classes - 1}
    result = assert_explains(model, own_output(model, output), smoothed_walk, **settings)
    trace = PathExplainer(model, START, **settings).trace(END)
    np.testing.assert_allclose(trace.credits[-1], result.values, atol=1e-4)
    np.testing.assert_allclose(trace.outputs, own_output(model, output)(trace.points), atol=1e-4)


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_a_bound_decision_function_keeps_its_own_columns(shape):
    model = SVC(decision_function_shape=shape).fit(X, Y)
    assert_explains(model.decision_function, own_output(model, "margin"), smoothed_walk, target=2)


def test_votes_that_change_at_a_switch_go_to_the_discrete_features():
    model, discrete = SVC().fit(X, Y), np.array([False, False, True, True])

    def walk(f, start, end):
        return walk_with_switch(f, start, end, discrete, smoothed_walk)

    f = own_output(model, "margin")
    assert_explains(model.decision_function, f, walk, target=2, discrete=discrete)


def test_many_references_give_the_mean_of_each():
    explainer = PathExplainer(clone(PLATT).fit(X, Y), X[::6], output="probability")
    each = [explainer.against(row).explain(END).values for row in X[::6]]
    np.testing.assert_allclose(explainer.explain(END).values, np.mean(each, axis=0), atol=1e-4)


def test_an_svm_that_cannot_be_read_is_named():
    model = OneVsOneClassifier(SVC()).fit(X, Y)
    with pytest.raises(ValueError, match=r"jumps.*interventional.*SVM's votes"):
        PathExplainer(model, START).explain(END)


def test_rounding_in_half_precision_is_noted():
    network = MLPClassifier((8,), solver="lbfgs", alpha=1, max_iter=2000, random_state=0)
    model, halves = make_pipeline(StandardScaler(), network).fit(X, Y), X.astype(np.float16)
    result = PathExplainer(model, halves[::15]).explain(halves[70])
    unrounded = PathExplainer(model, halves[::15].astype(float)).explain(halves[70].astype(float))
    assert result.prediction == pytest.approx(model.predict_proba(halves[[70]]).max())
    assert result.values == pytest.approx(unrounded.values, abs=1e-2)
    assert "rounds by up to" in result.notes[0]
