"""The choice of the rule that judges a run."""

from dataclasses import replace

from tdaxai.explanation import Explanation
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.loop import EveryPlayer, Rule
from tdaxai.sampling.pruning import PaperTopK, TopK
from tdaxai.sampling.settings import Settings


def choose_rule(n_players: int, settings: Settings, *, as_printed: bool = False) -> Rule:
    """Estimate every player, or find the top k; `as_printed` prunes as the TopShap paper does."""
    if settings.k is None:
        return EveryPlayer(n_players, settings)
    if as_printed:
        return PaperTopK(n_players, settings)
    return TopK(n_players, settings)


def with_top(result: Explanation, settings: Settings) -> Explanation:
    """An exact result, with its top k and their ties marked if the settings ask for them."""
    if settings.k is None:
        return result
    estimate = Estimate.exactly(result.values)._replace(n_samples=result.n_samples)
    rule = choose_rule(len(result.values), settings)
    return replace(rule.judge(estimate, result), converged=True)
