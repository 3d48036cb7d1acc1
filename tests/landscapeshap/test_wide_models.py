"""Models with far more columns than a diagram reaches, and diagrams with very many points."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from diagram_cases import close, credit, random_diagram, training_set, within_intervals
from gudhi.representations import BettiCurve
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from tdaxai import DiagramExplainer, Landscape
from tdaxai.landscapeshap.blocks import TentBlock
from tdaxai.landscapeshap.game import FeatureGame
from tdaxai.landscapeshap.sampled import cells, incremental, tree_walk
from tdaxai.landscapeshap.sampled.arrivals import Arrivals
from tdaxai.landscapeshap.sampled.formula import restrict
from tdaxai.landscapeshap.structure import Structure
from tdaxai.models.model import Model
from tdaxai.models.read import Reader
from tdaxai.topology.tents import tent_heights

GRID = np.linspace(0, 8, 30)
MODELS = {
    "svr": lambda: [SVR(C=10)],
    "scaled svr": lambda: [StandardScaler(), SVR(C=10)],
    "selected svr": lambda: [VarianceThreshold(0.01), StandardScaler(), SVR(kernel="poly")],
    "rotated svr": lambda: [StandardScaler(), PCA(5), SVR(C=10)],
    "network": lambda: [
        StandardScaler(),
        MLPRegressor(hidden_layer_sizes=(9,), activation="tanh", max_iter=50, random_state=0),
    ],
}


def fit(name):
    """A model on 12 layers and a Betti curve, of which a few short bars reach little."""
    features = make_union(Landscape(12, GRID), BettiCurve(predefined_grid=GRID[::3]))
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(features, *MODELS[name]()).fit(*training_set(0))


@pytest.mark.parametrize("name", MODELS)
def test_sampling_on_the_reached_columns_holds_brute_force(name):
    model, diagram = fit(name), random_diagram(7) / 2
    result = DiagramExplainer(model, method="sampling", n_samples=2048).explain(diagram)
    assert not result.notes
    within_intervals(result, credit(model.predict, diagram))


@pytest.mark.parametrize("name", MODELS)
def test_a_restricted_model_has_the_models_own_slopes(name):
    model, columns = fit(name), np.array([40, 3, 362, 12, 300, 75])
    width = model[1].n_features_in_
    reader = Reader(Model([step for _, step in model.steps[1:]]), width)
    smooth = Structure(reader.formula(0), width).smooth
    row, nudges = np.linspace(0.2, 1, 6), 1e-5 * np.eye(6)

    def predict(rows):
        return model[1:].predict(rows @ np.eye(width)[columns])

    slopes = (predict(row + nudges) - predict(row - nudges)) / 2e-5
    close(restrict(smooth, columns).gradient(row[None])[0], slopes, 1e-7)


def test_averaged_diagrams_share_their_reached_columns():
    model, parts = fit("scaled svr"), [random_diagram(4), random_diagram(3, seed=1) / 2]
    explainer = DiagramExplainer(model[1:], model[0])

    def score(subsets):
        first = model[0].transform([parts[0][rows[rows < 4]] for rows in subsets])
        second = model[0].transform([parts[1][rows[rows >= 4] - 4] for rows in subsets])
        return model[1:].predict(0.7 * first + 0.3 * second)

    result = explainer.explain_average(parts, [0.7, 0.3], method="sampling", n_samples=2048)
    assert not result.notes
    within_intervals(result, credit(score, np.arange(7)))


@pytest.mark.parametrize("name", MODELS)
def test_a_costly_enumeration_spares_the_model_and_stays_exact(name, monkeypatch):
    model, diagram = fit(name), random_diagram(8) / 2
    truth = credit(model.predict, diagram)
    sizes = []
    predict = type(model[-1]).predict
    counting = lambda self, rows: sizes.append(len(rows)) or predict(self, rows)  # noqa: E731
    monkeypatch.setattr(type(model[-1]), "predict", counting)
    monkeypatch.setattr("tdaxai.landscapeshap.sampled.solve.MAX_CALLED_VALUES", 0)
    result = DiagramExplainer(model).explain(diagram)
    assert result.exact and 0 < sum(sizes) < 2**8
    close(result.values, truth)


def test_a_formula_that_is_only_nearly_right_does_not_serve_an_enumeration(monkeypatch):
    model, diagram = fit("scaled svr"), random_diagram(6)
    use = FeatureGame._use

    def slightly_wrong(game, formula, guide=None):
        finish = lambda *rows: formula.finish(*rows) * (1 + 1e-6)  # noqa: E731
        use(game, formula._replace(finish=finish), guide)

    monkeypatch.setattr(FeatureGame, "_use", slightly_wrong)
    monkeypatch.setattr("tdaxai.landscapeshap.sampled.solve.MAX_CALLED_VALUES", 0)
    close(DiagramExplainer(model).explain(diagram).values, credit(model.predict, diagram))


UNDER_THE_CAP = """
import resource
import numpy as np, tdaxai as tx
from diagram_cases import close, credit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30, 4 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
rng = np.random.default_rng(0)
diagrams = list(rng.random((11, 30, 2)).cumsum(axis=2))
steps = tx.Landscape({n_layers}, {grid}), *[StandardScaler()] * {is_scaled}, SVR()
model = make_pipeline(*steps).fit(diagrams[:10], rng.normal(size=10))
explainer = tx.DiagramExplainer(model)

