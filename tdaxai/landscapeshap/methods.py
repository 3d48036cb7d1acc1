"""The choice of method: the closed form, exact trees, enumeration, or sampling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.closed_form import linear_credit
from tdaxai.landscapeshap.control import Control, fit_control
from tdaxai.landscapeshap.counts import Counts
from tdaxai.landscapeshap.games import FeatureGame, Game
from tdaxai.landscapeshap.problem import KnownProblem, Problem
from tdaxai.landscapeshap.samplers import PlainSampler, SobolSampler
from tdaxai.landscapeshap.screening import ScreeningSampler
from tdaxai.landscapeshap.trees import tree_credit
from tdaxai.sampling.enumeration import ALWAYS_ENUMERATED, all_coalitions, shapley_values
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.loop import EveryPlayer, Sampler, run
from tdaxai.sampling.pruning import TopK
from tdaxai.sampling.settings import Settings

UNFAITHFUL = "The parsed model departs from the model's own output, so the model itself was called."


@dataclass(frozen=True, kw_only=True)
class DiagramSettings(Settings):
    """The shared keywords, and `max_states`: the work allowed for exact credit under trees."""

    max_states: int = 10_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_scalar(self.max_states, "max_states", Integral, min_val=0)


def solve_known(problem: KnownProblem, settings: DiagramSettings) -> Iterator[Explanation] | None:
    """Explain a problem whose featurizer has structure; None if it does not act as expected."""
    wants_exact = settings.method in ("auto", "exact")
    if wants_exact and (result := _closed_form(problem)) is not None:
        return iter([_with_top(result, settings)])
    if not problem.has_its_features():
        return None
    model, column = problem.model, problem.column
    game = FeatureGame(
        problem.cells, lambda rows: model.scores(rows)[:, column], problem.base_value
    )
    if wants_exact and (result := _exact_trees(problem, game, settings.max_states)) is not None:
        return iter([_with_top(result, settings)])
    return solve(problem, game, settings)


def solve(problem: Problem, game: Game, settings: Settings) -> Iterator[Explanation]:
    """Enumerate a game's coalitions, or sample its permutations."""
    n_players, n_live = len(game.sizes), len(game.live)
    values, is_plain = np.zeros(n_players), settings.method == "plain"
    is_small = settings.method == "auto" and n_live <= ALWAYS_ENUMERATED
    if is_small or settings.method == "exact" or not n_live:
        if n_live:
            values[game.live] = shapley_values(game.worth(_coalitions(problem, n_live)))
        spent = game.n_evaluations
        result = problem.result(values, "enumeration", n_players - n_live, n_evaluations=spent)
        return iter([_with_top(result, settings)])
    rng, control = np.random.default_rng(settings.random_state), None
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


def linear_weights(problem: KnownProblem) -> Floats | None:
    """A weight per feature, if the model is affine and these give its own outputs."""
    affine = problem.pipeline.affine
    if affine is None:
        return None
    weights, offset = affine.matrix[:, problem.column], affine.offset[problem.column]
    return weights if problem.agrees(offset, offset + problem.features @ weights) else None


def _closed_form(problem: KnownProblem) -> Explanation | None:
    affine = problem.pipeline.affine
    if affine is None:
        return None
    weights, n_players = affine.matrix[:, problem.column], problem.average.starts[-1]
    values, seen = linear_credit(problem.blocks, weights, n_players)
    # Checked against the model's own outputs, whose last bit varies with the size of the batch.
    base_value = float(affine.offset[problem.column])
    ends = {"base_value": base_value, "prediction": base_value + float(values.sum())}
    if not problem.agrees(**ends):
        problem.notes.append(UNFAITHFUL)
        return None
    return problem.result(values, "closed form", n_players - int(np.count_nonzero(seen)), **ends)


def _exact_trees(problem: KnownProblem, game: Game, max_states: int) -> Explanation | None:
    ensemble, output = problem.pipeline.ensemble, problem.model.output
    if ensemble is None:
        if problem.pipeline.affine is None and len(game.live) > ALWAYS_ENUMERATED:
            problem.notes.append(
                f"Sampled, since the {output} is neither linear nor a sum of trees."
            )
        return None
    reason = problem.counts if ensemble.link is None else f"the {output} is not a sum of trees"
    if isinstance(reason, Counts):
        leaves = ensemble.value[:, problem.column]
        values = tree_credit(reason, leaves, problem.average.diagram, max_states)
        if values is not None:
            return problem.result(values, "trees", len(values) - len(game.live))
        reason = f"they need more than max_states={max_states:,}"
    problem.notes.append(f"The exact method for trees did not run: {reason}.")
    return None


def _speed_up(
    problem: KnownProblem, game: FeatureGame, rng: np.random.Generator | None
) -> Control | None:
    """Let the game use the model's structure. Given `rng`, a smooth model also gets a control."""
    control, ensemble = None, problem.pipeline.ensemble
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


def _with_top(result: Explanation, settings: Settings) -> Explanation:
    if settings.k is None:
        return result
    known = Estimate(result.values, np.zeros(len(result.values)), 1, 0, 0, complete=True)
    return replace(TopK(len(result.values), settings).judge(known, result), converged=True)
