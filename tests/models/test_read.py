"""The reader's formulas, against the outputs of the models that they were read from."""

import numpy as np
import pytest
from diagram_cases import close
from imblearn import ensemble as balanced
from sklearn import decomposition, ensemble, linear_model, preprocessing, svm
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union

import tdaxai as tx
from tdaxai.models.affine import Linear
from tdaxai.models.formula import Opaque, TreeScore
from tdaxai.models.model import Model
from tdaxai.models.read import Reader
from tdaxai.models.steps import flatten
from tdaxai.tabular.table import Table

X, Y = load_iris(return_X_y=True)
TABLE = Table.read(X)
SMALL = {"hidden_layer_sizes": (6, 5), "max_iter": 20, "random_state": 0}
RIDGE = linear_model.Ridge()
TWO = [("a", svm.LinearSVR()), ("b", RIDGE)]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def read(steps, y=Y, output="auto"):
    """Each column's formula, with the model's own scores in that column."""
    model = Model(flatten(clone(make_pipeline(*steps)).fit(X, y)), output)
    reader = Reader(model, 4)
    return [(reader.formula(column), own) for column, own in enumerate(model.scores(X).T)]


def assert_linear(formula, own):
    weights = np.zeros(4)
    for share, part in formula.summands():
        assert isinstance(part.head, Linear)
        weights += share * part.front.affine.then_linear(part.head).weights
    close((X - X[0]) @ weights, own - own[0])
    close(formula(TABLE, X), own)


@pytest.mark.parametrize("y", [Y, Y % 2])
@pytest.mark.parametrize(
    "steps",
    [
        [svm.SVC(kernel="linear")],
        [svm.SVR(kernel="linear")],
        [KernelRidge()],
        [preprocessing.StandardScaler(with_std=False), linear_model.SGDClassifier()],
        [preprocessing.MaxAbsScaler(), SelectKBest(k=2), linear_model.Lasso(0.01)],
        [decomposition.TruncatedSVD(2), linear_model.TweedieRegressor()],
        [make_union(decomposition.PCA(2), preprocessing.RobustScaler()), RIDGE],
        [SimpleImputer(add_indicator=True), preprocessing.StandardScaler(), RIDGE],
        [make_column_transformer((decomposition.PCA(1), [3, 0]), ("passthrough", [2])), RIDGE],
        [PLSRegression(2)],
        [TransformedTargetRegressor(RIDGE, transformer=preprocessing.MinMaxScaler())],
        [OneVsRestClassifier(svm.LinearSVC())],
        [RFE(linear_model.RidgeClassifier(), n_features_to_select=2)],
        [linear_model.RANSACRegressor(random_state=0)],
        [ensemble.BaggingRegressor(RIDGE, 3, max_features=2)],
        [ensemble.BaggingClassifier(linear_model.RidgeClassifier(), 3, random_state=0)],
        [ensemble.VotingRegressor(TWO, weights=[1, 3])],
        [preprocessing.StandardScaler(), ensemble.StackingRegressor(TWO, passthrough=True)],
        [preprocessing.StandardScaler(), decomposition.PCA(2)],
    ],
)
def test_linear_models(steps, y):
    for formula, own in read(steps, y):
        assert_linear(formula, own)


def test_a_linear_model_for_each_output_and_one_behind_a_threshold():
    inner = make_pipeline(preprocessing.StandardScaler(), svm.LinearSVC())
    found = read([MultiOutputRegressor(RIDGE)], X[:, :2] ** 2)
    for formula, own in found + read([FixedThresholdClassifier(inner, threshold=0.3)], Y % 2):
        assert_linear(formula, own)


@pytest.mark.parametrize("y", [Y % 2, Y, Y + 3 * (np.arange(150) % 2)])
@pytest.mark.parametrize(
    ("steps", "output"),
    [
        ([svm.SVC()], "margin"),
        ([decomposition.PCA(3), svm.SVC(kernel="poly", coef0=1)], "margin"),
        ([svm.NuSVC(kernel="sigmoid", gamma=0.05)], "margin"),
        ([svm.OneClassSVM()], "margin"),
        ([svm.NuSVR()], "prediction"),
        ([KernelRidge(kernel="rbf")], "prediction"),
        ([linear_model.LogisticRegression()], "probability"),
        ([MLPClassifier(**SMALL)], "probability"),
        ([MLPClassifier(activation="logistic", **SMALL)], "probability"),
        ([MLPRegressor(activation="tanh", **SMALL)], "prediction"),
    ],
)
def test_smooth_models_and_their_gradients(steps, output, y):
    pipeline = clone(make_pipeline(preprocessing.StandardScaler(), *steps)).fit(X, y)
    model = Model(flatten(pipeline), output)
    rows = X[::15] + 0.01
    nudges = 1e-6 * np.eye(4)
    slopes = np.array([model.scores(rows + h) - model.scores(rows - h) for h in nudges]) / 2e-6
    for column, expected in enumerate(model.scores(rows).T):
        smooth = Reader(model, 4).formula(column).head
        close(smooth(rows), expected)
        close(smooth.gradient(rows), slopes[:, :, column].T, 1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.BaggingRegressor(n_estimators=4, max_features=3, bootstrap_features=True),
        ensemble.BaggingClassifier(n_estimators=6, max_features=3, max_samples=4, random_state=0),
        ensemble.VotingClassifier(
            [("a", ensemble.ExtraTreesClassifier(3)), ("b", ensemble.RandomForestClassifier(2))],
            voting="soft",
            weights=[1, 3],
        ),
        balanced.BalancedRandomForestClassifier(3),
        balanced.BalancedBaggingClassifier(n_estimators=3),
        balanced.RUSBoostClassifier(n_estimators=3, random_state=0),
    ],
    ids=lambda each: type(each).__name__,
)
def test_averages_of_trees_are_one_ensemble(estimator):
    for output in Model([clone(estimator).fit(X, Y)]).outputs:
        for formula, own in read([estimator], output=output):
            assert isinstance(formula, TreeScore)
            close(formula(TABLE, X), own)


class Squared(linear_model.Ridge):
    def predict(self, X):
        return super().predict(X) ** 2


@pytest.mark.parametrize(
    ("steps", "output"),
    [
        ([svm.SVC()], "prediction"),
        ([svm.OneClassSVM()], "prediction"),
        ([Squared()], "auto"),
        ([linear_model.TweedieRegressor(power=1)], "auto"),
        ([QuadraticDiscriminantAnalysis()], "auto"),
        ([preprocessing.FunctionTransformer(abs), RIDGE], "auto"),
    ],
)
def test_what_has_no_formula_is_called_without_a_note(steps, output):
    for formula, _ in read(steps, output=output):
        assert isinstance(formula, Opaque)
        assert not formula.notes


def test_a_machine_without_support_vectors_gives_no_credit():
    diagrams = [np.sort(each) for each in np.random.default_rng(0).random((4, 20, 2))]
    landscape = tx.Landscape(2, 10).fit(diagrams)
    rows = landscape.transform(diagrams)
    flat = svm.SVR(epsilon=10).fit(rows, [1, 2, 3, 4])
    for result in (
        tx.DiagramExplainer(flat, landscape).explain(diagrams[0]),
        tx.PathExplainer(flat, rows).explain(rows[0]),
    ):
        assert result.prediction == result.base_value == flat.predict(rows[:1])[0]
        assert not result.values.any()
        assert not any("only called" in note for note in result.notes)
