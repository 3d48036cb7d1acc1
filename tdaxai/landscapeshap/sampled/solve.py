"""Enumerate or sample the game of a diagram."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.game import FeatureGame, Game
from tdaxai.landscapeshap.problem import UNFAITHFUL, KnownProblem, Problem, linear_weights
from tdaxai.landscapeshap.sampled.control_variate import Control, fit_control
from tdaxai.landscapeshap.sampled.samplers import PlainSampler, SobolSampler
from tdaxai.landscapeshap.sampled.top_k import ScreeningSampler
from tdaxai.landscapeshap.trees.split_counts import Counts
from tdaxai.sampling.enumeration import ALWAYS_ENUMERATED, all_coalitions, shapley_values
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.loop import EveryPlayer, Sampler, run
from tdaxai.sampling.pruning import TopK
from tdaxai.sampling.settings import Settings


def solve(problem: Problem, game: Game, settings: Settings) -> Iterator[Explanation]:
    """Enumerate a game's coalitions, or sample its permutations."""
    n_players = len(game.sizes)
    n_live = len(game.live)
    values = np.zeros(n_players)
    is_plain = settings.method == "plain"
    is_small = settings.method == "auto" and n_live <= ALWAYS_ENUMERATED
    if is_small or settings.method == "exact" or not n_live:
        if n_live:
            values[game.live] = shapley_values(game.worth(_coalitions(problem, n_live)))
        spent = game.n_evaluations
        result = problem.result(values, "enumeration", n_players - n_live, n_evaluations=spent)
        return iter([with_top(result, settings)])
    rng = np.random.default_rng(settings.random_state)
    control = None
    if isinstance(problem, KnownProblem) and isinstance(game, FeatureGame):
        control = _speed_up(problem, game, None if is_plain else rng)
    total = problem.prediction - problem.base_value
    sampler: Sampler
    if is_plain:
        sampler = PlainSampler(game, rng)
    elif settings.k is not None and game.calls_model:
        sampler = ScreeningSampler(game, rng)
    else:
        sampler = SobolSampler(game, control, total, rng)
    rule = (EveryPlayer if settings.k is None else TopK)(n_players, settings)
    draft = problem.result(values, "plain" if is_plain else "sampling", n_players - n_live)
    return run(sampler, rule, draft, settings)


def _speed_up(
    problem: KnownProblem, game: FeatureGame, rng: np.random.Generator | None
) -> Control | None:
    """Let the game use the model's structure. Given `rng`, a smooth model also gets a control."""
    control = None
    ensemble = problem.pipeline.ensemble
    if (weights := linear_weights(problem)) is not None:
        game.use_weights(weights)
    elif ensemble is not None and isinstance(problem.counts, Counts):
        game.use_trees(problem.counts, ensemble, problem.column)
    elif (smooth := problem.pipeline.formula(problem.column)) is not None:
        control = None if rng is None else fit_control(game, problem.blocks, smooth, rng)
        game.use_formula(smooth, None if control is None else control.weights)
    if game.calls_model:
        return None
    copied, own = game.spot_check()
    # Updates are in single precision, so a little drift is allowed, but none that would show.
    if problem.model.agrees(copied, own) or np.abs(copied - own).max() <= 1e-4 * np.ptp(own):
        return control
    problem.notes.append(UNFAITHFUL)
    game.use_model()
    return None


def _coalitions(problem: Problem, n_live: int) -> np.ndarray:
    try:
        return all_coalitions(n_live)
    except ValueError as error:
        reasons = [note for note in problem.notes if not note.startswith("Sampled")]
        raise ValueError(" ".join([*reasons, str(error)])) from None


def with_top(result: Explanation, settings: Settings) -> Explanation:
    if settings.k is None:
        return result
    known = Estimate(result.values, np.zeros(len(result.values)), 1, 0, 0, complete=True)
    return replace(TopK(len(result.values), settings).judge(known, result), converged=True)
