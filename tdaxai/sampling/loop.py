"""Draw a block, judge it, report, and repeat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from tdaxai.compiled import Bools
from tdaxai.explanation import Explanation
from tdaxai.sampling.estimate import Estimate, balance
from tdaxai.sampling.settings import Settings


class Sampler(Protocol):
    """A source of ever better estimates."""

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Draw one more block for the active players; `remaining` samples are left to spend."""


class Rule(Protocol):
    """Turns estimates into results, and decides which players are still worth sampling."""

    active: Bools

    def judge(self, estimate: Estimate, draft: Explanation) -> Explanation:
        """Fill in the draft's values, bounds and `converged`, and update `active`."""


class EveryPlayer:
    """Estimate all credits, keep their sum exact, and stop when the intervals are narrow."""

    def __init__(self, n_players: int, settings: Settings) -> None:
        self.active = np.ones(n_players, dtype=bool)
        self._settings = settings

    def judge(self, estimate: Estimate, draft: Explanation) -> Explanation:
        """Fill in the draft's values, bounds and `converged`. Every player stays active."""
        values = estimate.mean
        total = draft.prediction - draft.base_value
        if not estimate.complete:
            values = balance(values, estimate.variance, total)
        half = estimate.half_widths(self._settings.confidence)
        allowed = self._settings.precision * np.abs(values).max(initial=0.0)
        converged = bool((half <= allowed).all())
        return replace(
            draft, values=values, lower=values - half, upper=values + half, converged=converged
        )


def run(
    sampler: Sampler, rule: Rule, draft: Explanation, settings: Settings
) -> Iterator[Explanation]:
    """Yield an explanation after each block, until the rule is met or the budget is spent.

    `draft` holds what sampling does not change, and the evaluations spent before it.
    """
    n_samples = 0
    spent = draft.n_evaluations
    while n_samples < settings.budget:
        estimate = sampler.draw(rule.active, settings.budget - n_samples)
        n_samples = estimate.n_samples
        draft = replace(
            draft,
            exact=estimate.complete,
            n_samples=n_samples,
            n_evaluations=spent + estimate.n_evaluations,
            base_value=draft.base_value if estimate.base_value is None else estimate.base_value,
        )
        result = rule.judge(estimate, draft)
        yield result
        if estimate.complete or (result.converged and settings.n_samples is None):
            return
