"""The samplers and the enumeration, against brute force and against values known in closed form."""

import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import brute_force
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from tdaxai import TopShapExplainer
from tdaxai.explainer import last
from tdaxai.explanation import Explanation
from tdaxai.sampling.settings import Settings
from tdaxai.tabular.game import TableGame
from tdaxai.topshap.solve import solve

RNG = np.random.default_rng(0)
BACKGROUND, SAMPLES = RNG.normal(size=(300, 40)), RNG.normal(size=(3, 40)) + 1


def tangled(rows):
    """Depends on the first seven features only."""
    a, b, c, d, e, f, g = rows[:, :7].T
    return 2 * a * np.tanh(b + c) + np.maximum(d, e * f) + 3 * (g > 0.5) * (a > 0) + np.sin(c * d)


def true_values(model, sample, background, n=7, weights=None):
    def worth(mask):
        return np.average(model(np.where(mask, sample[:n], background[:, :n])), weights=weights)

    return np.pad(brute_force.shapley(worth, n), (0, len(sample) - n))


TRUTH = true_values(tangled, SAMPLES[0], BACKGROUND)


def holds(result, truth):
    return (result.lower - 1e-9 <= truth) & (truth <= result.upper + 1e-9)


@pytest.mark.parametrize("method", ["exact", "auto"])
def test_enumeration_matches_brute_force_where_rows_partly_agree(method):
    background, sample = BACKGROUND[:30, :7].round(), SAMPLES[0, :7].round()
    background[3] = sample
    result = TopShapExplainer(tangled, background, k=3, method=method).explain(sample)
    truth = true_values(tangled, sample, background)
    assert_allclose(result.values, truth, atol=1e-12)
    assert result.exact and not result.rough.any() and (result.lower == result.upper).all()
    assert result.top.tolist() == np.argsort(-np.abs(truth))[:3].tolist()


def test_auto_turns_to_enumeration_once_sampling_has_cost_as_much():
    explainer = TopShapExplainer(tangled, BACKGROUND[:, :7], tolerance=1e-6)
    first, *_, result = explainer.stream(SAMPLES[0, :7])
    assert not first.exact and result.exact and result.converged
    assert result.n_evaluations < 2.5 * 300 * 2**7
    assert_allclose(result.values, TRUTH[:7], atol=1e-12)


@pytest.mark.parametrize(("n_rows", "width"), [(1, 21), (300, 20), (300, 40)])
def test_an_exponential_exact_request_is_refused_before_it_starts(n_rows, width):
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return tangled(rows)

    with pytest.raises(ValueError, match=rf"2\^{width} coalitions.*'sampling'"):
        TopShapExplainer(model, BACKGROUND[:n_rows, :width]).explain(np.ones(width), method="exact")
    # Only the background, the sample, and the few rows that show the model to be repeatable.
    assert sum(sizes) <= n_rows + 32


def test_the_top_k_and_its_intervals_hold_over_seeds():
    explainer, top = TopShapExplainer(tangled, BACKGROUND, k=3), np.argsort(-np.abs(TRUTH))[:3]
    results = [explainer.explain(SAMPLES[0], random_state=seed) for seed in range(40)]
    assert all(set(top) <= set(result.top) <= set(range(7)) for result in results)
    assert sum(holds(result, TRUTH)[result.top].all() for result in results) >= 37
    for result in results:
        assert (result.upper - result.values)[result.top].max() <= 0.05 * abs(result.values).max()


@pytest.mark.parametrize("method", ["sampling", "plain"])
@pytest.mark.parametrize("n_samples", [1, 2, 30, 3000])
def test_without_k_the_credits_add_up_and_ignored_features_get_zero(method, n_samples):
    explainer = TopShapExplainer(tangled, BACKGROUND, k=None, method=method, confidence=0.999)
    result = explainer.explain(SAMPLES[0], n_samples=n_samples)
    assert result.base_value == pytest.approx(tangled(BACKGROUND).mean())
    assert result.base_value + result.values.sum() == pytest.approx(tangled(SAMPLES)[0])
    assert result.n_samples == n_samples and len(result.top) == 40 and result.pruned_at is None
    assert not result.values[7:].any()
    assert n_samples < 30 or holds(result, TRUTH).all()


