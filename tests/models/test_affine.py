import pytest
from diagram_cases import close
from sklearn import decomposition, ensemble, linear_model, preprocessing, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union

from tdaxai.models.affine import read_affine
from tdaxai.models.model import Model
from tdaxai.models.steps import flatten

X, Y = load_iris(return_X_y=True)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def model_of(steps, y=Y):
    return Model(flatten(make_pipeline(*steps).fit(X, y)))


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
        [make_union(decomposition.PCA(2), preprocessing.RobustScaler()), linear_model.Ridge()],
        [PLSRegression(2)],
        [
            TransformedTargetRegressor(
                linear_model.Ridge(), transformer=preprocessing.MinMaxScaler()
            )
        ],
        [OneVsRestClassifier(svm.LinearSVC())],
        [ensemble.BaggingRegressor(linear_model.Ridge(), 3, max_features=2)],
        [ensemble.BaggingClassifier(linear_model.RidgeClassifier(), 3, random_state=0)],
        [
            ensemble.VotingRegressor(
                [("a", svm.LinearSVR()), ("b", linear_model.Ridge())], weights=[1, 3]
            )
        ],
        [preprocessing.StandardScaler(), decomposition.PCA(2)],
    ],
)
def test_the_map_gives_the_models_own_output(steps, y):
    model = model_of(steps, y)
    close(read_affine(model, 4)(X), model.scores(X))


class Squared(linear_model.Ridge):
    def predict(self, X):
        return super().predict(X) ** 2


@pytest.mark.parametrize(
    "steps",
    [
        [svm.SVC()],
        [Squared()],
        [linear_model.TweedieRegressor(power=1)],
        [QuadraticDiscriminantAnalysis()],
        [preprocessing.FunctionTransformer(abs), linear_model.Ridge()],
        [ensemble.BaggingClassifier(svm.SVC(kernel="linear"), 2)],
    ],
)
def test_what_is_not_affine_is_not_read(steps):
    assert read_affine(model_of(steps), 4) is None
