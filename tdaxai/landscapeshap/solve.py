"""The choice of method: the closed form, exact trees, enumeration, or sampling."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.game import FeatureGame, Game
from tdaxai.landscapeshap.problem import UNFAITHFUL, KnownProblem
from tdaxai.landscapeshap.sampled.solve import solve, with_top
from tdaxai.landscapeshap.trees.credit import tree_credit
from tdaxai.landscapeshap.trees.split_counts import Counts
from tdaxai.sampling.enumeration import ALWAYS_ENUMERATED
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
    return solve(problem, game, settings)


def _closed_form(problem: KnownProblem) -> Explanation | None:
    if problem.pipeline.affine is None:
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


def _exact_trees(problem: KnownProblem, game: Game, max_states: int) -> Explanation | None:
    ensemble = problem.pipeline.ensemble
    output = problem.model.output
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
