"""The choice of method: the closed form, exact trees, enumeration, or sampling."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.compiled import Floats
from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.closed_form import linear_credit
from tdaxai.landscapeshap.game import DiagramGame, FeatureGame
from tdaxai.landscapeshap.pose import called_game
from tdaxai.landscapeshap.problem import KnownProblem
from tdaxai.landscapeshap.sampled.solve import solve
from tdaxai.landscapeshap.trees.credit import tree_credit
from tdaxai.models.checks import UNFAITHFUL
from tdaxai.sampling.enumeration import SMALL_GAME, enumeration_cost, should_enumerate
from tdaxai.sampling.rules import with_top
from tdaxai.sampling.settings import Settings

LAST_BITS = 1e-12


@dataclass(frozen=True, kw_only=True)
class DiagramSettings(Settings):
    """The shared keywords, and `max_states`: the work allowed for exact credit under trees."""

    max_states: int = 10_000_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_scalar(self.max_states, "max_states", Integral, min_val=0)


def solve_known(problem: KnownProblem, settings: DiagramSettings) -> Iterator[Explanation] | None:
    """Explain a problem whose featurizer is parsed; None if it departs from its parsed form."""
    if not np.isfinite(problem.features).all():
        return None
    problem.notes += problem.structure.formula.notes
    wants_exact = settings.method in ("auto", "exact")
    if wants_exact and (result := _closed_form(problem)) is not None:
        return iter([with_top(result, settings)])
    if not problem.has_its_features():
        return None
    model = problem.model
    column = problem.column
    game = FeatureGame(
        problem.cells, lambda rows: model.scores(rows)[:, column], problem.base_value
    )
    if wants_exact and (result := _exact_trees(problem, game, settings.max_states)) is not None:
        return iter([with_top(result, settings)])
    problem.check_repeatable()
    if problem.rounding_may_decide and _is_small(game):
        is_live = np.isin(np.arange(game.n_players), game.live)
        return solve(problem, called_game(problem, is_live), settings)
    return solve(problem, game, settings)


def _is_small(game: DiagramGame) -> bool:
    return should_enumerate(enumeration_cost(game), "auto", SMALL_GAME)


def _closed_form(problem: KnownProblem) -> Explanation | None:
    if problem.structure.linear is None:
        return None
    if problem.linear is None:
        problem.notes.append(UNFAITHFUL)
        return None
    _, intercept, values, seen = problem.linear
    ends = {"base_value": intercept, "prediction": intercept + float(values.sum())}
    # The model's own last bits vary with the size of the batch, and those of these sums do not.
    slack = LAST_BITS * max(abs(problem.base_value), abs(problem.prediction))
    steady = {name: end for name, end in ends.items() if abs(end - getattr(problem, name)) <= slack}
    return problem.result(values, "closed form", len(seen) - int(np.count_nonzero(seen)), **steady)


def _exact_trees(problem: KnownProblem, game: DiagramGame, max_states: int) -> Explanation | None:
    structure = problem.structure
    scale = problem.model.adapter.scale(problem.model.output)
    if not (structure.trees and structure.is_whole):
        if structure.linear is None and not _is_small(game):
            problem.notes.append(
                f"Sampled, since the {scale} is neither linear nor a sum of trees."
            )
        return None
    has_link = any(term.score.trees.ensemble.link for term in structure.trees)
    values = f"the {scale} is not a sum of trees" if has_link else _sum_terms(problem, max_states)
    if isinstance(values, str):
        problem.notes.append(f"The exact method for trees did not run: {values}.")
        return None
    return problem.result(values, "trees", len(values) - len(game.live))


def _sum_terms(problem: KnownProblem, max_states: int) -> Floats | str:
    """The credit under each ensemble and under the affine terms, or why there is none."""
    structure = problem.structure
    if isinstance(problem.counts, str):
        return problem.counts
    diagram = problem.average.diagram
    values = np.zeros(len(diagram))
    if structure.weights is not None:
        values += linear_credit(problem.blocks, structure.weights, len(diagram))[0]
    for (weight, score), counts in zip(structure.trees, problem.counts, strict=True):
        leaves = weight * score.trees.ensemble.value[:, score.column]
        credit = tree_credit(counts, leaves, diagram, max_states)
        if credit is None:
            return f"they need more than max_states={max_states:,}"
        values += credit
    return values
