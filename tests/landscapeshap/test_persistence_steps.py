"""Where a sample becomes a diagram: a user's own steps, and the forms that gudhi's give."""

import pickle

import numpy as np
import pytest
import ripser
from diagram_cases import close, credit
from gudhi import CubicalComplex
from gudhi import representations as gd
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from gudhi.sklearn.rips_persistence import RipsPersistence
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from tdaxai import DiagramExplainer, Landscape

RNG = np.random.default_rng(0)
CLOUDS = list(RNG.random((10, 6, 2)))
# Each of these points lies above the diagonal, as those of a diagram do.
HIGH_CLOUDS = [cloud + np.array([0, 5]) for cloud in CLOUDS]
IMAGES = list(RNG.random((10, 5, 5)))
Y = RNG.random(10)


def clusters(cloud):
    return ripser.ripser(cloud, maxdim=0)["dgms"][0][:-1]


def clusters_of_distances(matrix):
    return ripser.ripser(matrix, maxdim=0, distance_matrix=True)["dgms"][0][:-1]


def basins(image):
    cells = CubicalComplex(top_dimensional_cells=image)
    cells.compute_persistence()
    return cells.persistence_intervals_in_dimension(0)


class Each(TransformerMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return [self.function(sample) for sample in X]


def after(function, samples):
    return make_pipeline(Landscape(2, 9), Ridge(0.01)).fit(list(map(function, samples)), Y)


@pytest.mark.parametrize(
    "wrap", [Each, lambda f: FunctionTransformer(Each(f).transform), lambda f: f]
)
@pytest.mark.parametrize(
    ("function", "samples", "starts_from"),
    [
        (clusters, CLOUDS, "auto"),
        (clusters, HIGH_CLOUDS, "data"),
        (clusters_of_distances, [cdist(cloud, cloud) for cloud in CLOUDS], "auto"),
        (basins, IMAGES, "auto"),
    ],
)
def test_own_persistence_is_run_once(function, samples, starts_from, wrap):
    calls = []
    step = wrap(lambda sample: calls.append(sample) or function(sample))
    model = after(function, samples)
    result = DiagramExplainer(model, step, starts_from=starts_from).explain(samples[0])
    assert len(calls) == 1
    assert result.method == "closed form"
    close(result.points, function(samples[0]))
    close(result.values, credit(model.predict, function(samples[0])))


def test_one_sample_that_cannot_be_a_diagram_decides_for_all():
    model = after(clusters, CLOUDS)
    explainer = pickle.loads(pickle.dumps(DiagramExplainer(model, Each(clusters))))
    samples = [HIGH_CLOUDS[0]] * 300 + [CLOUDS[1]]
    close(explainer.explain_many(samples).predictions, model.predict(list(map(clusters, samples))))
    mean = explainer.explain_average(samples[-2:])
    close(mean.points, np.vstack(list(map(clusters, samples[-2:]))))


def test_a_function_of_what_could_be_a_diagram_takes_diagrams_and_a_note_says_so():
    longest_two = Each(lambda diagram: diagram[np.diff(diagram)[:, 0].argsort()[-2:]])
    model = make_pipeline(longest_two, Landscape(2, 9), Ridge()).fit(HIGH_CLOUDS, Y)
    result = DiagramExplainer(model).explain(HIGH_CLOUDS[0])
    close(result.values, credit(model.predict, HIGH_CLOUDS[0]))
    assert 'starts_from="data"' in result.notes[-1]


def test_steps_of_ones_own_before_and_after_persistence():
    steps = [Each(lambda cloud: cloud + np.array([0, 5])), Each(clusters), Each(np.sqrt)]
    model = make_pipeline(*steps, Landscape(2, 9), Ridge()).fit(CLOUDS, Y)
    explainer = DiagramExplainer(model)
    diagram = clusters(HIGH_CLOUDS[0])
    result = explainer.explain(CLOUDS[0])
    close(result.points, diagram)
    close(result.values, credit(model[2:].predict, diagram))
    close(explainer.scores(explainer.players(CLOUDS[0])), model.predict(CLOUDS[:1]))
    with pytest.raises(ValueError, match="unclear which"):
        DiagramExplainer(model, starts_from="data").explain(diagram=diagram)


def test_a_diagram_skips_ones_own_persistence():
    explainer = DiagramExplainer(lambda ds: [d.sum() for d in ds], clusters, starts_from="data")
    diagram = clusters(CLOUDS[0])
    close(explainer.explain(diagram=diagram).values, diagram[:, 1])
    close(explainer.explain(CLOUDS[0]).values, diagram[:, 1])


@pytest.mark.parametrize(
    ("step", "starts_from", "sample", "message"),
    [
        (lambda image: basins(image).max(), "auto", IMAGES[0], "make it two steps"),
        (np.sum, "auto", [(0, 1), (3, 2)], "Point 1 dies"),
        (Landscape(1, [1.0]).fit([[]]), "data", CLOUDS[0], "starts with Landscape"),
        (np.sum, "clouds", CLOUDS[0], "'auto' or 'data'"),
    ],
)
def test_mistakes_are_named(step, starts_from, sample, message):
    with pytest.raises(ValueError, match=message):
        DiagramExplainer(lambda rows: rows[:, 0], step, starts_from=starts_from).explain(sample)


def by_degree(step, samples):
    branches = [
        make_pipeline(gd.DimensionSelector(slot), gd.DiagramSelector(use=True), gd.Landscape(2, 9))
        for slot in (0, 1)
    ]
    return make_pipeline(step, make_union(*branches), Ridge(0.01)).fit(samples, Y)


@pytest.mark.parametrize("degrees", [[0, 1], [1, 0]])
@pytest.mark.parametrize(
    ("kind", "samples"),
    [(RipsPersistence, list(RNG.random((10, 25, 2)))), (CubicalPersistence, IMAGES)],
)
def test_a_list_is_read_in_the_steps_order_unless_its_bars_contradict_it(kind, samples, degrees):
    model = by_degree(kind(degrees), samples)
    explainer = DiagramExplainer(model)
    [groups] = model[0].transform(samples[:1])
    expected = model.predict(samples[:1])[0]
    close(explainer.explain(diagram=groups).prediction, expected)
    with pytest.raises(ValueError, match=r"as degrees .* Pass \{degree: pairs\}"):
        explainer.explain(diagram=groups[::-1])
    labelled = dict(zip(degrees[::-1], groups[::-1], strict=True))
    close(explainer.explain(diagram=labelled).prediction, expected)


@pytest.mark.parametrize("vectorizer", [gd.Landscape, gd.Silhouette])
@pytest.mark.parametrize(("output", "columns"), [("default", [0, 1]), ("pandas", ["H0", "H1"])])
def test_a_column_per_degree(output, columns, vectorizer):
    branches = [
        (
            f"d{column}",
            make_pipeline(gd.DiagramSelector(use=True), vectorizer(resolution=6)),
            column,
        )
        for column in columns
    ]
    step = CubicalPersistence([0, 1]) if output == "default" else RipsPersistence([0, 1])
    samples = IMAGES if output == "default" else list(np.random.default_rng(3).random((10, 9, 2)))
    if output == "pandas":
        step.set_output(transform=output)
    model = make_pipeline(step, ColumnTransformer(branches), Ridge(0.01)).fit(samples, Y)
    result = DiagramExplainer(model).explain(samples[0])
    assert (result.method == "closed form") == (vectorizer is gd.Landscape)

    def score(subsets):
        parts = [
            branch[-1].transform([d[(d[:, 2] == q) & (d[:, 1] < np.inf), :2] for d in subsets])
            for q, (_, branch, _) in enumerate(model[1].transformers_)
        ]
        return model[-1].predict(np.hstack(parts))

    close(result.prediction, model.predict(samples)[0])
    close(result.values, credit(score, np.column_stack([result.points, result.dims])))


def test_a_long_call_of_gudhi_is_made_where_an_interrupt_can_end_it(monkeypatch):
    model = by_degree(RipsPersistence([0, 1]), list(RNG.random((10, 25, 2))))
    expected = model.predict(CLOUDS[:1])[0]
    monkeypatch.setattr("tdaxai.interrupts.BRIEF_SECONDS", 0.0)
    # Only another process has the real method.
    monkeypatch.setattr(RipsPersistence, "transform", None)
    close(DiagramExplainer(model).explain(CLOUDS[0]).prediction, expected)
