"""Where segments cross the borders at which an SVM's votes or probability jump."""

from collections.abc import Callable

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.paths.gig.tree_paths import LEAST_SLACK

N_SCANNED = 256
FINEST = TICKS >> 26
# A key is a segment and a tick in one number. Each segment has room for times from -1 to 2.
KEYS_PER_SEGMENT = 4 * TICKS


class BorderScan:
    """The states along segments, from an even grid that is halved wherever neighbours differ.

    Attributes
    ----------
    segment, tick, slack : ndarray
        Where the state changes, other than by the switch of a discrete feature.
    """

    def __init__(
        self,
        state: Callable[[Ints, Floats], Floats],
        n_segments: int,
        switch_segments: Ints,
        switch_ticks: Ints,
    ) -> None:
        def state_at(keys: Ints) -> Floats:
            segment, tick = _locate(keys)
            return state(segment, tick / TICKS)

        grid = np.concatenate([[-TICKS, 2 * TICKS], np.linspace(0, TICKS, N_SCANNED + 1)])
        even = _key(np.arange(n_segments)[:, None], grid.astype(np.int64)).ravel()
        sides = [_key(switch_segments, switch_ticks + side * LEAST_SLACK) for side in (-1, 1)]
        keys = np.unique(np.concatenate([even, *sides]))
        states = state_at(keys)
        seen = [(keys, states)]
        changes = (states[:-1] != states[1:]).any(axis=1) & (np.diff(keys // KEYS_PER_SEGMENT) == 0)
        # What changes as a discrete feature switches is that feature's doing.
        at = np.flatnonzero(changes & (np.diff(keys) > 2 * LEAST_SLACK))
        brackets = keys[at], keys[at + 1], states[at], states[at + 1]
        low, high, before, after = brackets
        while (high - low).max(initial=0) > FINEST:
            middle = (low + high) // 2
            between = state_at(middle)
            seen.append((middle, between))
            pairs = (low, middle), (middle, high), (before, between), (between, after)
            halves = [np.concatenate(pair) for pair in pairs]
            still_changes = (halves[2] != halves[3]).any(axis=1)
            low, high, before, after = (part[still_changes] for part in halves)
        keys, states = map(np.concatenate, zip(*seen, strict=True))
        self._keys, first = np.unique(keys, return_index=True)
        self._states = states[first]
        self.slack = (high - low + 1) // 2
        self.segment, self.tick = _locate(low + self.slack)

    def states(self, segments: Ints, times: Floats) -> Floats:
        """The states at times that are clear of the borders."""
        keys = _key(segments, (times * TICKS).astype(np.int64))
        return self._states[np.searchsorted(self._keys, keys, side="right") - 1]


def _key(segment: Ints, tick: Ints) -> Ints:
    return segment * KEYS_PER_SEGMENT + tick + TICKS


def _locate(keys: Ints) -> tuple[Ints, Ints]:
    return keys // KEYS_PER_SEGMENT, keys % KEYS_PER_SEGMENT - TICKS