@pytest.mark.parametrize("kind", ["skewed", "sparse", "missing", "few rows"])
@pytest.mark.parametrize("method", ["sampling", "plain"])
def test_a_long_run_on_weighted_rows_reaches_the_true_values(kind, method):
    rng = np.random.default_rng(1)
    rows = BACKGROUND[: 5 if kind == "few rows" else 300, :7]
    rows = {
        "skewed": np.exp(rows),
        "sparse": np.where(rng.random(rows.shape) < 0.1, rows, SAMPLES[0, :7]),
        "missing": np.where(rng.random(rows.shape) < 0.3, np.nan, rows),
    }.get(kind, rows)
    weights = rng.exponential(size=len(rows)) * (np.arange(len(rows)) % 4 > 0)
    weights /= weights.sum()

    def model(rows):
        return tangled(np.nan_to_num(rows, nan=2.0))

    sample, prediction = SAMPLES[0, :7], model(SAMPLES)[0]
    parts = {"rows": rows, "row_scores": model(rows), "weights": weights, "batch_size": 999}
    game = TableGame(score=model, sample=sample, prediction=prediction, **parts)
    ends = {"base_value": game.base_value, "prediction": prediction, "method": "", "output": ""}
    draft = Explanation(values=sample, lower=sample, upper=sample, **ends)
    result = last(solve(game, draft, Settings(method=method, n_samples=8000, confidence=0.9995)))
    truth = true_values(model, sample, rows, weights=weights)
    assert holds(result, truth).all()
    assert_allclose(result.values, truth, atol=(0.02 if method == "sampling" else 0.1) * max(truth))


def rare_problem(kind):
    """Feature 0 has the largest credit, all of it from 1% of the rows."""
    rows, sample = np.random.default_rng(2).normal(size=(1000, 14)), np.ones(14)
    is_rare = np.arange(1000) % 100 == 0
    usual, rare = {"differs": (1, 0.5), "outlier": (rows[:, 0], 50), "inner": (rows[:, 0], 0.5)}[
        kind
    ]
    rows[:, 0] = np.where(is_rare, rare, usual)
    return (lambda z: 500.0 * (z[:, 0] == rare) + z[:, 1:] @ np.linspace(0, 2, 13)), rows, sample


def test_the_printed_algorithm_loses_a_rare_large_effect():
    model, rows, sample = rare_problem("differs")
    explainer = TopShapExplainer(model, rows, k=2, method="plain", n_samples=100)
    n_lost = sum(0 not in explainer.explain(sample, random_state=seed).top for seed in range(20))
    assert n_lost >= 3


@pytest.mark.parametrize("kind", ["differs", "outlier", "inner"])
def test_the_default_keeps_a_rare_large_effect(kind):
    model, rows, sample = rare_problem(kind)
    for seed in range(15):
        result = TopShapExplainer(model, rows, k=2, random_state=seed).explain(sample)
        assert result.top[0] == 0 and result.values[0] == pytest.approx(-5, rel=0.05)


def test_an_effect_that_no_background_score_gives_away_is_kept():
    rows = BACKGROUND.copy()
    rows[:, 0], rows[:, 1] = np.arange(300) % 100 == 0, 0
    sample = np.append([0, 1], np.ones(38))
    for seed in range(10):
        explainer = TopShapExplainer(lambda z: 900 * z[:, 0] * z[:, 1] + z[:, 2:].sum(axis=1), rows)
        result = explainer.explain(sample, k=2, random_state=seed)
        assert_allclose(result.values[:2], [-4.5, 4.5], rtol=0.1)
        assert set(result.top) == {0, 1}


def two_features(rows):
    return 2 * rows[:, 0] - rows[:, 1]


def test_the_printed_algorithm_never_stops_without_variance_and_ties_null_features():
    explainer = TopShapExplainer(two_features, np.zeros((1, 30)), method="plain", max_samples=400)
    with pytest.warns(ConvergenceWarning, match="max_samples=400"):
        result = explainer.explain(np.ones(30))
    assert not result.converged and result.n_samples == 400 and len(result.top) == 30


@pytest.mark.parametrize("background", [np.zeros((1, 30)), BACKGROUND[:, :30]])
def test_the_default_stops_promptly_without_variance_and_drops_null_features(background):
    result = TopShapExplainer(two_features, background).explain(np.ones(30))
    assert result.converged and result.n_samples < 100 and result.top.tolist() == [0, 1]
    assert_allclose(result.values[:2], [2, -1] * (1 - background[:, :2].mean(axis=0)))


@pytest.mark.parametrize("k", [5, None])
@pytest.mark.parametrize("method", ["auto", "sampling"])
def test_nothing_to_explain(k, method):
    constant = TopShapExplainer(lambda rows: np.full(len(rows), 7.0), BACKGROUND, k=k)
    alike = TopShapExplainer(tangled, SAMPLES[[0, 0]], k=k)
    for explainer in (constant, alike):
        result = explainer.explain(SAMPLES[0], method=method)
        assert result.converged and result.n_samples <= 24
        assert_allclose(result.values, 0, atol=1e-14)
        assert len(result.top) == (0 if k else 40)


