"""The instants at which a formula jumps along some segments, and its states between them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.formula import BorderPart, Formula, JumpingPart, Site, TreePart
from tdaxai.models.preprocessing import Front
from tdaxai.models.probabilities import SvmRule
from tdaxai.paths.geometry.segments import Segments
from tdaxai.paths.gig.borders import BorderScan
from tdaxai.paths.gig.corners import merge_crossings
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.paths.gig.tree_paths import LEAST_SLACK, Crossings, TreePaths
from tdaxai.sampling.game import batches
from tdaxai.tabular.table import Table

NO_FEATURE = -1
N_CHECKED_STRETCHES = 256
NARROWEST_CHECKED = 0.005  # of a segment; rounding may blur a border by a tenth of this


class Events(NamedTuple):
    """Times on segments, in ticks, at which a feature crosses a split or switches."""

    segment: Ints
    tick: Ints
    slack: Ints
    feature: Ints


def switches(segments: Segments) -> Events:
    """Every switch of a discrete feature."""
    segment, feature = np.nonzero(~np.isnan(segments.switch))
    tick = (segments.switch[segment, feature] * TICKS).astype(np.int64)
    return Events(segment, tick, np.full(len(segment), LEAST_SLACK), feature)


class Timeline:
    """Segments, cut at their instants into *stretches* on which no state changes.

    Stretches are numbered through all segments, and each segment has one more than it has instants.

    Attributes
    ----------
    instants : Instants
    stretch_before : ndarray
        The stretch that ends at each instant. The next one starts there.
    segment, inside : ndarray
        Each stretch's segment, and a time on it that is clear of its instants. Times before 0 and
        after 1 stand for a segment's own ends.
    event_instants, event_features : ndarray
        The instant and the feature of every crossing of a split, and of every switch.
    border_instants : dict
        For each rule of an SVM, the instants at which its state changes.
    states : dict
        For each jumping part, its state on each stretch.
    n_model_rows : int
        The rows that the model itself was asked about.
    """

    def __init__(
        self,
        formula: Formula,
        trees: Mapping[TreePart, TreePaths],
        table: Table,
        segments: Segments,
    ) -> None:
        self.table = table
        self.segments = segments
        self.fronts: dict[Front, Callable[[Floats], Floats]] = {
            front: front.between(table, segments.points) for front in formula.fronts()
        }
        self._batch_size = formula.batch_size(table)
        parts = list(dict.fromkeys(formula.jumping_parts()))
        crossings = {part: trees[part].crossings(table, segments) for part in formula.tree_parts()}
        scans = {part: self._scan(part) for part in parts if isinstance(part, SvmRule)}

        events: dict[Any, Events] = {part: Events(*found[:4]) for part, found in crossings.items()}
        for rule, scan in scans.items():
            events[rule] = Events(
                scan.segment, scan.tick, scan.slack, np.full(len(scan.segment), NO_FEATURE)
            )
        has_borders = any(isinstance(part, BorderPart) for part in crossings)
        if has_borders or not formula.is_flat:
            events["switches"] = switches(segments)
        instants_of = self._merge(events)
        self.border_instants = {part: np.unique(instants_of[part]) for part in scans}

        self.states: dict[Any, Floats] = {}
        self.n_model_rows = 0
        for part in parts:
            if isinstance(part, TreePart):
                self.states[part] = self._running_sums(part, crossings[part], instants_of[part])
            elif isinstance(part, SvmRule):
                states = scans[part].states(self.segment, self.inside)
                following = np.roll(states, -1, axis=0)
                self.states[part] = states
                self.states[part.border] = part.rule.border_between(states, following)
            else:
                self.states[part] = part.state(table, segments.at(self.segment, self.inside))
                self.n_model_rows += len(self.segment)
                if has_borders:
                    self._check_flat(part)

    def _check_flat(self, part: JumpingPart) -> None:
        """Borders have no values to compare, so see that the model is constant between them."""
        starts = self._opens.clip(0, 1)
        widths = self._closes.clip(0, 1) - starts
        widest = np.argsort(-widths)[:N_CHECKED_STRETCHES]
        widest = widest[widths[widest] > NARROWEST_CHECKED]
        stretches = np.tile(widest, 2)
        times = starts[stretches] + widths[stretches] * np.repeat([0.1, 0.9], len(widest))
        if not len(times):
            return
        found = part.state(self.table, self.segments.at(self.segment[stretches], times))
        self.n_model_rows += len(times)
        if not np.allclose(found, self.states[part][stretches], rtol=1e-6, atol=1e-12):
            raise ValueError(
                "The model's output jumps along a path, and not at one of the borders that it "
                "reports. Use path='interventional', which needs no borders."
            )

    def _merge(self, events: dict[Any, Events]) -> dict[Any, Ints]:
        """Cut the segments where the events fall, and return each one's instant, by source."""
        merged = Events(*map(np.concatenate, zip(*events.values(), strict=True)))
        self.instants, labels = merge_crossings(merged.segment, merged.tick, merged.slack)
        has_feature = merged.feature != NO_FEATURE
        self.event_instants = labels if has_feature.all() else labels[has_feature]
        self.event_features = merged.feature if has_feature.all() else merged.feature[has_feature]

        n_segments = len(self.segments.first)
        self.stretch_before = np.arange(len(self.instants.segment)) + self.instants.segment
        self.segment = np.repeat(
            np.arange(n_segments), np.bincount(self.instants.segment, minlength=n_segments) + 1
        )
        opens = np.full(len(self.segment), -np.inf)
        closes = np.full(len(self.segment), np.inf)
        opens[self.stretch_before + 1] = self.instants.late
        closes[self.stretch_before] = self.instants.early
        self._opens = opens
        self._closes = closes
        middles = (np.maximum(opens, -1) + closes) / 2
        self.inside = np.where(opens < -1, -1.0, middles).clip(-1, 2)

        bounds = np.cumsum([len(each.segment) for each in events.values()])[:-1]
        return dict(zip(events, np.split(labels, bounds), strict=True))

    def _scan(self, part: SvmRule) -> BorderScan:
        switching = switches(self.segments)
        state = partial(self._rule_states, part)
        return BorderScan(state, len(self.segments.first), switching.segment, switching.tick)

    def _rule_states(self, part: SvmRule, segments: Ints, times: Floats) -> Floats:
        states = []
        for some in batches(len(segments), self._batch_size):
            rows = self.segments.at(segments[some], times[some])
            states.append(part.state_at(Site(self.table, rows, {}, self.fronts)))
        return np.concatenate(states)

    def _running_sums(self, trees: TreePart, crossings: Crossings, instants: Ints) -> Floats:
        """The sums of the trees on every stretch, from those at each segment's start."""
        rank = np.arange(len(self.segment)) - np.searchsorted(self.segment, self.segment)
        starts = trees.state(self.table, self.segments.points)[self.segments.first]
        n_segments, n_columns = starts.shape
        changes = np.zeros((n_columns, n_segments, rank.max() + 1))
        cells = crossings.segment * changes.shape[2] + rank[self.stretch_before + 1][instants]
        for column, plane in enumerate(changes):
            sizes = crossings.part * trees.ensemble.value[crossings.leaf, column]
            plane.flat = np.bincount(cells, sizes, plane.size)
        return (changes.cumsum(axis=2) + starts.T[..., None])[:, self.segment, rank].T
