"""The same pruning on a diagram's points, under a model that has to be called."""

import brute_force
import numpy as np
import pytest

import tdaxai as tx

GRID = np.linspace(0, 10, 21)
RNG = np.random.default_rng(0)
BIRTHS = RNG.uniform(0, 9, 120)
DIAGRAM = np.column_stack([BIRTHS, BIRTHS + np.append([6, 5, 4, 3], RNG.uniform(0.3, 0.9, 116))])
WEIGHTS = RNG.uniform(0.5, 1, (3, len(GRID)))


def explainer_of(model, **settings):
    return tx.DiagramExplainer(model, tx.Landscape(3, GRID).fit([DIAGRAM]), **settings)


def test_the_top_points_and_their_intervals_hold_at_a_fraction_of_the_rows():
    explainer = explainer_of(lambda rows: rows @ WEIGHTS.ravel(), k=3)
    truth = (tx.landscape_shapley(DIAGRAM, GRID, 3) * WEIGHTS).sum(axis=(1, 2))
    results = [explainer.explain(DIAGRAM, tolerance=0.01, random_state=seed) for seed in range(20)]
    assert all(set(np.argsort(-truth)[:3]) == set(result.top) for result in results)
    assert sum(((r.lower <= truth) & (truth <= r.upper))[r.top].all() for r in results) >= 18
    whole = explainer.explain(DIAGRAM, k=None, n_samples=results[0].n_samples)
    assert results[0].n_evaluations < whole.n_evaluations / 3


@pytest.mark.parametrize("k", [1, 5])
def test_a_long_run_reaches_brute_force_and_keeps_twins_equal(k):
    points = np.array([[1, 5], [1, 5], [3, 9], [2, 4], [6, 8], [4, 6.0]])

    def model(rows):
        return np.sqrt(rows @ WEIGHTS.ravel())

    truth = brute_force.shapley(
        lambda m: model(brute_force.landscape(points[m], GRID, 3).ravel()), 6
    )
    result = explainer_of(model, k=k, method="sampling", confidence=0.999).explain(
        points, n_samples=4000
    )
    assert ((result.lower <= truth) & (truth <= result.upper)).all()
    assert result.values[result.top] == pytest.approx(truth[result.top], abs=0.03)
    assert result.values[0] == result.values[1]
