import numpy as np
import pandas as pd
import pytest
from diagram_cases import close
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model, svm
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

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
    assert [model.label(column, 3) for column in columns] == model.estimator.predict(X).tolist()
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
