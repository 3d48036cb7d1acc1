"""The mean over a growing sample of the references, and over more and more orders at corners."""

from collections.abc import Callable

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.sampling.estimate import Estimate

FIRST_BLOCK = 16
GROWTH = 1.5
FEWEST_ORDERS = 8

# From references and a number of orders at large corners to the references' credits.
Credit = Callable[[Ints, int], Floats]


class ReferenceSampler:
    """Priority sampling of the references: none is drawn twice, and heavy ones come first."""

    def __init__(
        self, credit: Credit, weights: Floats, scores: Floats, moving: Bools, seed: int | None
    ) -> None:
        self._credit = credit
        self._weights = weights
        self._scores = scores
        self._moving = moving
        priorities = weights / (1 - np.random.default_rng(seed).random(len(weights)))
        self._order: Ints = np.argsort(-priorities, kind="stable")
        self._priorities = priorities[self._order]
        self._seen = np.zeros((0, moving.shape[1]))

    def next_size(self) -> int:
        """How many references will be in after the next block."""
        return max(int(GROWTH * len(self._seen)), FIRST_BLOCK)

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Take in the next references."""
        done = len(self._seen)
        size = min(self.next_size(), done + remaining, len(self._weights) - 1)
        self._seen = np.vstack([self._seen, self._credit(self._order[done:size], FEWEST_ORDERS)])
        used = self._order[:size]
        unseen = self._order[size:]
        threshold = self._priorities[size]
        # A reference stands for its own weight, or for the priority that it had to beat.
        total = np.maximum(self._weights[used], threshold).sum()
        shares = np.maximum(self._weights[used], threshold) / total
        mean = shares @ self._seen
        base = float(shares @ self._scores[used])
        spread = (threshold * np.maximum(threshold - self._weights[used], 0)) @ (
            self._seen - mean
        ) ** 2
        variance = spread / total**2 * size / (size - 1) if size > 1 else np.full(len(mean), np.inf)
        # Any feature that still differs somewhere may be behind the oddest reference not yet seen.
        doubt = np.abs(self._scores[unseen] - base).max() * threshold / total / 2
        variance = variance + np.where(self._moving[unseen].any(axis=0), doubt**2, 0.0)
        return Estimate(
            mean, variance, dof=size - 1, n_samples=size, n_evaluations=0, base_value=base
        )


class CornerSampler:
    """Uses every reference, and samples the orders at corners that are too large to enumerate.

    Each block has as many orders as all before it. Without such corners, the first is complete.
    """

    def __init__(
        self, mean_credit: Callable[[int], tuple[Floats, Floats]], n_references: int
    ) -> None:
        self._mean_credit = mean_credit
        self._n_references = n_references
        self._n_orders = 0
        self._sum = np.zeros(1)
        self._squares = np.zeros(1)

    def draw(self, active: Bools, remaining: int) -> Estimate:
        """Go along every path once more, with new orders."""
        affordable = -(-remaining // (2 * self._n_references)) * 2
        n_orders = max(min(self._n_orders, affordable), FEWEST_ORDERS)
        mean, variance = self._mean_credit(n_orders)
        if not self._n_orders and not variance.any():
            return Estimate(mean, variance, 1, self._n_references, n_evaluations=0, complete=True)
        self._n_orders += n_orders
        self._sum = self._sum + n_orders * mean
        self._squares = self._squares + n_orders**2 * variance
        mean = self._sum / self._n_orders
        variance = self._squares / self._n_orders**2
        return Estimate(
            mean, variance, self._n_orders // 2 - 1, self._n_orders * self._n_references, 0
        )
