import brute_force
import numpy as np
import pytest
from diagram_cases import GRID, close, credit, fitted, quick, random_diagram, tied_diagrams
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model, preprocessing, svm
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tdaxai import DiagramExplainer, Landscape, landscape_shapley, rank_stability_bound

LANDSCAPE = Landscape(3, GRID).fit([[]])
seeds = st.integers(0, 1000)


def linear(weights):
    model = linear_model.LinearRegression().fit(np.eye(45), np.zeros(45))
    model.coef_, model.intercept_ = weights, 0.5
    return DiagramExplainer(model, LANDSCAPE)


def weights_of(seed):
    return np.random.default_rng(seed).normal(size=45)


def test_the_corrected_example_of_the_paper():
    values = landscape_shapley([(1, 5), (2, 6), (3, 4)], [2.5, 3.5], 3)
    close(values[:, :, 0].T, [[1.25, 0.25, 0], [0.25, 0.25, 0], [0, 0, 0]])
    close(values[:, :, 1].T * 6, [[4, 4, 1], [4, 4, 1], [1, 1, 1]])


@quick
@given(tied_diagrams, seeds)
def test_brute_force(diagram, seed):
    table = brute_force.shapley(lambda m: brute_force.landscape(diagram[m], GRID, 3), len(diagram))
    close(landscape_shapley(diagram, GRID, 3), table)
    result = linear(weights_of(seed)).explain(diagram)
    assert result.method == "closed form" and result.exact
    close(result.values, table.reshape(len(diagram), -1) @ weights_of(seed))


@quick
@given(tied_diagrams, seeds, seeds)
def test_the_four_axioms(diagram, first, second):
    diagram = np.vstack([diagram, diagram[0], (20, 30)])
    u, v = weights_of(first), weights_of(second)
    values = linear(u).explain(diagram).values
    close(values.sum(), brute_force.landscape(diagram, GRID, 3).ravel() @ u)
    close(values[0], values[-2])
    assert values[-1] == 0
    close(linear(2 * u - v).explain(diagram).values, 2 * values - linear(v).explain(diagram).values)


@pytest.mark.parametrize("ties", [False, True])
def test_a_large_diagram_agrees_with_the_table(ties):
    diagram = np.vstack([random_diagram(400, ties=ties), (2, np.inf)])
    table = landscape_shapley(diagram, GRID, 3).reshape(401, -1)
    close(linear(weights_of(0)).explain(diagram).values, table @ weights_of(0))


def test_each_degree_is_a_game_of_its_own():
    close(landscape_shapley([(0, 4, 0), (0, 4, 1)], [2], 2)[:, :, 0], [[2, 0], [2, 0]])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "steps",
    [
        [preprocessing.StandardScaler(), svm.LinearSVC()],
        [preprocessing.RobustScaler(), PCA(6, whiten=True), linear_model.LogisticRegression()],
        [preprocessing.MinMaxScaler(), linear_model.RidgeClassifier()],
        [PCA(6), LinearDiscriminantAnalysis()],
    ],
)
def test_linear_classifiers(steps, n_classes):
    model, diagram = fitted(*steps, n_classes=n_classes), random_diagram(6)
    result = DiagramExplainer(model).explain(diagram)
    assert result.method == "closed form" and result.output == "margin"
    assert result.target == (1 if n_classes == 2 else model.predict([diagram])[0])
    column = 0 if n_classes == 2 else result.target
    margins = lambda ds: model.decision_function(ds).reshape(len(ds), -1)[:, column]  # noqa: E731
    close(result.values, credit(margins, diagram))
    close([result.base_value, result.prediction], margins([[], diagram]))


@pytest.mark.parametrize(
    ("steps", "output"),
    [
        ([linear_model.LogisticRegression()], "probability"),
        ([linear_model.PoissonRegressor()], "prediction"),
        ([preprocessing.MinMaxScaler(clip=True), linear_model.Ridge()], "prediction"),
        ([preprocessing.Normalizer(), linear_model.Ridge()], "prediction"),
    ],
)
def test_what_only_looks_linear_takes_another_method(steps, output):
    model, diagram = fitted(*steps), random_diagram(6)
    result = DiagramExplainer(model, output=output).explain(diagram)
    score = model.predict if output == "prediction" else lambda ds: model.predict_proba(ds)[:, 1]
    assert result.method == "enumeration"
    close(result.values, credit(score, diagram))


def test_flows_split_the_credit():
    explainer, diagram = linear(weights_of(0)), random_diagram(9)
    table = landscape_shapley(diagram, GRID, 3) * weights_of(0).reshape(3, -1)
    close(explainer.flow(diagram, [2, 3], (1, 2)).values, table[:, 1:, 1:4].sum(axis=(1, 2)))
    with pytest.raises(ValueError, match="linear model"):
        DiagramExplainer(fitted(svm.SVC())).flow(diagram)


@quick
@given(seeds, st.integers(1, 3))
def test_the_stability_bounds_hold(seed, layer):
    before = random_diagram(7, seed)
    after = before + np.random.default_rng(seed).uniform(-0.2, 0.2, before.shape)
    ranked = [
        -np.sort(-landscape_shapley(d, GRID, 3)[:, layer - 1], axis=0) for d in (before, after)
    ]
    assert (rank_stability_bound(7, layer, 0.2) + 1e-12 >= np.abs(ranked[0] - ranked[1]).T).all()
    explainer = linear(weights_of(seed))
    bound = explainer.stability_bound(before, 0.2)
    close(bound, 2 * np.abs(weights_of(seed)).max() * 45 * 0.2)
    assert np.abs(explainer.explain(before).values - explainer.explain(after).values).max() < bound


def test_hoeffdings_count():
    explainer, diagram = linear(np.full(45, 0.5)), [(1, 3), (2, 3)]
    assert explainer.hoeffding_samples(diagram, 0.1) == np.ceil(200 * np.log(4 / 0.05))
    machine = DiagramExplainer(fitted(svm.SVC()))
    with pytest.raises(ValueError, match="Pass lipschitz"):
        machine.hoeffding_samples(diagram, 0.1)
    assert machine.hoeffding_samples(diagram, 0.1, 0.5) == explainer.hoeffding_samples(diagram, 0.1)


def test_a_table_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="over the limit"):
        landscape_shapley(random_diagram(10_000), np.arange(1000), 100)
