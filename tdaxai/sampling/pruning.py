"""Rules that keep only the players that may still be among the k largest in absolute value."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.compiled import Bools, Floats
from tdaxai.explanation import Explanation
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.settings import Settings, check_choice

STOPS = ("values", "order", "set")
WARM_UP = 24
PAPER_WARM_UP = 100
STABLE_CHANGE = 0.001
STABLE_RUN = 100


@dataclass(frozen=True, kw_only=True)
class TopKSettings(Settings):
    """The keywords of `Settings`, and two more for a search for the top k.

    Attributes
    ----------
    stop : {"values", "order", "set"}
        Wait until the top k's values meet the tolerance, or only until their order, or who they
        are, is settled. Players that the tolerance cannot tell apart are ties in each case.
    warm_up : int or None
        Samples drawn before the first pruning: by default 24, or 100 with ``method="plain"``.
    """

    stop: str = "values"
    warm_up: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.stop, "stop", STOPS)
        if self.warm_up is not None:
            check_scalar(self.warm_up, "warm_up", Integral, min_val=2)


def warm_up_of(settings: Settings) -> int:
    """The warm-up in force."""
    usual = PAPER_WARM_UP if settings.method == "plain" else WARM_UP
    return getattr(settings, "warm_up", None) or usual


def absolute_bounds(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The least and the most that an absolute value can be, within each interval."""
    return np.maximum(np.maximum(lower, -upper), 0.0), np.maximum(upper, -lower)


class _Candidates:
    """The candidates, and the last interval of everyone else."""

    def __init__(self, n_players: int, settings: Settings) -> None:
        self.active = np.ones(n_players, dtype=bool)
        self._settings, self._k = settings, settings.k or n_players
        self._values, self._half = np.zeros(n_players), np.zeros(n_players)
        self._pruned_at = np.full(n_players, -1)

    def _update(self, estimate: Estimate, risk: float) -> None:
        """Take in the candidates' intervals, sharing the risk among them (Bonferroni)."""
        half = estimate.half_widths(1 - risk / max(self.active.sum(), 1))
        self._values[self.active] = estimate.mean[self.active]
        self._half[self.active] = half[self.active]

    def _bounds(self) -> tuple[Floats, Floats]:
        return absolute_bounds(self._values - self._half, self._values + self._half)

    def _threshold(self) -> float:
        """θ of Algorithm 3: the k-th largest of the candidates' absolute lower bounds."""
        least = np.sort(self._bounds()[0][self.active])
        return float(least[-self._k]) if len(least) >= self._k else 0.0

    def _prune(self, losers: Bools, n_samples: int) -> None:
        self._pruned_at[self.active & losers] = n_samples
        self.active = self.active & ~losers

    def _report(self, draft: Explanation, finalists: Bools, converged: bool) -> Explanation:
        return replace(
            draft,
            values=self._values,
            lower=self._values - self._half,
            upper=self._values + self._half,
            finalists=np.flatnonzero(finalists),
            pruned_at=self._pruned_at,
            threshold=self._threshold(),
            converged=converged,
        )


class TopK(_Candidates):
    """Prune as the paper does, pay for every look, and never count a null player as a tie."""

    def __init__(self, n_players: int, settings: Settings) -> None:
        super().__init__(n_players, settings)
        self._n_looks = 0

    def judge(self, estimate: Estimate, draft: Explanation) -> Explanation:
        self._n_looks += 1
        # These shares add up to 1, however many looks there will be.
        share = 6 / ((self._n_looks + 5) * (self._n_looks + 6))
        self._update(estimate, share * (1 - self._settings.confidence))
        size, reach = np.abs(self._values), self._bounds()[1]
        largest = size[self.active].max(initial=0.0)
        rounding = 1e-12 * largest + 1e-14 * max(abs(draft.prediction), abs(draft.base_value))
        precise = self._half <= self._settings.precision * largest + rounding
        # A model in single precision can jitter by this much when a null player moves.
        is_jitter = (size <= self._half) & (reach <= 1e-6 * largest)
        null = (size <= rounding) | is_jitter
        self._prune((reach + rounding < self._threshold()) | (null & precise), estimate.n_samples)
        return self._report(draft, self.active & ~null, self._is_settled(precise))

    def _is_settled(self, precise: Bools) -> bool:
        stop = getattr(self._settings, "stop", "values")
        least, most = (bound[self.active] for bound in self._bounds())
        # A candidate's rank lies between the number surely above it and the number possibly so.
        best = len(least) - np.searchsorted(np.sort(least), most, side="right")
        worst = len(most) - np.searchsorted(np.sort(most), least, side="left") - 1
        placed = {"values": False, "order": best == worst, "set": worst < self._k}[stop]
        return bool((precise[self.active] | (placed & (least > 0))).all())


class PaperTopK(_Candidates):
    """Algorithms 1 and 3 as printed, to be shown an estimate after every sample."""

    def __init__(self, n_players: int, settings: Settings) -> None:
        super().__init__(n_players, settings)
        self._stable_for = np.zeros(n_players, dtype=int)

    def judge(self, estimate: Estimate, draft: Explanation) -> Explanation:
        before = self._half.copy()
        self._update(estimate._replace(dof=np.inf), 1 - self._settings.confidence)
        # As printed, an interval of no width is never stable: its change is 0/0.
        with np.errstate(divide="ignore", invalid="ignore"):
            is_stable = np.abs(self._half - before) / before < STABLE_CHANGE
        self._stable_for = np.where(is_stable, self._stable_for + 1, 0)
        is_warm = estimate.n_samples >= warm_up_of(self._settings)
        if is_warm:
            self._prune(self._bounds()[1] < self._threshold(), estimate.n_samples)
        converged = is_warm and bool((self._stable_for[self.active] >= STABLE_RUN).all())
        return self._report(draft, self.active, converged)
