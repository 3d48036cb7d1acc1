import brute_force
import numpy as np
import pytest
from diagram_cases import (
    GRID,
    close,
    credit,
    fitted,
    quick,
    random_diagram,
    tied_diagrams,
    training_set,
    within_intervals,
)
from hypothesis import given
from scipy import stats
from sklearn import linear_model, svm
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tdaxai import DiagramExplainer, Landscape
from tdaxai.sampling.sobol import SobolOrders

LANDSCAPE = Landscape(3, GRID).fit([[]])
RIDGE = fitted(StandardScaler(), linear_model.Ridge(), n_classes=0)
MACHINE = fitted(StandardScaler(), svm.SVR(C=10), n_classes=0)
WEIGHTS = np.random.default_rng(0).normal(size=45)


def wavy(rows):
    return np.sin(rows @ WEIGHTS / 4)


@pytest.mark.parametrize("method", ["sampling", "plain"])
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), svm.SVR(C=10)],
        [StandardScaler(), PCA(5), svm.SVR(kernel="poly", degree=2, coef0=1)],
        [KernelRidge(kernel="rbf")],
        [StandardScaler(), MLPRegressor(hidden_layer_sizes=(9, 5), max_iter=50, random_state=0)],
        [KernelRidge(kernel="laplacian")],
    ],
)
def test_estimates_hold_the_brute_force_values(steps, method):
    model, diagram = fitted(*steps, n_classes=0), random_diagram(8)
    result = DiagramExplainer(model, method=method, n_samples=4096).explain(diagram)
    assert result.method == method and not result.exact
    assert not any("departs" in note for note in result.notes)
    within_intervals(result, credit(model.predict, diagram))


@quick
@given(tied_diagrams)
def test_few_points_are_enumerated(diagram):
    result = DiagramExplainer(wavy, LANDSCAPE).explain(diagram)
    worth = lambda kept: wavy(brute_force.landscape(diagram[kept], GRID, 3).ravel())  # noqa: E731
    assert result.exact
    close(result.values, brute_force.shapley(worth, len(diagram)))


@quick
@given(tied_diagrams)
def test_sampled_credit_is_efficient_symmetric_and_zero_for_null_players(diagram):
    diagram = np.vstack([diagram, diagram[0], (20, 30)])
    for explainer in (DiagramExplainer(MACHINE), DiagramExplainer(wavy, LANDSCAPE)):
        result = explainer.explain(diagram, method="sampling", n_samples=64)
        close(result.base_value + result.values.sum(), result.prediction, 1e-12)
        assert result.values[0] == result.values[-2]
        assert result.lower[-1] == result.values[-1] == result.upper[-1] == 0


@pytest.mark.parametrize(("n_visible", "method"), [(12, "enumeration"), (13, "sampling")])
def test_up_to_twelve_visible_points_are_enumerated(n_visible, method):
    diagram = np.vstack([random_diagram(n_visible), random_diagram(5) + 20])
    assert DiagramExplainer(wavy, LANDSCAPE, n_samples=16).explain(diagram).method == method


def test_the_plain_error_falls_as_one_over_root_n():
    explainer, diagram, sizes = DiagramExplainer(RIDGE), random_diagram(40), [10, 100, 1000]
    exact = explainer.explain(diagram).values
    errors = []
    for n in sizes:
        runs = [
            explainer.explain(diagram, method="plain", n_samples=n, random_state=s)
            for s in range(12)
        ]
        assert runs[0].n_samples == n and runs[0].n_evaluations == 40 * n
        errors.append(np.sqrt(np.mean([(run.values - exact) ** 2 for run in runs])))
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.06)


@pytest.mark.parametrize("options", [{"n_samples": 128}, {"tolerance": 0.1}])
@pytest.mark.parametrize("is_black_box", [False, True])
def test_intervals_are_honest_and_estimates_unbiased(is_black_box, options):
    diagram = random_diagram(50) * [1, 0.3] + random_diagram(50)[:, :1] * [0, 0.7]
    diagram[0] = 0, 8
    exact = DiagramExplainer(RIDGE).explain(diagram).values
    explainer = DiagramExplainer(RIDGE[1:].predict if is_black_box else RIDGE[1:], LANDSCAPE)
    runs = [
        explainer.explain(diagram, method="sampling", random_state=s, **options) for s in range(40)
    ]
    seen = exact != 0
    assert np.mean([((r.lower <= exact) & (exact <= r.upper))[seen] for r in runs]) >= 0.93
    errors = np.array([run.values - exact for run in runs])[:, seen]
    assert np.abs(stats.ttest_1samp(errors, 0).statistic).max() < 5


def test_the_default_beats_the_plain_sampler():
    explainer, diagram = (
        DiagramExplainer(fitted(svm.SVR(gamma=0.02)), n_samples=256),
        random_diagram(40),
    )
    spread = {
        method: np.var(
            [explainer.explain(diagram, method=method, random_state=s).values for s in range(8)],
            axis=0,
        ).sum()
        for method in ("plain", "sampling")
    }
    assert spread["sampling"] < spread["plain"] / 2


def test_a_black_box_is_called_for_few_arrivals_and_all_calls_are_counted():
    sizes = []
    explainer = DiagramExplainer(lambda rows: sizes.append(len(rows)) or wavy(rows), LANDSCAPE)
    result = explainer.explain(random_diagram(100), n_samples=256)
    assert result.n_evaluations <= sum(sizes) <= result.n_evaluations + 5  # the ends, asked twice
    assert result.n_evaluations < 0.5 * 256 * 100


