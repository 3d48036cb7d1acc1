import copy

import numpy as np
import pytest
from diagram_cases import close, credit, random_diagram, training_set, within_intervals
from gudhi import representations as gd
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from gudhi.sklearn.rips_persistence import RipsPersistence
from persim import PersistenceImager
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import SVC, SVR

from tdaxai import DiagramExplainer, EulerCurve, Landscape, Persistence, TotalPersistence

DIAGRAM = random_diagram(6)
CLOUDS = list(np.random.default_rng(0).random((12, 30, 2)))


def unroll(images):
    return np.reshape(images, (len(images), -1))


def image():
    return gd.PersistenceImage(resolution=[4, 4], weight=lambda point: point[1])


KNOWN = {
    "landscape": lambda: [gd.Landscape(3, 12)],
    "scaled": lambda: [gd.DiagramScaler(True, [([0, 1], MinMaxScaler())]), gd.Landscape(2, 9)],
    "selected": lambda: [gd.DiagramSelector(True, limit=5.5), gd.Landscape(2, 9)],
    "image": lambda: [image()],
    "betti": lambda: [gd.BettiCurve(resolution=12)],
    "atol": lambda: [gd.Atol(KMeans(3, n_init=1, random_state=0))],
    "total": lambda: [TotalPersistence([1, 2])],
    "persim": lambda: [PersistenceImager(pixel_size=1), FunctionTransformer(unroll)],
    "union": lambda: [make_union(gd.Landscape(2, 9), make_pipeline(image(), StandardScaler()))],
    "mixed": lambda: [make_union(Landscape(2, 9), gd.BettiCurve(resolution=5), TotalPersistence())],
}


def fit(steps, estimator):
    """Fit the featurizer without labels, which persim would take for its `skew` argument."""
    diagrams, y = training_set(0)
    return make_pipeline(*steps, estimator.fit(make_pipeline(*steps).fit_transform(diagrams), y))


def predictions(model):
    """The model on lists of diagrams, a step at a time, since gudhi's do not slice."""

    def predict(rows):
        for _, step in model.steps[:-1]:
            rows = step.transform(rows)
        return model[-1].predict(rows)

    return predict


@pytest.mark.parametrize("estimator", [Ridge, SVR])
@pytest.mark.parametrize("name", KNOWN)
def test_known_featurizers(name, estimator):
    model = fit([*KNOWN[name](), StandardScaler()], estimator())
    explainer = DiagramExplainer(model)
    result = explainer.explain(DIAGRAM)
    expected = credit(predictions(model), DIAGRAM)
    close(result.base_value, predictions(model)([DIAGRAM[:0], DIAGRAM])[0])
    assert result.method == ("closed form" if estimator is Ridge else "enumeration")
    assert not any("called as it is" in note for note in result.notes)
    close(result.values, expected)
    sampled = explainer.explain(DIAGRAM, method="sampling", n_samples=2048)
    assert not any("departs" in note for note in sampled.notes)
    within_intervals(sampled, expected)


@pytest.mark.parametrize(
    ("steps", "is_undefined"),
    [
        ([gd.Silhouette(resolution=8)], False),
        ([gd.Entropy()], False),
        ([gd.TopologicalVector(4)], False),
        ([FunctionTransformer(lambda diagrams: [d.max(axis=0) for d in diagrams])], True),
        ([gd.ProminentPoints(True, num_pts=3), gd.Landscape(2, 9)], False),
        ([gd.Atol(KMeans(3, n_init=1, random_state=0), "iidproba")], False),
        ([image(), Normalizer()], False),
        (
            [
                gd.ProminentPoints(True, num_pts=3),
                PersistenceImager(pixel_size=1),
                FunctionTransformer(unroll),
            ],
            False,
        ),
    ],
)
def test_other_featurizers(steps, is_undefined):
    model = fit(steps, Ridge())
    result = DiagramExplainer(model).explain(DIAGRAM)
    close(result.prediction, model.predict([DIAGRAM])[0])
    zeros = np.zeros((1, model[-1].n_features_in_))
    empty = model[-1].predict(zeros)[0] if is_undefined else None
    assert is_undefined == any("undefined" in note for note in result.notes)
    close(result.values, credit(predictions(model), DIAGRAM, empty))