def test_equal_features_are_all_ties():
    weights = np.repeat([3.0, 1.0], [8, 22])
    result = TopShapExplainer(lambda rows: rows @ weights, np.zeros(30)).explain(np.ones(30))
    assert sorted(result.top) == list(range(8))


def test_the_printed_algorithm_follows_the_papers_schedule():
    explainer = TopShapExplainer(tangled, BACKGROUND[:, :8], k=2, method="plain")
    first, *_, result = explainer.stream(SAMPLES[0, :8])
    assert (first.pruned_at == -1).all() and min(result.pruned_at[result.pruned_at >= 0]) == 100
    # A half-width changes by about 1 / 2n a sample, which has to stay under 0.1% for 100 samples.
    assert result.converged and result.n_samples > 600
    assert holds(result, TRUTH[:8])[result.top].all()


@pytest.mark.parametrize("stop", ["set", "order"])
def test_stopping_early_costs_less_and_finds_the_same(stop):
    explainer = TopShapExplainer(tangled, BACKGROUND, k=2, tolerance=0.01)
    early, full = explainer.explain(SAMPLES[0], stop=stop), explainer.explain(SAMPLES[0])
    assert early.converged and early.n_evaluations < full.n_evaluations
    assert early.top.tolist() == full.top.tolist() == np.argsort(-np.abs(TRUTH))[:2].tolist()


@pytest.mark.parametrize("method", ["sampling", "plain"])
def test_rows_are_counted_and_the_saving_matches_a_run_without_pruning(method):
    sizes, background = [], BACKGROUND * (BACKGROUND[::-1] > np.linspace(-2, 1.5, 40))

    def model(rows):
        sizes.append(len(rows))
        return tangled(rows) + np.sin(3 * rows).sum(axis=1) / 2

    explainer = TopShapExplainer(model, background, k=2, method=method, n_samples=400)
    result = explainer.explain(SAMPLES[0] * (np.arange(40) < 20))
    assert result.n_evaluations == sum(sizes)
    whole = explainer.explain(result.data, k=None)
    # The estimate leaves out the later rounds of the search for rare effects.
    assert explainer.rows_without_pruning(result) == pytest.approx(whole.n_evaluations, rel=0.15)
    assert explainer.rows_without_pruning(whole) == whole.n_evaluations > 2 * result.n_evaluations


@pytest.mark.parametrize("settings", [{}, {"k": None}, {"method": "plain", "n_samples": 150}])
def test_every_way_of_asking_gives_the_same_numbers(settings):
    explainer = TopShapExplainer(tangled, BACKGROUND, **settings)
    expected = [explainer.explain(sample) for sample in SAMPLES]
    with ThreadPoolExecutor(2) as pool:
        threaded = list(pool.map(explainer.explain, SAMPLES))
    streamed = [last(explainer.stream(sample)) for sample in SAMPLES]
    for results in (
        threaded,
        streamed,
        pickle.loads(pickle.dumps(explainer)).explain_many(SAMPLES),
    ):
        for result, other in zip(results, expected, strict=True):
            assert result.to_frame().equals(other.to_frame())
            assert result.n_evaluations == other.n_evaluations
    assert (explainer.explain(SAMPLES[0], random_state=1).values != expected[0].values).any()


def test_a_stream_has_frames_to_watch_and_never_takes_a_pruning_back():
    frames = list(TopShapExplainer(tangled, BACKGROUND, k=3).stream(SAMPLES[0]))
    assert len(frames) >= 10 and not any(frame.converged for frame in frames[:-1])
    for before, after in itertools.pairwise(frames):
        gone = before.pruned_at >= 0
        assert_array_equal(after.pruned_at[gone], before.pruned_at[gone])
        assert after.n_samples > before.n_samples


def test_memory_is_bounded_by_the_batch_and_not_by_the_background():
    background = np.random.default_rng(0).random((40_000, 300), dtype=np.float32)
    weights = 1 / np.arange(1, 301)
    explainer = TopShapExplainer(lambda rows: rows @ weights, background)
    explainer.explain(np.ones(300))  # compiling takes memory too
    tracemalloc.start()
    result = explainer.explain(np.ones(300))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * explainer.table.rows.nbytes
    assert_allclose(result.values[:5], (weights * (1 - background.mean(0, float)))[:5], rtol=1e-6)
