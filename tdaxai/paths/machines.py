"""Outputs of an SVM that are smooth in its pairwise margins, but for jumps from state to state."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints
from tdaxai.models.smooth import Smooth
from tdaxai.paths.formula import Composite, Site, slopes_of
from tdaxai.paths.front import Front
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.paths.woods import LEAST_SLACK
from tdaxai.tabular.table import Table

N_SCANNED = 256
FINEST = TICKS >> 26


class Votes(NamedTuple):
    """A class's default `decision_function`. `signs` turn each pair's margin in its favour."""

    signs: Floats

    def state(self, margins: Floats) -> Floats:
        """The contests that the class wins; a tie goes to the first of a pair."""
        return np.where(margins < 0, self.signs < 0, self.signs > 0).astype(float)

    def value(self, margins: Floats, wins: Floats) -> Floats:
        total = margins @ self.signs
        return wins.sum(axis=1) + total / (3 * (np.abs(total) + 1))

    def crossed(self, before: Floats, after: Floats) -> Floats:
        return (after - before) * self.signs

    def border(self, margins: Floats, crossed: Floats) -> Floats:
        return (margins * crossed).sum(axis=1)


class Coupling(NamedTuple):
    """A class's probability in libsvm, whose solver stops after a varying number of sweeps."""

    slope: Floats
    shift: Floats
    n_classes: int
    column: int

    def state(self, margins: Floats) -> Floats:
        counts = np.zeros(len(margins))
        is_open = np.ones(len(margins), dtype=bool)
        for _, residual in self._sweeps(margins, max(100, self.n_classes) - 1):
            is_open &= residual >= 0.005 / self.n_classes
            if not is_open.any():
                break
            counts += is_open
        return counts[:, None]

    def value(self, margins: Floats, counts: Floats) -> Floats:
        return self._after(margins, counts)[0]

    def crossed(self, before: Floats, after: Floats) -> Floats:
        return np.minimum(before, after)

    def border(self, margins: Floats, counts: Floats) -> Floats:
        return self._after(margins, counts)[1]

    def _after(self, margins: Floats, counts: Floats) -> Floats:
        found = np.array(list(self._sweeps(margins, int(counts.max()))))
        return found[counts[:, 0].astype(int), :, np.arange(len(counts))].T

    def _sweeps(self, margins: Floats, most: int) -> Iterator[tuple[Floats, Floats]]:
        """The probability and the residual, at the start and after each Gauss-Seidel sweep."""
        size = self.n_classes
        every = np.arange(self.n_classes)
        first, second = np.triu_indices(size, 1)
        duels = special.expit(-(margins * self.slope + self.shift)).clip(1e-7, 1 - 1e-7).T
        beats = np.zeros((size, size, len(margins)))
        beats[first, second] = duels
        beats[second, first] = 1 - duels
        form = -beats * beats.swapaxes(0, 1)
        form[every, every] = (beats**2).sum(axis=0)
        chances = np.full(form.shape[1:], 1 / size)
        pull = form.mean(axis=1)
        for _ in range(most + 1):
            residual = np.abs(pull - (chances * pull).sum(axis=0)).max(axis=0)
            yield chances[self.column].copy(), residual
            for at in every:
                step = ((chances * pull).sum(axis=0) - pull[at]) / form[at, at]
                chances[at] += step
                chances = chances / (1 + step)
                pull = (pull + step * form[at]) / (1 + step)


class OfMargins(Composite):
    """A smooth function of an SVM's margins, and of what the site holds for this formula."""

    top: Smooth

    def __init__(self, margins: Smooth, front: Front, function: Callable[..., Floats]) -> None:
        super().__init__(margins, [], front)
        self._function = function

    def value(self, site: Site) -> Floats:
        return self._function(super().value(site), site.held[self])

    def _top_gradient(self, site: Site) -> Floats:
        inputs = self._inputs(site)
        held = site.held[self]
        mix = slopes_of(lambda margins: self._function(margins, held), self.top(inputs))
        return self.top.gradient(inputs, mix)


class Machine(OfMargins):
    """A plateau that holds its rule's state, which changes where `border` passes a level."""

    def __init__(self, margins: Smooth, front: Front, rule: Votes | Coupling, n_classes: int):
        super().__init__(margins, front, rule.value)
        self.rule = rule
        self.border = OfMargins(margins, front, rule.border)
        self.width = max(self.width, 2 * n_classes**2)
        self.n_kinks = N_SCANNED // 4

    def hold(self, table: Table, rows: Floats) -> Floats:
        return self.state(Site(table, rows, {}, {}))

    def state(self, site: Site) -> Floats:
        return self.rule.state(self.top(self._inputs(site)))

    def plateaus(self) -> Iterator["Machine"]:
        yield self


class Scan:
    """The states along legs, from an even grid that is halved wherever neighbours differ."""

    _SPAN = 4 * TICKS

    def __init__(
        self, state: Callable[[Ints, Floats], Floats], n_legs: int, switches: tuple[Ints, ...]
    ) -> None:
        def look(keys: Ints) -> Floats:
            leg, tick = self._locate(keys)
            return state(leg, tick / TICKS)

        grid = np.concatenate([[-TICKS, 2 * TICKS], np.linspace(0, TICKS, N_SCANNED + 1)])
        even = self._key(np.arange(n_legs)[:, None], grid.astype(np.int64)).ravel()
        sides = [self._key(switches[0], switches[1] + side * LEAST_SLACK) for side in (-1, 1)]
        keys = np.unique(np.concatenate([even, *sides]))
        states = look(keys)
        is_cell = (states[:-1] != states[1:]).any(axis=1) & (np.diff(keys // self._SPAN) == 0)
        # What changes as a discrete feature switches is that feature's doing.
        at = np.flatnonzero(is_cell & (np.diff(keys) > 2 * LEAST_SLACK))
        found = [(keys, states)]
        cells = (keys[at], keys[at + 1], states[at], states[at + 1])
        while (cells[1] - cells[0]).max(initial=0) > FINEST:
            low, high, before, after = cells
            middle = (low + high) // 2
            found.append((middle, between := look(middle)))
            halves = (low, middle), (middle, high), (before, between), (between, after)
            low, high, before, after = map(np.concatenate, halves)
            at = np.flatnonzero((before != after).any(axis=1))
            cells = low[at], high[at], before[at], after[at]
        keys, states = map(np.concatenate, zip(*found, strict=True))
        self._keys, first = np.unique(keys, return_index=True)
        self._states = states[first]
        slack = (cells[1] - cells[0] + 1) // 2
        self.crossings = (*self._locate(cells[0] + slack), slack)

    def held(self, legs: Ints, times: Floats) -> Floats:
        """The states at times that are clear of the crossings."""
        keys = self._key(legs, (times * TICKS).astype(np.int64))
        return self._states[np.searchsorted(self._keys, keys, side="right") - 1]

    def _key(self, leg: Ints, tick: Ints) -> Ints:
        return leg * self._SPAN + tick + TICKS

    def _locate(self, keys: Ints) -> tuple[Ints, Ints]:
        return keys // self._SPAN, keys % self._SPAN - TICKS
