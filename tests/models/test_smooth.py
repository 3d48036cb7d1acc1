import numpy as np
import pytest
from diagram_cases import close
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tdaxai as tx
from tdaxai.models.model import Model
from tdaxai.models.smooth import read_smooth
from tdaxai.models.steps import flatten

X, Y = load_iris(return_X_y=True)
SMALL = {"hidden_layer_sizes": (6, 5), "max_iter": 20, "random_state": 0}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("y", [Y % 2, Y, Y + 3 * (np.arange(150) % 2)])
@pytest.mark.parametrize(
    ("steps", "output"),
    [
        ([svm.SVC()], "margin"),
        ([PCA(3), svm.SVC(kernel="poly", coef0=1)], "margin"),
        ([svm.NuSVC(kernel="sigmoid", gamma=0.05)], "margin"),
        ([svm.OneClassSVM()], "margin"),
        ([svm.NuSVR()], "prediction"),
        ([KernelRidge(kernel="rbf")], "prediction"),
        ([LogisticRegression()], "probability"),
        ([MLPClassifier(**SMALL)], "probability"),
        ([MLPClassifier(activation="logistic", **SMALL)], "probability"),
        ([MLPRegressor(activation="tanh", **SMALL)], "prediction"),
    ],
)
def test_formula_and_gradient_follow_the_model(steps, output, y):
    model = Model(flatten(make_pipeline(StandardScaler(), *steps).fit(X, y)), output)
    rows, nudges = X[::15] + 0.01, 1e-6 * np.eye(4)
    slopes = np.array([model.scores(rows + h) - model.scores(rows - h) for h in nudges]) / 2e-6
    for column, expected in enumerate(model.scores(rows).T):
        smooth = read_smooth(model, column, 4)
        close(smooth(rows), expected)
        close(smooth.gradient(rows), slopes[:, :, column].T, 1e-5)


def test_votes_have_no_formula():
    assert read_smooth(Model([svm.SVC().fit(X, Y)], "prediction"), 0, 4) is None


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
