import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from diagram_cases import (
    GRID,
    close,
    credit,
    fitted,
    random_diagram,
    training_set,
    within_intervals,
)
from sklearn import ensemble, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tdaxai import DiagramExplainer, Landscape, Persistence, datasets

MODELS = {
    "closed form": fitted(StandardScaler(), linear_model.RidgeClassifier(), n_classes=3),
    "trees": fitted(ensemble.RandomForestClassifier(5, random_state=0), n_classes=3),
    "sampling": fitted(StandardScaler(), svm.SVC(), n_classes=3),
}
RIDGE = fitted(linear_model.Ridge(), n_classes=0)
MACHINE = fitted(svm.SVR(), n_classes=0)
PAIRS = np.array([(1.0, 5.0), (2.0, 6.5), (3.0, 4.5)])
WITH_H0 = [np.empty((0, 2)), PAIRS]


@pytest.mark.parametrize("method", MODELS)
def test_every_way_of_asking_gives_the_same_numbers(method):
    explainer = DiagramExplainer(MODELS[method], tolerance=0.1)
    diagrams = [random_diagram(15, seed) for seed in range(4)]
    expected = [explainer.explain(diagram) for diagram in diagrams]
    with ThreadPoolExecutor(2) as pool:
        threaded = list(pool.map(explainer.explain, diagrams))
    for results in (
        threaded,
        explainer.explain_many(diagrams),
        [list(explainer.stream(diagram))[-1] for diagram in diagrams],
        pickle.loads(pickle.dumps(explainer)).explain_many(diagrams=diagrams),
    ):
        for result, single in zip(results, expected, strict=True):
            assert result.method == method and result.target == single.target
            assert result.prediction == single.prediction
            np.testing.assert_array_equal(result.values, single.values)


@pytest.mark.parametrize(
    "form",
    [
        PAIRS.tolist(),
        PAIRS.astype(np.float32),
        np.asfortranarray(PAIRS),
        WITH_H0,
        {"dgms": WITH_H0, "num_edges": 3},
        [(1, tuple(pair)) for pair in PAIRS],
        {1: PAIRS},
        np.column_stack([PAIRS, np.ones(3)]),
        pd.DataFrame({"Death": PAIRS[:, 1], "BIRTH": PAIRS[:, 0]}, index=[7, 3, 5]),
    ],
)
def test_every_form_gives_the_same_credit(form):
    result = DiagramExplainer(RIDGE).explain(form)
    close(result.values, credit(RIDGE.predict, PAIRS))
    close(result.points, PAIRS)


@pytest.mark.parametrize("model", [RIDGE, MACHINE])
def test_an_infinite_bar(model):
    diagram = np.array([(0, 1), (0, 2), (0, np.inf)])
    far = np.minimum(diagram, 1000)
    close(DiagramExplainer(model).explain(diagram).values, credit(model.predict, far))


@pytest.mark.parametrize("shape", [(0,), (1, 0), (0, 2)])
@pytest.mark.parametrize("method", MODELS)
def test_an_empty_diagram(method, shape):
    result = DiagramExplainer(MODELS[method]).explain(np.empty(shape))
    assert result.values.shape == (0,) and result.base_value == result.prediction and result.exact


@pytest.mark.parametrize("method", MODELS)
def test_padding_and_points_that_the_grid_misses_get_nothing(method):
    rows = [(1, 3, 1), (1, 1, 1), (1, 1, 1), (2.1, 2.4, 1), (9, 12, 1)]
    result = DiagramExplainer(MODELS[method]).explain(rows)
    assert not result.values[1:].any()
    assert result.notes[-1] == "The model cannot see 4 of the 5 points."


def test_twins():
    landscape = Landscape(2, [4.5]).fit([[]])
    result = DiagramExplainer(lambda rows: rows[:, 1], landscape).explain([(1, 5), (1, 5), (3, 6)])
    assert result.prediction == 0.5 and result.values[0] == result.values[1]


def test_a_bad_sample_is_named():
    explainer = DiagramExplainer(RIDGE)
    with pytest.raises(ValueError, match=r"Sample 2: Point 1 dies \(0.31\) before"):
        explainer.explain_many([PAIRS, PAIRS, [(0, 1), (0.47, 0.31)]])
    assert list(explainer.finished) == [0, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DiagramExplainer(make_pipeline(Landscape(), svm.SVC())), NotFittedError, "fit"),
        (lambda: DiagramExplainer(RIDGE[-1]), ValueError, "takes features, not diagrams"),
        (lambda: DiagramExplainer(RIDGE[-1], 3), TypeError, "featurizer is a fitted"),
        (lambda: DiagramExplainer(RIDGE[-1], Landscape()).explain(PAIRS), NotFittedError, "fit"),
        (lambda: DiagramExplainer(RIDGE, output="probability"), ValueError, "has no probability"),
        (lambda: DiagramExplainer(RIDGE, method="fast"), ValueError, "method is one of"),
        (lambda: DiagramExplainer(RIDGE, max_states=-1), ValueError, "max_states"),
        (lambda: DiagramExplainer(RIDGE).explain(PAIRS, n_samples=0), ValueError, "n_samples"),
        (lambda: DiagramExplainer(RIDGE).explain(PAIRS, samples=3), TypeError, "samples"),
        (lambda: DiagramExplainer(RIDGE).explain(), TypeError, "Pass a sample"),
        (lambda: DiagramExplainer(MODELS["trees"]).explain(PAIRS, target=7), ValueError, "only"),
        (lambda: DiagramExplainer(RIDGE).explain_average([PAIRS], [1, 2]), ValueError, "weight"),
        (lambda: DiagramExplainer(RIDGE).explain_average([]), ValueError, "at least one"),
        (lambda: DiagramExplainer(RIDGE).cycles(PAIRS), ValueError, "Start it with Persistence"),
        (lambda: DiagramExplainer(np.sum, RIDGE[0]).explain(PAIRS), ValueError, "returned shape"),
        (
            lambda: DiagramExplainer(lambda r: r[:, 0] * np.nan, RIDGE[0]).explain(PAIRS),
            ValueError,
            "NaN",
        ),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("estimator", [linear_model.Ridge(), ensemble.ExtraTreesRegressor(3)])