def test_a_known_featurizer_that_acts_unexpectedly_is_called_as_it_is():
    model = fit([gd.Landscape(2, 9, sample_range=[8, 0])], Ridge())
    [result] = DiagramExplainer(model).explain_many([DIAGRAM])
    assert "called as it is" in " ".join(result.notes)
    close(result.values, credit(predictions(model), DIAGRAM))


def test_a_function_of_a_diagram_gets_the_form_that_it_was_given():
    longest = lambda diagram: max(death - birth for _, (birth, death) in diagram)  # noqa: E731
    explainer = DiagramExplainer(lambda rows: rows[:, 0], longest)
    result = explainer.explain([(0, (0, 1)), (1, (1, 4))])
    close(result.values, [0.5, 2.5])
    assert result.base_value == 0 and "undefined" in result.notes[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda pictures: np.array([p[1].sum() ** 2 for p in pictures]),
        lambda rows: rows[:, 5:10].sum(1) ** 2,
    ],
)
def test_a_function_after_persims_imager_takes_pictures_or_rows(function):
    imager = PersistenceImager(birth_range=(0, 4), pers_range=(0, 5), pixel_size=1)
    expected = credit(lambda ds: np.array([imager.transform(d)[1].sum() ** 2 for d in ds]), DIAGRAM)
    close(DiagramExplainer(function, imager).explain(DIAGRAM).values, expected)


def test_an_estimator_beside_persims_imager():
    imager, (diagrams, y) = PersistenceImager(pixel_size=1), training_set(0)
    ridge = Ridge().fit(unroll(imager.fit_transform(diagrams)), y)
    result = DiagramExplainer(ridge, imager).explain(DIAGRAM)
    assert result.method == "closed form"
    close(result.values, unroll(imager.transform(list(DIAGRAM[:, None]))) @ ridge.coef_)


def test_gudhis_default_image_gives_padding_credit():
    model = make_pipeline(gd.PersistenceImage(resolution=[3, 3]), Ridge()).fit(*training_set(0))
    padded = np.array([(1, 3, 1), (1, 1, 1), (1, 1, 1)], dtype=float)
    values = DiagramExplainer(model).explain(padded).values
    assert values.all()
    close(values, credit(model.predict, padded[:, :2]))


@pytest.mark.parametrize("step", [gd.Landscape(2, 9), gd.Silhouette(resolution=8)])
def test_an_infinite_bar_is_named_or_dropped(step):
    diagram = np.vstack([DIAGRAM[:2], (0, np.inf), DIAGRAM[2:]])
    with pytest.raises(ValueError, match=r"Point 2 is the infinite bar \(0, inf\)"):
        DiagramExplainer(make_pipeline(step, Ridge()).fit(*training_set(0))).explain(diagram)
    model = make_pipeline(gd.DiagramSelector(use=True), step, Ridge()).fit(*training_set(0))
    explainer = DiagramExplainer(model)
    close(explainer.explain(diagram).values, np.insert(explainer.explain(DIAGRAM).values, 2, 0))


def branch(index):
    return make_pipeline(
        gd.DimensionSelector(index), gd.DiagramSelector(use=True), gd.Landscape(2, 9)
    )


def test_a_union_over_degrees_credits_the_rows_as_given():
    rips = RipsPersistence(homology_dimensions=[1, 0])
    model = make_pipeline(rips, make_union(branch(0), branch(1)), Ridge()).fit(
        CLOUDS, np.arange(12)
    )
    before = copy.deepcopy(model).predict(CLOUDS)
    explainer = DiagramExplainer(model)
    result = explainer.explain(CLOUDS[0])
    close(result.prediction, before[0])
    assert result.method == "closed form" and result.dims[0] == 1 and result.dims[-1] == 0
    rows = np.column_stack([result.points, result.dims])[[-1, 0, 5, -2, 8, -3]]

    def score(subsets):
        groups = [[d[d[:, 2] == degree, :2] for degree in (1, 0)] for d in subsets]
        return model[-1].predict(model[1].transform(groups))

    close(explainer.explain(diagram=rows).values, credit(score, rows))
    assert len(explainer.cycles(CLOUDS[0])) == len(result.values)
    close(model.predict(CLOUDS), before, 0)


