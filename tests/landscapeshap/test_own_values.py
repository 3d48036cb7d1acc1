"""The user's own values reach the model, and every parsed form is checked against them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from brute_force import shapley
from diagram_cases import close, credit, random_diagram, training_set
from gudhi import representations as gd
from persim import PersistenceImager
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from tdaxai import DiagramExplainer, Landscape, TotalPersistence
from tdaxai.landscapeshap import problem
from tdaxai.landscapeshap.inputs import featurizers

DIAGRAMS, Y = training_set(0)
DIAGRAM = random_diagram(6)
EMPTY_NOTE = "The features of an empty diagram are undefined, and count as 0."


def first_column(rows):
    return rows[:, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [(Ridge(), "closed form"), (XGBRegressor(n_estimators=10, n_jobs=1), "trees")],
)
def test_gudhi_computes_in_the_diagrams_dtype_and_credit_stays_exact(estimator, method, dtype):
    diagrams = [(3 * diagram).astype(dtype) for diagram in DIAGRAMS]
    model = make_pipeline(gd.Landscape(2, 12), estimator).fit(diagrams, Y)
    explainer = DiagramExplainer(model)
    for diagram in diagrams[2:6]:
        result = explainer.explain(diagram)
        assert result.method == method
        close([result.base_value, result.prediction], model.predict([diagram[:0], diagram]))
        close(result.values, credit(model.predict, diagram), 1e-4 if method == "trees" else 1e-9)


@pytest.mark.parametrize(
    "diagram",
    [
        DIAGRAM.astype(np.float32),
        DIAGRAM.tolist(),
        [DIAGRAM[:2].astype(np.float32), DIAGRAM[2:]],
        pl.DataFrame(DIAGRAM, schema={"birth": pl.Float32, "death": pl.Float32}),
    ],
)
def test_a_function_sees_only_the_container_and_dtype_that_it_was_given(diagram):
    def form(given):
        arrays = [each.dtype for each in given if isinstance(each, np.ndarray) and each.ndim == 2]
        return type(given), str(getattr(given, "dtype", getattr(given, "dtypes", arrays)))

    seen = set()
    DiagramExplainer(first_column, lambda given: seen.add(form(given)) or 1.0).explain(diagram)
    assert seen == {form(diagram)}


@pytest.mark.parametrize(
    "function",
    [
        lambda diagram: diagram[:, 1].sum() + 1,
        lambda diagram: np.array(diagram)[:, 1].sum() + 1,
        lambda diagram: sum(death for _, death in diagram) + 1 if diagram else 1,
    ],
)
def test_functions_written_for_arrays_or_for_lists_take_a_list(function):
    result = DiagramExplainer(first_column, function).explain([(0, 1), (1, 4)])
    close([result.base_value, *result.values], [1, 1, 4])


def test_a_function_cannot_write_to_the_users_diagram():
    def lifetimes(diagram):
        diagram[:, 1] -= diagram[:, 0]
        return diagram[:, 1].sum()

    diagram = DIAGRAM.copy()
    result = DiagramExplainer(first_column, lifetimes).explain(diagram)
    close(diagram, DIAGRAM, 0)
    close(result.values, np.diff(DIAGRAM)[:, 0])


@pytest.mark.parametrize("dtype", [np.complex128, np.float32])
def test_features_keep_their_dtype(dtype):
    def model(rows):
        assert rows.dtype == dtype
        return np.abs(rows[:, 0]).astype(float)

    def total(diagram):
        return np.array((diagram @ [1, 1j if dtype is np.complex128 else 1]).sum(), dtype)

    expected = credit(lambda ds: model(np.array([[total(d)] for d in ds])), DIAGRAM)
    close(DiagramExplainer(model, total).explain(DIAGRAM).values, expected)


def summary(diagram):
    """Raises on an empty diagram, and gives NaN for one without long bars."""
    lengths = np.diff(diagram)[:, 0]
    return [lengths.max(), lengths[lengths > 3].mean() if lengths.max() > 3 else np.nan]


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(SimpleImputer(add_indicator=True), Ridge()),
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3),
    ],
)
def test_nan_that_the_model_takes_is_not_filled(model):
    model.fit([summary(diagram) for diagram in DIAGRAMS], Y)
    result = DiagramExplainer(model, summary).explain(DIAGRAM)
    empty = model.predict([[0, 0]])[0]
    close(result.values, credit(lambda ds: model.predict(list(map(summary, ds))), DIAGRAM, empty))
    assert EMPTY_NOTE in result.notes


def test_nan_is_filled_only_in_the_rows_that_the_model_refuses():
    def features(diagram):
        return [len(diagram), np.nan if len(diagram) in (1, 2) else 1.0, diagram.sum()]

    def model(rows):
        size, other, total = rows.T
        return np.where(np.isnan(other) & (size == 1), 7, size + other) * total

    diagram = DIAGRAM[:3]
    result = DiagramExplainer(model, features).explain(diagram)
    factors = {0: 1, 1: 7, 2: 2, 3: 4}
    close(result.values, credit(lambda ds: [factors[len(d)] * d.sum() for d in ds], diagram))
    assert any("count as 0" in note for note in result.notes)


def test_an_infinite_bars_nan_reaches_a_model_that_takes_it():
    diagram = np.vstack([DIAGRAM[:3], (1, np.inf)])
    booster = HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3)
    model = make_pipeline(gd.Landscape(2, 9), booster).fit(DIAGRAMS, Y)
    with np.errstate(invalid="ignore"):
        close(DiagramExplainer(model).explain(diagram).values, credit(model.predict, diagram))


def test_only_the_branch_whose_degree_is_empty_counts_as_zero():
    def longest(diagrams):
        return [[np.diff(diagram).max()] for diagram in diagrams]

    union = make_union(
        *(make_pipeline(gd.DimensionSelector(q), FunctionTransformer(longest)) for q in (0, 1))
    )
    groups = [np.array([(0.0, 1), (0, 3)]), np.array([(1.0, 2)])]
    result = DiagramExplainer(lambda rows: rows @ [1, 10], union.fit([groups])).explain(groups)
    close(result.values, [0.5, 2.5, 10])


def test_a_frame_of_features_stays_one_for_the_empty_diagram():
    table = FunctionTransformer(lambda ds: pd.DataFrame({"last": [d.max() for d in ds]}))
    result = DiagramExplainer(lambda frame: frame["last"], table).explain([(0, 1), (1, 4)])
    close(result.values, [0.5, 3.5])


def test_a_function_that_fails_on_some_points_is_an_error():
    with pytest.raises(IndexError) as caught:
        DiagramExplainer(first_column, lambda d: np.sort(d[:, 1])[-2]).explain(DIAGRAM)
    assert "any subset" in caught.value.__notes__[0]


@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeRegressor(random_state=0), SVR()])
def test_a_featurizer_that_departs_only_between_the_ends_is_called(estimator, monkeypatch):
    model = make_pipeline(gd.Landscape(2, 9), estimator).fit(DIAGRAMS, Y)
    honest = model[0].transform

    def doubled_for_three(diagrams):
        return honest(diagrams) * [[1 + (len(diagram) == 3)] for diagram in diagrams]

    monkeypatch.setattr(model[0], "transform", doubled_for_three)
    explainer = DiagramExplainer(model)
    for result in (explainer.explain(DIAGRAM), *explainer.explain_many([DIAGRAM])):
        assert "departs from its parsed form" in " ".join(result.notes)
        close(result.values, credit(model.predict, DIAGRAM))
    with pytest.raises(ValueError, match="departs"):
        explainer.flow(DIAGRAM)


def test_rounding_that_flips_a_split_is_noticed(monkeypatch):
    monkeypatch.setattr(featurizers, "_as_gudhi_rounds", lambda points: points.astype(float))
    diagrams = [diagram.astype(np.float32) for diagram in DIAGRAMS]
    booster = XGBRegressor(n_estimators=10, n_jobs=1)
    model = make_pipeline(gd.Landscape(2, 12), booster).fit(diagrams, Y)
    results = DiagramExplainer(model).explain_many(diagrams[:20])
    called = [at for at, result in enumerate(results) if result.method != "trees"]
    assert called
    for at in called:
        close(results[at].values, credit(model.predict, diagrams[at]), 1e-4)


def test_split_counts_that_are_wrong_only_between_the_ends_are_not_used(monkeypatch):
    model = make_pipeline(Landscape(2, 9), ExtraTreesRegressor(3, random_state=0)).fit(DIAGRAMS, Y)
    honest = problem.read_counts

    def with_players_mixed_up(*arguments):
        counts = honest(*arguments)
        return counts._replace(players=5 - counts.players)

    monkeypatch.setattr(problem, "read_counts", with_players_mixed_up)
    result = DiagramExplainer(model).explain(DIAGRAM)
    assert "departs" in result.notes[0]
    close(result.values, credit(model.predict, DIAGRAM))


def test_the_closed_form_is_compared_on_a_bounded_number_of_points(monkeypatch):
    model = make_pipeline(Landscape(2, 9), StandardScaler(), Ridge()).fit(DIAGRAMS, Y)
    explainer = DiagramExplainer(model)
    sizes = []
    honest = model[0].transform
    monkeypatch.setattr(model[0], "transform", lambda ds: sizes.extend(map(len, ds)) or honest(ds))
    explainer.explain(random_diagram(500))
    assert sizes[-65:] == list(range(65))
    sizes.clear()
    explainer.explain(random_diagram(400))
    assert sizes == [0, 400]


@pytest.mark.parametrize(
    "steps",
    [
        [gd.Landscape(2, 9)],
        [Landscape(2, 9)],
        [TotalPersistence()],
        [gd.DiagramSelector(use=True), gd.BettiCurve(5)],
        [make_union(gd.Landscape(2, 9))],
    ],
)
def test_an_unknown_setting_means_that_the_step_is_called(steps, monkeypatch):
    model = make_pipeline(*steps, Ridge()).fit(DIAGRAMS, Y)
    settings = model[0].get_params(deep=False) | {"normalize": False}
    monkeypatch.setattr(model[0], "get_params", lambda deep=True: settings)
    result = DiagramExplainer(model).explain(DIAGRAM)
    assert result.method == "enumeration"
    assert "unknown setting normalize" in result.notes[0]
    close(result.values, credit(model.predict, DIAGRAM))


def test_a_missing_attribute_means_that_the_step_is_called():
    model = make_pipeline(gd.Landscape(2, 9), Ridge()).fit(DIAGRAMS, Y)
    del model[0].sample_range_fixed_
    result = DiagramExplainer(model).explain(DIAGRAM)
    assert "lacks the attribute sample_range_fixed_" in result.notes[0]
    close(result.values, credit(model.predict, DIAGRAM))


def test_an_imager_without_pixels_gives_no_credit():
    clusters = [diagram * [0, 1] for diagram in DIAGRAMS]
    imager = PersistenceImager(pixel_size=1)
    imager.fit(clusters)
    explainer = DiagramExplainer(lambda pictures: np.array([p.sum() for p in pictures]), imager)
    result = explainer.explain(clusters[2])
    assert not result.values.any()
    assert "no pixels" in result.notes[0]


@pytest.mark.parametrize(
    "step", [Landscape(2, 30), Landscape(2, 30, spacing="uniform"), gd.Landscape(), gd.BettiCurve()]
)
def test_bars_past_the_end_of_the_grid_get_a_note(step):
    explainer = DiagramExplainer(make_pipeline(step, Ridge()).fit(DIAGRAMS, Y))
    for result in explainer.explain_many(DIAGRAMS):
        assert not any("grid" in note for note in result.notes)
    assert "The grid ends before 1 of the 2 bars" in explainer.explain([(1, 3), (2, 20)]).notes[0]


@pytest.mark.parametrize(
    "featurizer", [gd.Landscape(3, 6, keep_endpoints=True), TotalPersistence([1, 2])]
)
def test_rounded_diagrams_under_a_model_that_jumps_at_their_very_features(featurizer):
    rng = np.random.default_rng(0)
    births = rng.random((30, 5))
    diagrams = list(np.stack([births, births + 0.1 + rng.random((30, 5)) / 2], -1).round(1))
    seen = clone(featurizer).fit(diagrams)

    def last_bits(rows):
        return (np.ascontiguousarray(rows).view(np.int64) % 7).sum(axis=1)

    explainer = DiagramExplainer(last_bits, seen)
    for diagram in diagrams[:12]:
        expected = shapley(lambda mask, d=diagram: last_bits(seen.transform([d[mask]]))[0], 5)
        np.testing.assert_allclose(explainer.explain(diagram).values, expected, atol=1e-9)