def test_a_model_that_is_fitted_again_is_read_again(estimator):
    model = fitted(StandardScaler(), estimator, n_classes=0)
    explainer = DiagramExplainer(model)
    method = explainer.explain(PAIRS).method
    diagrams, y = training_set(0)
    model.set_params(landscape__n_layers=2).fit(diagrams, y**2)
    assert explainer.explain(PAIRS).method == method
    close(explainer.explain(PAIRS).values, credit(model.predict, PAIRS))


def test_weights_edited_in_place_never_give_the_old_credit():
    model = fitted(linear_model.Ridge(), n_classes=0)
    explainer = DiagramExplainer(model)
    explainer.explain(PAIRS)
    model[-1].coef_[:20] *= 3
    close(explainer.explain(PAIRS).values, credit(model.predict, PAIRS))


def test_wrappers_and_string_labels_are_explained_as_given():
    diagrams, y = training_set()
    labels = np.array(["few", "many"])[y]
    inner = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
    search = GridSearchCV(
        make_pipeline(Landscape(grid=GRID), inner), {"landscape__n_layers": [1, 2]}
    )
    result = DiagramExplainer(search.fit(diagrams, labels)).explain(PAIRS)
    assert (result.method, result.target) == ("closed form", "many")
    close(result.values, credit(search.decision_function, PAIRS))
    stack = ensemble.StackingClassifier([("a", inner), ("b", svm.SVC())], cv=2)
    for model in (
        CalibratedClassifierCV(make_pipeline(Landscape(3, GRID), svm.SVC()), cv=2),
        make_pipeline(Landscape(3, GRID), stack),
    ):
        model.fit(diagrams, labels)
        result = DiagramExplainer(model, target="few", output="probability").explain(PAIRS)
        close(result.values, credit(lambda ds, m=model: m.predict_proba(ds)[:, 0], PAIRS))


@pytest.mark.parametrize(
    "model", [RIDGE, MACHINE, fitted(ensemble.ExtraTreesRegressor(3), n_classes=0)]
)
@pytest.mark.parametrize("is_black_box", [False, True])
def test_averages(model, is_black_box):
    parts, weights = [PAIRS, np.empty((0, 2)), random_diagram(4)], np.array([1, 1, 2])
    stacked = np.column_stack([np.concatenate(parts), [0] * 3 + [2] * 4])

    def score(subsets):
        split = [[rows[rows[:, 2] == part, :2] for part in range(3)] for rows in subsets]
        return model[-1].predict([weights / 4 @ model[0].transform(each) for each in split])

    featurizer = (lambda diagram: model[0].transform([diagram])) if is_black_box else model[0]
    explainer, expected = DiagramExplainer(model[-1], featurizer), credit(score, stacked)
    result = explainer.explain_average(parts, weights)
    assert (result.method == "closed form") == (model is RIDGE and not is_black_box)
    close(result.values, expected)
    close(result.sources, stacked[:, 2])
    within_intervals(
        explainer.explain_average(parts, weights, method="sampling", n_samples=1024), expected
    )


@pytest.mark.parametrize(
    "estimator", [linear_model.Ridge(), svm.SVR(), ensemble.ExtraTreesRegressor(3, random_state=0)]
)
def test_a_pipeline_with_pandas_output(estimator):
    clouds, results = np.random.default_rng(0).random((8, 40, 2)), []
    for kind in ("default", "pandas"):
        model = make_pipeline(Persistence("alpha"), Landscape(3, 40), StandardScaler(), estimator)
        model.set_output(transform=kind).fit(clouds, np.arange(8))
        results.append(DiagramExplainer(model, n_samples=32).explain(clouds[0]))
    assert results[0].method == results[1].method
    close(results[0].values, results[1].values, 1e-6)


def test_from_clouds():
    clouds, y = datasets.make_orbits(2, 60, random_state=0)
    steps = Persistence("alpha", dims=[0, 1]), Landscape(3, 20), linear_model.RidgeClassifier()
    model = make_pipeline(*steps).fit(clouds, y)
    explainer, [diagram] = DiagramExplainer(model), model[0].transform(clouds[:1])
    result = explainer.explain(clouds[0])
    close(result.prediction, model.decision_function(clouds[:1]).max())
    close(np.column_stack([result.points, result.dims]), diagram)
    close(explainer.explain(diagram=diagram[::-1]).values, result.values[::-1])
    kept = np.arange(len(diagram)) % 2 == 0
    fewer = explainer.explain(explainer.players(clouds[0]).keep(kept))
    close(fewer.values, explainer.explain(diagram=diagram[kept]).values)
    some = explainer.cycles(clouds[0], explainer.players(clouds[0]).keep(kept))
    close(some[-1].cells, explainer.cycles(clouds[0])[np.flatnonzero(kept)[-1]].cells)
    close(explainer.cycles(clouds[0]).heat_map(result.values).sum(), result.values.sum())
    assert [len(block.points) for block in explainer.landscapes(clouds[0])] == np.bincount(
        result.dims
    ).tolist()
    with pytest.raises(ValueError, match="does not say which degree"):
        explainer.explain(diagram=diagram[:, :2])
