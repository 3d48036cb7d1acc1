"""From a game to ever better explanations, by the method that the settings ask for."""

from collections.abc import Iterator
from dataclasses import replace

from tdaxai.explanation import Explanation
from tdaxai.sampling.loop import EveryPlayer, Rule, run
from tdaxai.sampling.pruning import PaperTopK, TopK, warm_up_of
from tdaxai.sampling.settings import Settings
from tdaxai.tabular.enumeration import enumerate_game, enumeration_cost
from tdaxai.tabular.game import Game
from tdaxai.topshap.plain import PlainSampler
from tdaxai.topshap.sampler import FlipSampler

CHEAP_ENUMERATION = 2**13


def solve(game: Game, draft: Explanation, settings: Settings) -> Iterator[Explanation]:
    """Interventional Shapley values of the top ``settings.k`` features, or of all if it is None.

    `draft` holds what does not depend on the method, such as names, base value and prediction.
    """
    if not game.weights.all():
        kept = game.weights > 0
        parts = {name: getattr(game, name)[kept] for name in ("rows", "row_scores", "weights")}
        game = replace(game, **parts)
    if settings.method == "plain":
        yield from _as_printed(game, draft, settings)
        return
    cost = enumeration_cost(game) if settings.method == "auto" else float("inf")
    if settings.method != "exact" and cost > CHEAP_ENUMERATION:
        sampler = FlipSampler(game, warm_up_of(settings), settings.random_state)
        sampled = replace(draft, method="sampling")
        spent = draft.n_evaluations
        for draft in run(sampler, _rule(game, settings), sampled, settings):
            yield draft
            # Going on could cost any amount, while enumeration at most doubles the bill.
            is_open = settings.n_samples is None and not draft.converged
            if is_open and draft.n_evaluations - spent >= cost:
                break
        else:
            return
    estimate = enumerate_game(game)._replace(n_samples=draft.n_samples)
    spent = draft.n_evaluations + estimate.n_evaluations
    draft = replace(draft, method="enumeration", exact=True, n_evaluations=spent)
    yield _rule(game, settings).judge(estimate, draft)


def _rule(game: Game, settings: Settings) -> Rule:
    top_k = PaperTopK if settings.method == "plain" else TopK
    return (EveryPlayer if settings.k is None else top_k)(len(game.sample), settings)


def _as_printed(game: Game, draft: Explanation, settings: Settings) -> Iterator[Explanation]:
    """The rule sees every sample, but a long run reports only every few."""
    warm_up = warm_up_of(settings)
    reported = 0
    sampler = PlainSampler(game, settings)
    draft = replace(draft, method="plain")
    results = run(sampler, _rule(game, settings), draft, settings)
    for result in results:
        if result.n_samples == warm_up or result.n_samples > 1.03 * reported:
            reported = result.n_samples
            yield result
    if reported < result.n_samples:
        yield result
