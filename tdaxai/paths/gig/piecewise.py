"""GIG for any formula: cut each leg where a plateau changes, and integrate between the cuts."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.paths.formula import Composite, Formula, Site, Stepwise
from tdaxai.paths.geometry.segments import Legs
from tdaxai.paths.gig.corners import Effort, Instants, Worth, merge_crossings, share_corners
from tdaxai.paths.gig.quadrature import Panels, integrate
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.paths.machines import Machine, Scan
from tdaxai.paths.woods import LEAST_SLACK, Cuts, Woods
from tdaxai.tabular.table import Table

FIRST_MARKS = np.array([0.23, 0.48, 0.74])
MANY_PIECES = 12
NO_FEATURE = -1


class Jumps(NamedTuple):
    """Credit that a feature gets in one instant, with its variance if it was sampled."""

    when: Instants
    feature: Ints
    size: Floats
    variance: Floats


class Flows(NamedTuple):
    """Credit that builds up over pieces of legs, which have their middles at `time`."""

    leg: Ints
    time: Floats
    credit: Floats


class Marks(NamedTuple):
    """Times on legs at which pieces must end."""

    leg: Ints
    time: Floats


class Walk:
    """A formula along legs. A *line* is the stretch of a leg between two of its instants."""

    def __init__(self, formula: Formula, table: Table, legs: Legs, effort: Effort) -> None:
        self._formula = formula
        self._table = table
        self._legs = legs
        self._effort = effort
        self.has_gradient = formula.has_gradient
        self.batch_size = formula.batch_size(table)
        self._fronts = {front: front.between(table, legs.points) for front in formula.fronts()}
        n_legs, self.n_features = legs.switch.shape
        cuts = {woods: woods.cuts(table, legs) for woods in formula.woods()}
        machines = [each for each in formula.plateaus() if isinstance(each, Machine)]
        scans = {m: Scan(partial(self._state, m), n_legs, switches(legs)) for m in machines}
        found = [each[:4] for each in cuts.values()]
        found += [(*s.crossings, np.full(len(s.crossings[0]), NO_FEATURE)) for s in scans.values()]
        sizes = np.cumsum([len(each[0]) for each in found], dtype=int)
        found += [switches(legs)] * (not formula.is_flat)
        leg, tick, slack, self._features = (np.concatenate(p) for p in zip(*found, strict=True))
        self._instants, self._labels = instants, _ = merge_crossings(leg, tick, slack)
        self._line_before = np.arange(len(instants.leg)) + instants.leg
        self._leg = np.repeat(np.arange(n_legs), np.bincount(instants.leg, minlength=n_legs) + 1)
        opens = np.full(len(self._leg), -np.inf)
        closes = np.full(len(self._leg), np.inf)
        opens[self._line_before + 1] = instants.late
        closes[self._line_before] = instants.early
        # A time on each line that is clear of its instants; before 0 and after 1 are a leg's ends.
        self._inside = np.where(opens < -1, -1.0, (np.maximum(opens, -1) + closes) / 2).clip(-1, 2)
        self._held: dict[Any, Floats] = {}
        labels = dict(zip([*cuts, *scans], np.split(self._labels, sizes), strict=False))
        self._borders = {machine: np.unique(labels[machine]) for machine in machines}
        if machines:
            is_split = self._features != NO_FEATURE
            self._labels = self._labels[is_split]
            self._features = self._features[is_split]
        for plateau in dict.fromkeys(formula.plateaus()):
            if isinstance(plateau, Woods):
                self._held[plateau] = self._running_sums(plateau, cuts[plateau], labels[plateau])
            elif isinstance(plateau, Machine):
                self._held[plateau] = held = scans[plateau].held(self._leg, self._inside)
                self._held[plateau.border] = plateau.rule.crossed(held, np.roll(held, -1, axis=0))
            else:
                self._held[plateau] = plateau.hold(table, legs.at(self._leg, self._inside))
                effort.spent.append(len(self._leg))

    def jumps(self) -> Jumps:
        """Each instant's jump, which goes to its one feature or is shared out at a corner."""
        instants = self._instants
        n_instants = len(self._line_before)
        before, after = (self.value(self._line_before + side, instants.time) for side in (0, 1))
        slanted = self._cross_borders(before)
        feature = np.full(n_instants, NO_FEATURE)
        is_corner = np.zeros(n_instants, dtype=bool)
        feature[self._labels] = self._features
        is_corner[self._labels[feature[self._labels] != self._features]] = True
        corners = np.flatnonzero(is_corner)
        alone = np.flatnonzero(~is_corner & (feature >= 0))
        players = np.zeros((len(corners), self.n_features), bool)
        cuts = is_corner[self._labels]
        players[np.searchsorted(corners, self._labels[cuts]), self._features[cuts]] = True
        worth = self._orthants(instants.take(corners), players)
        ends = (before[corners], after[corners])
        credit, variance = share_corners(worth, players, *ends, self._effort, self.batch_size)
        corner, player = np.nonzero(players)
        parts = [
            (alone, feature[alone], (after - before)[alone], np.zeros(len(alone))),
            (corners[corner], player, credit[players], variance[players]),
        ]
        at, *shares = map(np.concatenate, zip(*parts, *slanted, strict=True))
        return Jumps(instants.take(at), *shares)

    def flows(self, marks: Marks | None) -> Flows:
        """The integrals between instants, in pieces that also end at the marks."""
        glides = self._legs.glides & (not self._formula.is_flat)
        n_gliding = glides.sum(axis=1)
        if not n_gliding.any():
            return Flows(np.zeros(0, np.int64), np.zeros(0), np.zeros((0, self.n_features)))
        line, start, stop = self._pieces(n_gliding, marks)
        leg = self._leg[line]
        before = self.value(line, start)
        after = self.value(line, stop)
        # A feature that moves alone gets the whole change, whatever happens on the way.
        credit = glides[leg] * (after - before)[:, None]
        is_shared = n_gliding[leg] > 1
        if is_shared.any():
            panels = Panels(line, leg, line, start, stop, before, after).take(is_shared)
            is_split = self.has_gradient and len(line) > MANY_PIECES * len(glides)
            credit[is_shared] = integrate(self, panels, self._effort.accuracy, is_split)
        return Flows(leg, (start + stop) / 2, credit)

    def value(self, lines: Ints, times: Floats) -> Floats:
        """The formula at times on lines."""
        size = len(lines) + 1 if self._formula.is_flat else self.batch_size
        batches = (slice(at, at + size) for at in range(0, len(lines), size))
        values = [self._evaluate(self._site(lines[some], times[some])) for some in batches]
        return np.concatenate([np.zeros(0), *values])

    def slopes(
        self, lines: Ints, times: Floats, steps: Floats, of: Formula | None = None
    ) -> Floats:
        """Each feature's part of the derivative in time of the formula, or of another."""
        legs = self._legs
        leg = self._leg[lines]
        site = self._site(lines, times)
        with np.errstate(invalid="ignore"):
            velocity = legs.points[legs.last[leg]] - legs.points[legs.first[leg]]
        velocity[np.isnan(velocity) | ~np.isnan(legs.switch[leg])] = 0.0
        shift = velocity * steps[:, None]
        if (of or self._formula).has_gradient:
            return (of or self._formula).change(site, shift) / steps[:, None]
        change = np.zeros(shift.shape)
        cells = np.argwhere(shift)
        for first in range(0, len(cells), self.batch_size):
            at, feature = np.repeat(cells[first : first + self.batch_size], 2, axis=0).T
            rows = site.rows[at]
            held = {key: each[at] for key, each in site.held.items()}
            rows[np.arange(len(at)), feature] += shift[at, feature] * np.resize([1, -1], len(at))
            values = (of.value if of else self._evaluate)(site._replace(rows=rows, held=held))
            change[at[::2], feature[::2]] = (values[::2] - values[1::2]) / 2
        return change / steps[:, None]

    def _cross_borders(self, before: Floats) -> list[Any]:
        """Share the jumps of machines as smoothing them would, and add them to `before`."""
        parts = []
        crossed = []
        for machine, instants in self._borders.items():
            crossed.append(machine)
            for first in range(0, len(instants), self.batch_size):
                at = instants[first : first + self.batch_size]
                lines = self._line_before[at]
                times = self._instants.take(at).time
                site = self._site(lines, times)
                site.held.update({each: self._held[each][lines + 1] for each in crossed})
                jump = self._evaluate(site) - before[at]
                before[at] += jump
                rates = self.slopes(lines, times, np.full(len(at), 1e-5), machine.border)
                # A path that runs along a border crosses it by rounding, at no rate.
                is_along = np.abs(rates.sum(axis=1)) <= 1e-7 * np.abs(rates).sum(axis=1)
                rates[is_along] = self._legs.glides[self._leg[lines[is_along]]]
                row, feature = np.nonzero(rates)
                size = jump[row] * rates[row, feature] / rates.sum(axis=1)[row]
                parts.append((at[row], feature, size, np.zeros(len(size))))
        return parts

    def _state(self, machine: Machine, legs: Ints, times: Floats) -> Floats:
        batches = (slice(at, at + self.batch_size) for at in range(0, len(legs), self.batch_size))
        rows = (self._legs.at(legs[some], times[some]) for some in batches)
        return np.concatenate([machine.state(Site(self._table, r, {}, self._fronts)) for r in rows])

    def _evaluate(self, site: Site) -> Floats:
        if self._formula.calls_model:
            self._effort.spent.append(len(site.rows))
        return self._formula.value(site)

    def _site(self, lines: Ints, times: Floats) -> Site:
        rows = None
        if not self._formula.is_flat:
            rows = self._legs.at(self._leg[lines], times, self._inside[lines])
        held = {plateau: values[lines] for plateau, values in self._held.items()}
        return Site(self._table, rows, held, self._fronts)

    def _running_sums(self, woods: Woods, cuts: Cuts, labels: Ints) -> Floats:
        """The sums of the trees on every line, from those at each leg's start and its cuts."""
        rank = np.arange(len(self._leg)) - np.searchsorted(self._leg, self._leg)
        starts = woods.hold(self._table, self._legs.points)[self._legs.first]
        sums = np.zeros((starts.shape[1], len(starts), rank.max() + 1))
        cells = cuts.leg * sums.shape[2] + rank[self._line_before + 1][labels]
        for column, plane in enumerate(sums):
            changes = cuts.part * woods.ensemble.value[cuts.leaf, column]
            plane.flat = np.bincount(cells, changes, plane.size)
        return (sums.cumsum(axis=2) + starts.T[..., None])[:, self._leg, rank].T

    def _orthants(self, corners: Instants, players: Bools) -> Worth:
        """The formula in the orthant of a corner in which just a coalition has crossed."""
        legs = self._legs
        switching = ~np.isnan(self._legs.switch[corners.leg])
        centre = legs.at(corners.leg, corners.time, corners.early)
        early = np.where(players, legs.at(corners.leg, corners.early), centre)
        late = legs.at(corners.leg, corners.late)

        def worth(at: Ints, members: Bools) -> Floats:
            site = self._formula.site(self._table, np.where(members, late[at], early[at]))
            self._effort.spent.extend(len(at) for each in site.held if isinstance(each, Stepwise))
            if not self._formula.is_flat:
                rows = np.where(switching[at], site.rows, centre[at])
                site = site._replace(rows=rows, fronts=self._fronts)
            return self._evaluate(site)

        return worth

    def _pieces(self, n_gliding: Ints, marks: Marks | None) -> tuple[Ints, Floats, Floats]:
        """The line, start and stop of each piece on which something moves."""
        legs = self._legs
        instants = self._instants
        every = np.arange(len(n_gliding))
        shared = np.flatnonzero(n_gliding > 1)
        found = [(every, np.zeros(len(every))), (instants.leg, instants.time)]
        found += [(np.repeat(shared, len(FIRST_MARKS)), np.tile(FIRST_MARKS, len(shared)))]
        found += [] if marks is None else [marks]
        if isinstance(self._formula, Composite) and len(shared):
            found.append(self._kinks(self._formula, legs.take(shared), shared))
        leg, start = (np.concatenate(part) for part in zip(*found, strict=True))
        order = np.lexsort((start, leg))
        leg = leg[order]
        start = start[order]
        line = np.cumsum(order < len(every) + len(instants.leg)) - 1
        stop = np.where(np.diff(leg, append=-1) == 0, np.roll(start, -1), 1.0)
        kept = (stop > start) & (n_gliding[leg] > 0)
        return line[kept], start[kept], stop[kept]

    def _kinks(self, formula: Composite, legs: Legs, numbers: Ints) -> Marks:
        """The kinks before the first switch of each leg, and those after it."""
        middle = np.nan_to_num(np.fmin.reduce(legs.switch, axis=1), nan=1.0)
        leg = np.tile(np.arange(len(middle)), 2)
        sides = np.repeat([-1.0, 2.0], len(middle))
        start = np.append(0 * middle, middle)
        stop = np.append(middle, 0 * middle + 1)
        at, share = formula.kinks(self._table, *(legs.at(leg, t, sides) for t in (start, stop)))
        return Marks(numbers[leg[at]], start[at] + share * (stop - start)[at])


def switches(legs: Legs) -> tuple[Ints, Ints, Ints, Ints]:
    """The leg, tick, slack and feature of every switch of a discrete feature."""
    leg, feature = np.nonzero(~np.isnan(legs.switch))
    tick = (legs.switch[leg, feature] * TICKS).astype(np.int64)
    return leg, tick, np.full(len(leg), LEAST_SLACK), feature
