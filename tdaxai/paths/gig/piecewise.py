"""GIG for any formula: share out each jump along a segment, and integrate between the jumps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.models.formula import Composite, Formula, FunctionOfTrees, Site
from tdaxai.paths.gig.corners import Effort, Instants, Worth, share_corners
from tdaxai.paths.gig.quadrature import Panels, integrate
from tdaxai.paths.gig.timeline import NO_FEATURE, Timeline
from tdaxai.sampling.game import batches

# Uneven, so that a function that is symmetric about the middle cannot hide between the nodes.
FIRST_MARKS = np.array([0.23, 0.48, 0.74])
MANY_PIECES = 12


class Jumps(NamedTuple):
    """Credit that a feature gets in one instant, with its variance if it was sampled."""

    when: Instants
    feature: Ints
    size: Floats
    variance: Floats


class Flows(NamedTuple):
    """Credit that builds up over pieces of segments, which have their middles at `time`."""

    segment: Ints
    time: Floats
    credit: Floats


class Marks(NamedTuple):
    """Times on segments at which pieces must end."""

    segment: Ints
    time: Floats


class _Shares(NamedTuple):
    """As `Jumps`, with each instant given by its number."""

    instant: Ints
    feature: Ints
    size: Floats
    variance: Floats


class Walk:
    """A formula along the stretches of a timeline."""

    def __init__(self, formula: Formula, timeline: Timeline, effort: Effort) -> None:
        self._formula = formula
        self._timeline = timeline
        self._segments = timeline.segments
        self._effort = effort
        self.has_gradient = formula.has_gradient
        self.batch_size = formula.batch_size(timeline.table)
        self.n_features = timeline.segments.switch.shape[1]
        effort.spent.append(timeline.n_model_rows)

    def jumps(self) -> Jumps:
        """Each instant's jump, which goes to its one feature or is shared out at a corner."""
        timeline = self._timeline
        before = self.value(timeline.stretch_before, timeline.instants.time)
        after = self.value(timeline.stretch_before + 1, timeline.instants.time)
        at_borders = list(self._share_borders(before))
        feature = np.full(len(before), NO_FEATURE)
        feature[timeline.event_instants] = timeline.event_features
        is_another = feature[timeline.event_instants] != timeline.event_features
        is_corner = np.zeros(len(before), dtype=bool)
        is_corner[timeline.event_instants[is_another]] = True
        alone = np.flatnonzero(~is_corner & (feature != NO_FEATURE))
        single = _Shares(alone, feature[alone], (after - before)[alone], np.zeros(len(alone)))
        parts = single, self._share_corners(is_corner, before, after), *at_borders
        instant, *shares = map(np.concatenate, zip(*parts, strict=True))
        return Jumps(timeline.instants.take(instant), *shares)

    def flows(self, marks: Marks | None) -> Flows:
        """The integrals between instants, in pieces that also end at the marks."""
        glides = self._segments.glides & (not self._formula.is_flat)
        n_gliding = glides.sum(axis=1)
        if not n_gliding.any():
            return Flows(np.zeros(0, np.int64), np.zeros(0), np.zeros((0, self.n_features)))
        stretch, start, stop = self._pieces(n_gliding, marks)
        segment = self._timeline.segment[stretch]
        before = self.value(stretch, start)
        after = self.value(stretch, stop)
        # A feature that moves alone gets the whole change, whatever happens on the way.
        credit = glides[segment] * (after - before)[:, None]
        is_shared = n_gliding[segment] > 1
        if is_shared.any():
            panels = Panels(stretch, segment, stretch, start, stop, before, after).take(is_shared)
            is_split = self.has_gradient and len(stretch) > MANY_PIECES * len(glides)
            credit[is_shared] = integrate(self, panels, self._effort.accuracy, is_split)
        return Flows(segment, (start + stop) / 2, credit)

    def value(self, stretches: Ints, times: Floats) -> Floats:
        """The formula at times on stretches."""
        values = np.empty(len(stretches))
        size = len(stretches) if self._formula.is_flat else self.batch_size
        for some in batches(len(stretches), size):
            values[some] = self._evaluate(self._formula, self._site(stretches[some], times[some]))
        return values

    def slopes(self, stretches: Ints, times: Floats, steps: Floats) -> Floats:
        """Each feature's part of the formula's derivative in time."""
        return self._slopes_of(self._formula, stretches, times, steps)

    def _slopes_of(self, formula: Formula, stretches: Ints, times: Floats, steps: Floats) -> Floats:
        segments = self._segments
        segment = self._timeline.segment[stretches]
        site = self._site(stretches, times)
        with np.errstate(invalid="ignore"):
            velocity = (
                segments.points[segments.last[segment]] - segments.points[segments.first[segment]]
            )
        velocity[np.isnan(velocity) | ~np.isnan(segments.switch[segment])] = 0.0
        shift = velocity * steps[:, None]
        if formula.has_gradient:
            return formula.change(site, shift) / steps[:, None]
        return self._central_differences(formula, site, shift) / steps[:, None]

    def _central_differences(self, formula: Formula, site: Site, shift: Floats) -> Floats:
        """What `Formula.change` gives, from two more rows for each feature that moves."""
        change = np.zeros(shift.shape)
        cells = np.argwhere(shift)
        for some in batches(len(cells), self.batch_size):
            at, feature = np.repeat(cells[some], 2, axis=0).T
            rows = site.rows[at]
            rows[np.arange(len(at)), feature] += shift[at, feature] * np.resize([1, -1], len(at))
            states = {part: state[at] for part, state in site.states.items()}
            values = self._evaluate(formula, site._replace(rows=rows, states=states))
            change[at[::2], feature[::2]] = (values[::2] - values[1::2]) / 2
        return change

    def _share_borders(self, before: Floats) -> Iterator[_Shares]:
        """Share an SVM's jumps as smoothing them would, and add each jump to `before`."""
        timeline = self._timeline
        crossed = []
        for rule, instants in timeline.border_instants.items():
            crossed.append(rule)
            for some in batches(len(instants), self.batch_size):
                at = instants[some]
                stretches = timeline.stretch_before[at]
                times = timeline.instants.take(at).time
                site = self._site(stretches, times)
                site.states.update({each: timeline.states[each][stretches + 1] for each in crossed})
                jump = self._evaluate(self._formula, site) - before[at]
                before[at] += jump
                rates = self._slopes_of(rule.border, stretches, times, np.full(len(at), 1e-5))
                # A path that runs along a border crosses it by rounding, at no rate.
                is_along = np.abs(rates.sum(axis=1)) <= 1e-7 * np.abs(rates).sum(axis=1)
                rates[is_along] = self._segments.glides[timeline.segment[stretches[is_along]]]
                row, feature = np.nonzero(rates)
                size = jump[row] * rates[row, feature] / rates.sum(axis=1)[row]
                yield _Shares(at[row], feature, size, np.zeros(len(size)))

    def _share_corners(self, is_corner: Bools, before: Floats, after: Floats) -> _Shares:
        timeline = self._timeline
        corners = np.flatnonzero(is_corner)
        at_corner = is_corner[timeline.event_instants]
        event_corners = np.searchsorted(corners, timeline.event_instants[at_corner])
        players = np.zeros((len(corners), self.n_features), dtype=bool)
        players[event_corners, timeline.event_features[at_corner]] = True
        worth = self._orthants(timeline.instants.take(corners), players)
        credit, variance = share_corners(
            worth, players, before[corners], after[corners], self._effort, self.batch_size
        )
        corner, player = np.nonzero(players)
        return _Shares(corners[corner], player, credit[players], variance[players])

    def _orthants(self, corners: Instants, players: Bools) -> Worth:
        """The formula in the orthant of a corner in which just a coalition has crossed."""
        segments = self._segments
        switching = ~np.isnan(segments.switch[corners.segment])
        centre = segments.at(corners.segment, corners.time, corners.early)
        early = np.where(players, segments.at(corners.segment, corners.early), centre)
        late = segments.at(corners.segment, corners.late)

        def worth(at: Ints, members: Bools) -> Floats:
            site = self._formula.site(self._timeline.table, np.where(members, late[at], early[at]))
            n_calls = sum(isinstance(part, FunctionOfTrees) for part in site.states)
            self._effort.spent.append(n_calls * len(at))
            if not self._formula.is_flat:
                rows = np.where(switching[at], site.rows, centre[at])
                site = site._replace(rows=rows, fronts=self._timeline.fronts)
            return self._evaluate(self._formula, site)

        return worth

    def _evaluate(self, formula: Formula, site: Site) -> Floats:
        if formula.calls_model:
            self._effort.spent.append(len(site.rows))
        return formula.value(site)

    def _site(self, stretches: Ints, times: Floats) -> Site:
        timeline = self._timeline
        rows: Floats
        if self._formula.is_flat:
            rows = np.empty((len(stretches), 0))
        else:
            rows = self._segments.at(timeline.segment[stretches], times, timeline.inside[stretches])
        states = {part: state[stretches] for part, state in timeline.states.items()}
        return Site(timeline.table, rows, states, timeline.fronts)

    def _pieces(self, n_gliding: Ints, marks: Marks | None) -> tuple[Ints, Floats, Floats]:
        """The stretch, start and stop of each piece on which something moves."""
        instants = self._timeline.instants
        every = np.arange(len(n_gliding))
        shared = np.flatnonzero(n_gliding > 1)
        # The first two kinds of cut each start a stretch.
        cuts = [Marks(every, np.zeros(len(every))), Marks(instants.segment, instants.time)]
        cuts.append(Marks(np.repeat(shared, len(FIRST_MARKS)), np.tile(FIRST_MARKS, len(shared))))
        if marks is not None:
            cuts.append(marks)
        if isinstance(self._formula, Composite) and len(shared):
            cuts.append(self._kinks(self._formula, shared))
        segment, start = map(np.concatenate, zip(*cuts, strict=True))
        order = np.lexsort((start, segment))
        segment = segment[order]
        start = start[order]
        stretch = np.cumsum(order < len(every) + len(instants.segment)) - 1
        stop = np.where(np.diff(segment, append=-1) == 0, np.roll(start, -1), 1.0)
        kept = (stop > start) & (n_gliding[segment] > 0)
        return stretch[kept], start[kept], stop[kept]

    def _kinks(self, formula: Composite, chosen: Ints) -> Marks:
        """The kinks on some segments: those before a segment's first switch, and those after it."""
        segments = self._segments.take(chosen)
        middle = np.nan_to_num(np.fmin.reduce(segments.switch, axis=1), nan=1.0)
        segment = np.tile(np.arange(len(middle)), 2)
        sides = np.repeat([-1.0, 2.0], len(middle))
        start = np.append(np.zeros(len(middle)), middle)
        stop = np.append(middle, np.ones(len(middle)))
        starts = segments.at(segment, start, sides)
        stops = segments.at(segment, stop, sides)
        at, share = formula.kinks(self._timeline.table, starts, stops)
        return Marks(chosen[segment[at]], start[at] + share * (stop - start)[at])