sampled = explainer.explain(diagrams[10], n_samples=16)
assert sampled.method == "sampling" and not any("departs" in note for note in sampled.notes)
close([sampled.base_value, sampled.prediction], model.predict([diagrams[10][:0], diagrams[10]]))

# Twelve points, of which eleven are equal, have only 24 different coalitions.
few = diagrams[10][[0] + [1] * 11]
known = {{}}
def predict(diagram):
    if diagram.tobytes() not in known:
        known[diagram.tobytes()] = model.predict([diagram])[0]
    return known[diagram.tobytes()]

exact = explainer.explain(few)
assert exact.exact
close(exact.values, credit(lambda subsets: [predict(subset) for subset in subsets], few))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's.")
@pytest.mark.parametrize(
    ("n_layers", "grid", "is_scaled"), [(200, 10_000, True), (2000, 1000, False)]
)
def test_an_svr_on_two_million_columns_runs_within_four_gigabytes(n_layers, grid, is_scaled):
    script = UNDER_THE_CAP.format(n_layers=n_layers, grid=grid, is_scaled=is_scaled)
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
    )
    assert run.returncode == 0, run.stderr.decode()


def count_calls(monkeypatch, module, name):
    calls = []
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(1) or function(*given))
    return calls


def test_kernels_pause_within_one_long_permutation_and_resume(monkeypatch):
    # Each bar encloses those before it, so every arrival moves every layer.
    radii = np.linspace(4, 5, 40_000)
    points = np.column_stack([4 - radii, 4 + radii])
    everyone = np.arange(len(points))
    block = TentBlock(everyone, points, GRID, 60, 0)
    laid_out = cells.flatten_blocks([block], len(points), 60 * len(GRID))
    landscape = tent_heights(points[:-61:-1], GRID).ravel()

    stacked = count_calls(monkeypatch, cells, "_stack_members")
    [features] = cells.coalition_features(laid_out, everyone, everyone[None] >= 0)
    close(features, landscape)

    walked = count_calls(monkeypatch, incremental, "_walk")
    game = FeatureGame(laid_out, lambda rows: rows.sum(axis=1), 0.0)
    added = game.walk(Arrivals.untimed(everyone[None], everyone[None] == everyone[-1]))
    close(added.output[0, -1], landscape.sum() - tent_heights(points[-2:-62:-1], GRID).sum())
    assert min(len(stacked), len(walked)) > 1


def test_trees_follow_a_block_in_parts(monkeypatch):
    model = make_pipeline(Landscape(3, GRID), RandomForestRegressor(5, random_state=0))
    explainer = DiagramExplainer(model.fit(*training_set(0)), method="sampling", n_samples=64)
    whole = explainer.explain(random_diagram(20))
    calls = count_calls(monkeypatch, tree_walk, "sums_along")
    monkeypatch.setattr(tree_walk, "MAX_WORK", 1)
    close(explainer.explain(random_diagram(20)).values, whole.values)
    assert len(calls) >= 64