def test_a_model_may_overwrite_its_rows():
    def destructive(rows):
        scores = wavy(rows)
        rows[:] = np.nan
        return scores

    runs = [DiagramExplainer(f, LANDSCAPE, n_samples=64) for f in (wavy, destructive)]
    close(*(run.explain(random_diagram(20)).values for run in runs))


@pytest.mark.parametrize("method", ["sampling", "plain"])
@pytest.mark.parametrize(
    ("estimator", "output"),
    [
        (linear_model.LogisticRegression(C=0.01), "probability"),
        (MLPRegressor(hidden_layer_sizes=(), max_iter=50, random_state=0), "prediction"),
    ],
)
def test_a_formula_that_works_in_place_is_right_across_batches(
    estimator, output, method, monkeypatch
):
    monkeypatch.setattr("tdaxai.landscapeshap.game.CACHE_BATCH", 64)
    model, diagram = fitted(StandardScaler(), estimator), random_diagram(8)
    score = model.predict if output == "prediction" else lambda d: model.predict_proba(d)[:, 1]
    explainer = DiagramExplainer(model, output=output, method=method, n_samples=2048)
    within_intervals(explainer.explain(diagram), credit(score, diagram))


def returning_its_input(rows):
    rows[:, 0] = wavy(rows)
    return rows[:, 0]


def reusing_its_output(rows, out=np.empty(2**16)):  # noqa: B008
    out[: len(rows)] = wavy(rows)
    return out[: len(rows)]


def remembering_its_input(rows, last={}):  # noqa: B006
    if not np.array_equal(rows, last.get("rows")):
        last.update(rows=rows, scores=wavy(rows))
    return last["scores"]


@pytest.mark.parametrize("options", [{}, {"method": "plain"}, {"method": "exact"}, {"k": 2}])
@pytest.mark.parametrize("model", [returning_its_input, reusing_its_output, remembering_its_input])
def test_a_model_may_share_memory_with_its_rows_or_answers(model, options, monkeypatch):
    monkeypatch.setattr("tdaxai.landscapeshap.game.MODEL_BATCH", 1024)
    diagram, options = random_diagram(8), {"method": "sampling", "n_samples": 128} | options
    result, clean = (
        DiagramExplainer(f, LANDSCAPE, **options).explain(diagram) for f in (model, wavy)
    )
    truth = credit(lambda subsets: wavy(LANDSCAPE.transform(subsets)), diagram)
    close(result.values, clean.values)
    assert (np.abs(result.values - truth) <= result.upper - result.lower + 1e-9).all()


def test_a_formula_that_loses_its_precision_gives_way_to_the_model():
    diagrams, y = training_set(0)
    almost_constant = [np.vstack([d, (1e-7 * d[0, 0], 20)]) for d in diagrams]
    model = make_pipeline(Landscape(3, GRID), StandardScaler(), svm.SVR()).fit(almost_constant, y)
    result = DiagramExplainer(model, method="sampling", n_samples=2048).explain(almost_constant[5])
    assert "only called" in result.notes[0]
    within_intervals(result, credit(model.predict, almost_constant[5]))


def test_a_model_that_has_not_moved_yet_is_not_taken_for_constant():
    explainer = DiagramExplainer(lambda rows: np.ones(len(rows)), LANDSCAPE)
    result = explainer.explain(random_diagram(20))
    assert result.n_samples == 256 and result.converged and not result.values.any()


def test_stopping():
    explainer, diagram = DiagramExplainer(MACHINE), random_diagram(30)
    result = explainer.explain(diagram)
    assert result.converged
    assert (result.upper - result.values).max() <= 0.02 * np.abs(result.values).max()
    with pytest.warns(ConvergenceWarning, match="max_samples=32"):
        assert not explainer.explain(diagram, max_samples=32).converged
    with pytest.raises(ValueError, match=r"2\^30 coalitions"):
        explainer.explain(diagram, method="exact")


@pytest.mark.parametrize("method", ["auto", "sampling", "plain"])
def test_the_top_k(method):
    diagram = np.vstack([random_diagram(40) / 3, [(2, 8), (4, 7.5)]])
    exact = DiagramExplainer(RIDGE).explain(diagram)
    result = DiagramExplainer(RIDGE, k=2, method=method).explain(diagram)
    assert result.top.tolist() == exact.top[:2].tolist()
    assert (np.abs(result.values - exact.values) <= result.upper - result.lower + 1e-6)[
        result.top
    ].all()
    assert result.exact or result.rough.sum() > 20


def test_pruning_saves_calls_of_a_black_box_featurizer():
    diagram = np.vstack([random_diagram(30) / 4, (0, 9)])
    explainer = DiagramExplainer(
        lambda r: np.sqrt(r[:, 0]), lambda d: (np.diff(d) ** 2).sum(), n_samples=256
    )
    full, top = explainer.explain(diagram), explainer.explain(diagram, k=1)
    assert top.top.tolist() == [30] and top.n_evaluations < full.n_evaluations
    close(top.values[30], full.values[30], 0.05)


def test_orders_are_uniform_and_times_evenly_spread():
    orders, times = SobolOrders(4, 3000, np.random.default_rng(0)).draw(2)
    counts = np.unique(orders[::2], axis=0, return_counts=True)[1]
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 0.001
    orders, times = SobolOrders(21_300, 1, np.random.default_rng(0)).draw(8)
    by_player = np.take_along_axis(times, orders.argsort(axis=1), axis=1)
    assert (np.arange(8) == np.sort((by_player * 8).astype(int), axis=0).T).all()
