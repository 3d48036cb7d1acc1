"""Rules that keep only the players that may still be among the k largest in absolute value.

Both rest on Algorithms 1 and 3 of the TopShap paper (Chabrier, Crombach, Peignier and Rigotti).
"""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.explanation import Explanation
from tdaxai.sampling.estimate import Estimate
from tdaxai.sampling.settings import Settings, check_choice

STOPS = ("values", "order", "set")
WARM_UP = 24
EARLY_LOOKS = 10  # these get as much risk as all later ones
JITTER = 1e-6  # of the largest credit: a model in single precision moves so much for nothing
NULL_TOLERANCE = 0.05  # of the tolerance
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
        For a table, the first search for rare effects grows with it.

    Examples
    --------
    >>> TopKSettings(k=3, stop="set").precision
    0.05
    """

    stop: str = "values"
    warm_up: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.stop, "stop", STOPS)
        if self.warm_up is not None:
            check_scalar(self.warm_up, "warm_up", Integral, min_val=2)


def warm_up_of(settings: Settings) -> int:
    """The number of samples to draw before the first pruning."""
    usual = PAPER_WARM_UP if settings.method == "plain" else WARM_UP
    return getattr(settings, "warm_up", None) or usual


def absolute_bounds(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The least and the most that an absolute value can be, within each interval."""
    return np.maximum(np.maximum(lower, -upper), 0.0), np.maximum(upper, -lower)