def test_ripsers_list_by_degree_is_not_mistaken_for_the_pipelines_own_order():
    steps = RipsPersistence(homology_dimensions=[1, 2]), make_union(branch(0)), Ridge()
    explainer = DiagramExplainer(make_pipeline(*steps).fit(CLOUDS, np.arange(12)))
    loops = explainer.explain(CLOUDS[0])
    groups = [np.array([(0, 0.3)]), loops.points[loops.dims == 1], np.empty((0, 2))]
    close(explainer.explain(diagram=groups).values, [0, *loops.values[loops.dims == 1]])


def test_a_union_whose_branches_compute_persistence():
    branches = [make_pipeline(Persistence("alpha", dims=q), Landscape(2, 9)) for q in (0, 1)]
    model = make_pipeline(make_union(*branches), Ridge()).fit(CLOUDS, np.arange(12))
    joint = make_pipeline(Persistence("alpha", dims=[0, 1]), Landscape(2, 9), Ridge())
    expected = DiagramExplainer(joint.fit(CLOUDS, np.arange(12))).explain(CLOUDS[0])
    result = DiagramExplainer(model).explain(CLOUDS[0])
    close(result.values, expected.values)
    close(result.dims, expected.dims)


@pytest.mark.parametrize("persistence", [CubicalPersistence(1), Persistence("cubical")])
def test_steps_before_persistence(persistence):
    flat = np.random.default_rng(0).random((10, 49))
    square = FunctionTransformer(lambda rows: 1 - rows.reshape(-1, 7, 7))
    model = make_pipeline(square, persistence, gd.Landscape(2, 9), Ridge()).fit(flat, np.arange(10))
    explainer = DiagramExplainer(model)
    close(explainer.explain_many(flat).predictions, model.predict(flat))
    assert explainer.cycles(flat[0]).data.shape == (7, 7)


def test_clouds_of_different_sizes_through_a_function():
    clouds = [cloud[: 8 + index] for index, cloud in enumerate(CLOUDS)]
    double = FunctionTransformer(lambda clouds: [2 * cloud for cloud in clouds])
    steps = double, Persistence("rips", dims=[0, 1]), EulerCurve(9), Ridge()
    model = make_pipeline(*steps).fit(clouds, np.arange(12))
    close(DiagramExplainer(model).explain_many(clouds).predictions, model.predict(clouds))


def test_persistence_inside_a_wrapper_is_refused():
    inner = make_pipeline(Persistence("alpha"), Landscape(2, 9), SVC())
    model = CalibratedClassifierCV(inner, cv=2).fit(CLOUDS, np.arange(12) % 2)
    with pytest.raises(ValueError, match="inside a wrapper"):
        DiagramExplainer(model)


def test_a_kernel_on_diagrams():
    kernel = gd.PersistenceWeightedGaussianKernel()
    diagrams, y = training_set(0)
    model = make_pipeline(kernel, SVR(kernel="precomputed")).fit(diagrams[:10], y[:10])
    result = DiagramExplainer(model).explain(DIAGRAM[:4])
    close(result.values, credit(model.predict, DIAGRAM[:4], model[-1].intercept_[0]))


def test_a_scaler_that_looks_at_other_bars_is_called():
    def cap(deaths):
        return np.minimum(deaths, deaths[np.isfinite(deaths)].max(initial=1.0))

    scaler = gd.DiagramScaler(True, [([1], FunctionTransformer(cap))])
    model = fit([scaler, gd.Landscape(2, 9)], Ridge())
    explainer = DiagramExplainer(model)
    for seed in range(20):
        explainer.explain(random_diagram(4, seed))
    diagram = np.vstack([DIAGRAM, [1, np.inf]])
    result = explainer.explain(diagram)
    close(result.values, credit(model.predict, diagram))
    assert "may depend on other bars" in result.notes[0]
