"""The choice of method: the closed form, exact trees, enumeration, or sampling."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.explanation import Explanation
from tdaxai.landscapeshap.closed_form import linear_credit
from tdaxai.landscapeshap.game import FeatureGame, Game
from tdaxai.landscapeshap.problem import UNFAITHFUL, KnownProblem
from tdaxai.landscapeshap.sampled.solve import solve, with_top
from tdaxai.landscapeshap.trees.credit import tree_credit
from tdaxai.landscapeshap.trees.split_counts import Counts
from tdaxai.sampling.enumeration import ALWAYS_ENUMERATED
from tdaxai.sampling.settings import Settings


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
    affine = problem.pipeline.affine
    if affine is None:
        return None
    weights = affine.matrix[:, problem.column]
    n_players = problem.average.starts[-1]
    values, seen = linear_credit(problem.blocks, weights, n_players)
    # Checked against the model's own outputs, whose last bit varies with the size of the batch.
    base_value = float(affine.offset[problem.column])
    ends = {"base_value": base_value, "prediction": base_value + float(values.sum())}
    if not problem.agrees(**ends):
        problem.notes.append(UNFAITHFUL)
        return None
    return problem.result(values, "closed form", n_players - int(np.count_nonzero(seen)), **ends)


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
