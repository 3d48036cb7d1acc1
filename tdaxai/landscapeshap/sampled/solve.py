"""Enumerate or sample the game of a diagram."""

from collections.abc import Iterator

import numpy as np

from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.game import DiagramGame, FeatureGame
from tdaxai.landscapeshap.problem import KnownProblem, Problem, linear_weights
from tdaxai.landscapeshap.sampled.control_variate import Control, fit_control
from tdaxai.landscapeshap.sampled.samplers import SobolSampler
from tdaxai.landscapeshap.sampled.top_k import ScreeningSampler
from tdaxai.models.checks import UNFAITHFUL
from tdaxai.models.formula import TreeScore
from tdaxai.sampling.enumeration import (
    SMALL_GAME,
    enumerate_game,
    enumeration_cost,
    should_enumerate,
)
from tdaxai.sampling.loop import Sampler, run
from tdaxai.sampling.plain import PlainSampler
from tdaxai.sampling.rules import choose_rule, with_top
from tdaxai.sampling.settings import Settings

# An enumeration whose rows would hold more numbers than this tries a formula, and not the model.
MAX_CALLED_VALUES = 2**28


def solve(problem: Problem, game: DiagramGame, settings: Settings) -> Iterator[Explanation]:
    """Enumerate a game's coalitions, or sample its permutations."""
    n_unseen = game.n_players - len(game.live)
    cost = enumeration_cost(game)
    if cost == 0 or should_enumerate(cost, settings.method, SMALL_GAME):
        _speed_up_enumeration(problem, game, cost)
        reasons = [note for note in problem.notes if not note.startswith("Sampled")]
        values = enumerate_game(game, reasons).mean
        result = problem.result(values, "enumeration", n_unseen, n_evaluations=game.n_evaluations)
        return iter([with_top(result, settings)])
    sampler = _choose_sampler(problem, game, settings)
    method = "plain" if settings.method == "plain" else "sampling"
    draft = problem.result(np.zeros(game.n_players), method, n_unseen)
    return run(sampler, choose_rule(game.n_players, settings), draft, settings)


def _choose_sampler(problem: Problem, game: DiagramGame, settings: Settings) -> Sampler:
    is_plain = settings.method == "plain"
    rng = np.random.default_rng(settings.random_state)
    control = None
    if isinstance(problem, KnownProblem) and isinstance(game, FeatureGame):
        control = _speed_up(problem, game, None if is_plain else rng)
    if is_plain:
        return PlainSampler(game, settings.random_state, ranking=game.live)
    if settings.k is not None and game.calls_model:
        return ScreeningSampler(game, rng)
    return SobolSampler(game, control, problem.prediction - problem.base_value, rng)


def _speed_up_enumeration(problem: Problem, game: DiagramGame, n_rows: float) -> None:
    """Spare the model many wide rows, if its formula gives its outputs to the last digits."""
    if not (isinstance(problem, KnownProblem) and isinstance(game, FeatureGame)):
        return
    if np.isinf(n_rows) or n_rows * game.cells.width <= MAX_CALLED_VALUES:
        return
    _speed_up(problem, game, None)
    if not game.calls_model and not problem.agrees(*game.spot_check(walking=False)):
        game.use_model()


def _speed_up(
    problem: KnownProblem, game: FeatureGame, rng: np.random.Generator | None
) -> Control | None:
    """Let the game use the model's structure. Given `rng`, a smooth model also gets a control."""
    control = None
    structure = problem.structure
    if (weights := linear_weights(problem)) is not None:
        game.use_weights(weights)
    elif isinstance(structure.formula, TreeScore) and isinstance(problem.counts, list):
        game.use_trees(problem.counts[0], structure.formula)
    elif (smooth := structure.smooth) is not None:
        control = None if rng is None else fit_control(game, problem.blocks, smooth, rng)
        game.use_formula(smooth, None if control is None else control.weights)
    if game.calls_model:
        return None
    copied, own = game.spot_check()
    # Updates are in single precision, so a little drift is allowed, but none that would show.
    if problem.agrees(copied, own) or np.abs(copied - own).max() <= 1e-4 * np.ptp(own):
        return control
    if UNFAITHFUL not in problem.notes:
        problem.notes.append(UNFAITHFUL)
    game.use_model()
    return None
