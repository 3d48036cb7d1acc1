"""From a table's game to ever better explanations, by the method that the settings ask for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tdaxai.explanation import Explanation
from tdaxai.models.checks import check_sum
from tdaxai.sampling.enumeration import (
    CHEAP,
    enumerate_game,
    enumeration_cost,
    generous_budget,
    should_enumerate,
)
from tdaxai.sampling.loop import run
from tdaxai.sampling.plain import PlainSampler
from tdaxai.sampling.pruning import warm_up_of
from tdaxai.sampling.rules import choose_rule, with_top
from tdaxai.sampling.settings import Settings
from tdaxai.tabular.game import TableGame
from tdaxai.topshap.sampler import FlipSampler

REPORT_GROWTH = 1.03  # a plain run reports when its samples have grown by this factor


def solve(
    game: TableGame, draft: Explanation, settings: Settings, *, prefer_exact: bool = False
) -> Iterator[Explanation]:
    """Interventional Shapley values of the top ``settings.k`` features, or of all if it is None.

    `draft` holds what does not depend on the method, such as names, base value and prediction.
    With `prefer_exact`, ``method="auto"`` enumerates within a generous budget of rows, and not
    only where that is cheap.
    """
    budget = generous_budget(len(game.weights)) if prefer_exact else CHEAP
    game = game.without_weightless_rows()
    if settings.method == "plain":
        yield from _as_printed(game, draft, settings)
        return
    # Only the default looks at the cost, which takes a pass over the background.
    cost = enumeration_cost(game) if settings.method == "auto" else float("inf")
    if should_enumerate(cost, settings.method, budget):
        yield _enumerated(game, draft, settings)
        return
    sampler = FlipSampler(game, warm_up_of(settings), settings.random_state)
    rule = choose_rule(game.n_players, settings)
    for result in run(sampler, rule, replace(draft, method="sampling"), settings):
        yield result
        # Going on could cost any amount, while enumeration at most doubles the bill.
        is_open = settings.n_samples is None and not result.converged
        spent = result.n_evaluations - draft.n_evaluations
        if is_open and should_enumerate(cost, settings.method, budget=spent):
            so_far = replace(draft, n_samples=result.n_samples, n_evaluations=result.n_evaluations)
            yield _enumerated(game, so_far, settings)
            return


def _enumerated(game: TableGame, draft: Explanation, settings: Settings) -> Explanation:
    estimate = enumerate_game(game)
    check_sum(estimate.mean, game.base_value, game.prediction, float(np.ptp(game.row_scores)))
    result = replace(
        draft,
        values=estimate.mean,
        lower=estimate.mean,
        upper=estimate.mean,
        method="enumeration",
        exact=True,
        converged=True,
        n_evaluations=draft.n_evaluations + estimate.n_evaluations,
    )
    return with_top(result, settings)


def _as_printed(game: TableGame, draft: Explanation, settings: Settings) -> Iterator[Explanation]:
    """The paper's algorithms. Its rule sees every sample, but a long run reports only some."""
    warm_up = warm_up_of(settings)
    prunes = settings.k is not None
    sampler = PlainSampler(game, settings.random_state, first_block=warm_up, one_by_one=prunes)
    rule = choose_rule(game.n_players, settings, as_printed=True)
    reported = 0
    for result in run(sampler, rule, replace(draft, method="plain"), settings):
        if result.n_samples == warm_up or result.n_samples > REPORT_GROWTH * reported:
            reported = result.n_samples
            yield result
    if reported < result.n_samples:
        yield result
