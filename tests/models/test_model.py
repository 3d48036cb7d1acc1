import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from diagram_cases import close
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model, svm
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import tdaxai as tx
from tdaxai.models.model import Model
from tdaxai.models.steps import flatten

X, Y = load_iris(return_X_y=True)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "classifier",
    [
        linear_model.LogisticRegression(),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        XGBClassifier(n_estimators=3, n_jobs=1),
        LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1),
    ],
)
def test_two_classes_have_one_layout_in_every_library(classifier):
    classifier.fit(X, Y % 2)
    margins = Model([classifier]).scores(X)
    assert Model([classifier]).output == "margin"
    close(1 / (1 + np.exp(-margins)), classifier.predict_proba(X), 1e-6)
    close(Model([classifier], "prediction").scores(X), np.eye(2)[classifier.predict(X)])


def test_a_multi_class_svm_gives_mean_pairwise_margins_and_is_left_alone():
    machine = svm.SVC().fit(X, Y)
    pairs = svm.SVC(decision_function_shape="ovo").fit(X, Y).decision_function(X)
    close(Model([machine]).scores(X)[:, 1], (pairs[:, 2] - pairs[:, 0]) / 2)
    assert machine.decision_function_shape == "ovr"


def test_the_default_target():
    labels = np.array(["c", "a", "b"])[Y]
    model = Model([svm.SVC().fit(X, labels)])
    columns = model.choose_columns(None, X, model.scores(X))
    assert [model.classes[column] for column in columns] == model.estimator.predict(X).tolist()
    with pytest.raises(ValueError, match="only"):
        model.choose_columns("d", X, model.scores(X))
    several = Model([linear_model.Ridge().fit(X, X)])
    with pytest.raises(ValueError, match="4 outputs"):
        several.choose_columns(None, X, several.scores(X))


def test_wrappers_are_taken_apart_and_column_names_restored():
    frame = pd.DataFrame(X, columns=list("abcd"))
    search = GridSearchCV(make_pipeline(StandardScaler(), None, svm.SVR()), {"svr__C": [1, 2]})
    with pytest.raises(NotFittedError):
        flatten(search)
    steps = flatten(make_pipeline(FrozenEstimator(search.fit(frame, Y))))
    assert [type(step) for step in steps] == [StandardScaler, svm.SVR]
    close(Model(steps).scores(X)[:, 0], search.predict(frame))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: rows[0], "returned shape"),
        (lambda rows: np.full(len(rows), np.nan), "NaN"),
        (lambda rows: ["cat"] * len(rows), "not a number"),
    ],
)
def test_bad_answers_are_named(function, message):
    with pytest.raises(ValueError, match=message):
        Model([function]).scores(X)


def test_what_is_no_model_is_refused():
    with pytest.raises(NotFittedError):
        Model([svm.SVC()])
    with pytest.raises(TypeError, match="not int"):
        Model([3])


def native_booster(library, y):
    """A booster trained through its library's own interface, and its probabilities."""
    n_classes = len(set(y))
    options = {"num_class": n_classes} if n_classes > 2 else {}
    if library == "xgboost":
        options["objective"] = "multi:softprob" if n_classes > 2 else "binary:logistic"
        booster = xgboost.train(options | {"nthread": 1}, xgboost.DMatrix(X, y), 3)
        return booster, booster.inplace_predict(X)
    options |= {"objective": "multiclass" if n_classes > 2 else "binary", "verbose": -1}
    booster = lightgbm.train(options | {"num_threads": 1}, lightgbm.Dataset(X, y), 3)
    return booster, booster.predict(X)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("y", [Y, Y // 2], ids=["three", "two"])
def test_a_native_booster_has_classes_like_any_classifier(library, y):
    booster, chances = native_booster(library, y)
    chances = np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
    explainer = tx.PathExplainer(booster, X[::9])
    for output in ("probability", "prediction"):
        for target, chance in enumerate(chances[120]):
            result = explainer.explain(X[120], target=target, output=output)
            assert result.base_value + result.values.sum() == pytest.approx(chance, abs=1e-5)
            assert result.subject == f"{output} of class {target}"
    assert explainer.explain(X[120]).target == y[120]
    assert explainer.explain(X[120], target=0).prediction < explainer.explain(X[120]).prediction


def test_a_tuned_threshold_is_explained_as_given():
    tuned = TunedThresholdClassifierCV(linear_model.LogisticRegression()).fit(X, Y // 2)
    result = tx.TopShapExplainer(tuned, X, k=None).explain(X[120])
    close(result.prediction, tuned.decision_function(X[120:121])[0])


def test_a_functions_column_is_not_called_a_class():
    result = tx.TopShapExplainer(lambda rows: rows, X, target=2).explain(X[0])
    assert result.subject == "prediction in column 2"