class _Candidates:
    """The candidates, those of them to sample next (`active`), and everyone's last interval."""

    def __init__(self, n_players: int, settings: Settings) -> None:
        self.active = np.ones(n_players, dtype=bool)
        self._settings = settings
        self._k = settings.k or n_players
        self._values = np.zeros(n_players)
        self._half = np.zeros(n_players)
        self._pruned_at = np.full(n_players, -1)

    @property
    def _candidates(self) -> Bools:
        return self._pruned_at < 0

    def _update(self, estimate: Estimate, risk: float) -> None:
        """Take in the active players' means and intervals."""
        self._values[self.active] = estimate.mean[self.active]
        self._half[self.active] = self._half_widths(estimate, risk)

    def _half_widths(self, estimate: Estimate, risk: float) -> Floats:
        """Those of the active players, with the risk shared among the candidates (Bonferroni)."""
        dof = np.broadcast_to(estimate.dof, self.active.shape)[self.active]
        fresh = estimate._replace(variance=estimate.variance[self.active], dof=dof)
        return fresh.half_widths(1 - risk / max(self._candidates.sum(), 1))

    def _bounds(self) -> tuple[Floats, Floats]:
        """The least and the most that each credit's absolute value can be."""
        return absolute_bounds(self._values - self._half, self._values + self._half)

    def _threshold(self) -> float:
        """θ of Algorithm 3: the k-th largest of the candidates' absolute lower bounds."""
        least, _ = self._bounds()
        return self._kth_largest(least)

    def _kth_largest(self, numbers: Floats) -> float:
        ordered = np.sort(numbers[self._candidates])
        return float(ordered[-self._k]) if len(ordered) >= self._k else 0.0

    def _prune(self, losers: Bools, n_samples: int) -> None:
        self._pruned_at[self._candidates & losers] = n_samples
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
    """Prune as the paper does, pay for every look, and never count a null player as a tie.

    Half of the risk is spread over the looks. The other half is kept for each player's last
    interval, whose moment is chosen by its width and not by where it lies, so it is one look.

    Two kinds of candidate are not sampled. A sure winner that is precise enough is finished. A
    likely loser waits for θ to rise past it, and is taken up again if θ is set to fall short.
    """

    def __init__(self, n_players: int, settings: Settings) -> None:
        super().__init__(n_players, settings)
        self._n_looks = 0
        self._last_half = np.zeros(n_players)
        self._finished = np.zeros(n_players, dtype=bool)

    def judge(self, estimate: Estimate, draft: Explanation) -> Explanation:
        """Take in an estimate, prune, and choose the players to sample next."""
        settings = self._settings
        self._look(estimate)
        size = np.abs(self._values)
        largest = size[self._candidates].max(initial=0.0)
        rounding = 1e-12 * largest + 1e-14 * max(abs(draft.prediction), abs(draft.base_value))
        is_null = (size <= rounding) | (size <= np.minimum(self._half, JITTER * largest))
        allowed = settings.precision * largest + rounding
        # A player that seems null is dropped whatever θ is, so that takes a narrower interval.
        limits = np.where(is_null, NULL_TOLERANCE * allowed + rounding, allowed)

        stops_itself = settings.n_samples is None
        is_ripe = stops_itself and (self._last_half <= limits)[self.active].all()
        if is_ripe or estimate.n_samples >= settings.budget:
            self._half = np.where(self._candidates, self._last_half, self._half)
        is_precise = self._half <= limits
        _, most = self._bounds()
        is_beaten = most + rounding < self._threshold()
        self._prune(is_beaten | (is_null & is_precise), estimate.n_samples)

        best, worst = self._ranks()
        is_in = (worst < self._k) & (size > self._half)
        stop = getattr(settings, "stop", "values")
        is_placed = is_in & {"values": False, "order": best == worst, "set": True}[stop]
        converged = bool((is_precise | is_placed | self._finished)[self._candidates].all())
        if stops_itself and not converged:
            self._choose_active(is_in, allowed)
        return self._report(draft, self._candidates & ~is_null, converged)

    def _look(self, estimate: Estimate) -> None:
        """Work out the active players' intervals, both for this look and in case it is the last."""
        risk = (1 - self._settings.confidence) / 2
        self._n_looks += 1
        # These shares add up to 1, however many looks there will be.
        share = EARLY_LOOKS / ((self._n_looks + EARLY_LOOKS - 1) * (self._n_looks + EARLY_LOOKS))
        self._update(estimate, share * risk)
        self._last_half[self.active] = self._half_widths(estimate, risk)

    def _choose_active(self, is_in: Bools, allowed: float) -> None:
        """Finish the sure winners that are precise, and let the likely losers wait."""
        least, most = self._bounds()
        # Measured by the largest credit's lower bound, a player stays precise as that moves.
        self._finished |= is_in & (self._last_half <= self._settings.precision * least.max())
        self._half[self._finished] = self._last_half[self._finished]
        is_open = self._candidates & ~self._finished

        # Foresee θ at the end, when the active intervals have all shrunk by the factor needed.
        shrinking = self.active & is_open & np.isfinite(self._last_half)
        widest = self._last_half[shrinking].max(initial=0.0)
        factor = allowed / widest if widest > allowed else 1.0
        foreseen = self._half.copy()
        foreseen[shrinking] = factor * self._last_half[shrinking]
        self.active = is_open & (most >= self._kth_largest(np.abs(self._values) - foreseen))

    def _ranks(self) -> tuple[Ints, Ints]:
        """How many other candidates are surely above each one, and how many possibly."""
        least, most = self._bounds()
        lows = np.sort(least[self._candidates])
        highs = np.sort(most[self._candidates])
        surely = len(lows) - np.searchsorted(lows, most, side="right")
        possibly = len(highs) - np.searchsorted(highs, least, side="left") - 1
        return surely, possibly


class PaperTopK(_Candidates):
    """Algorithms 1 and 3 as printed, to be shown an estimate after every sample."""

    def __init__(self, n_players: int, settings: Settings) -> None:
        super().__init__(n_players, settings)
        self._stable_for = np.zeros(n_players, dtype=int)

    def judge(self, estimate: Estimate, draft: Explanation) -> Explanation:
        """Take in one more sample, and prune if the warm-up is over."""
        before = self._half.copy()
        self._update(estimate._replace(dof=np.inf), 1 - self._settings.confidence)
        # As printed, an interval of no width is never stable: its change is 0/0.
        with np.errstate(divide="ignore", invalid="ignore"):
            is_stable = np.abs(self._half - before) / before < STABLE_CHANGE
        self._stable_for = np.where(is_stable, self._stable_for + 1, 0)
        is_warm = estimate.n_samples >= warm_up_of(self._settings)
        if is_warm:
            _, most = self._bounds()
            self._prune(most < self._threshold(), estimate.n_samples)
        converged = is_warm and bool((self._stable_for[self.active] >= STABLE_RUN).all())
        return self._report(draft, self.active, converged)
