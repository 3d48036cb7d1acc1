"""The instants at which a formula jumps along some legs, and its states between them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.models.formula import Formula, Site, TreePart
from tdaxai.models.preprocessing import Front
from tdaxai.models.probabilities import SvmRule
from tdaxai.paths.geometry.segments import Legs
from tdaxai.paths.gig.borders import BorderScan
from tdaxai.paths.gig.corners import merge_crossings
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.paths.gig.tree_paths import LEAST_SLACK, Crossings, TreePaths
from tdaxai.sampling.game import batches
from tdaxai.tabular.table import Table

NO_FEATURE = -1


class Events(NamedTuple):
    """Times on legs, in ticks, at which a feature crosses a split or switches."""

    leg: Ints
    tick: Ints
    slack: Ints
    feature: Ints


def switches(legs: Legs) -> Events:
    """Every switch of a discrete feature."""
    leg, feature = np.nonzero(~np.isnan(legs.switch))
    tick = (legs.switch[leg, feature] * TICKS).astype(np.int64)
    return Events(leg, tick, np.full(len(leg), LEAST_SLACK), feature)


class Timeline:
    """Legs, cut at their instants into *stretches* on which no state changes.

    Stretches are numbered through all legs, and each leg has one more than it has instants.

    Attributes
    ----------
    instants : Instants
    stretch_before : ndarray
        The stretch that ends at each instant. The next one starts there.
    leg, inside : ndarray
        Each stretch's leg, and a time on it that is clear of its instants. Times before 0 and
        after 1 stand for a leg's own ends.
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
        self, formula: Formula, trees: Mapping[TreePart, TreePaths], table: Table, legs: Legs
    ) -> None:
        self.table = table
        self.legs = legs
        self.fronts: dict[Front, Callable[[Floats], Floats]] = {
            front: front.between(table, legs.points) for front in formula.fronts()
        }
        self._batch_size = formula.batch_size(table)
        parts = list(dict.fromkeys(formula.jumping_parts()))
        crossings = {part: trees[part].crossings(table, legs) for part in formula.tree_parts()}
        scans = {part: self._scan(part) for part in parts if isinstance(part, SvmRule)}

        events: dict[Any, Events] = {part: Events(*found[:4]) for part, found in crossings.items()}
        for part, scan in scans.items():
            events[part] = Events(
                scan.leg, scan.tick, scan.slack, np.full(len(scan.leg), NO_FEATURE)
            )
        if not formula.is_flat:
            events["switches"] = switches(legs)
        instants_of = self._merge(events)
        self.border_instants = {part: np.unique(instants_of[part]) for part in scans}

        self.states: dict[Any, Floats] = {}
        self.n_model_rows = 0
        for part in parts:
            if isinstance(part, TreePart):
                self.states[part] = self._running_sums(part, crossings[part], instants_of[part])
            elif isinstance(part, SvmRule):
                states = scans[part].states(self.leg, self.inside)
                following = np.roll(states, -1, axis=0)
                self.states[part] = states
                self.states[part.border] = part.rule.border_between(states, following)
            else:
                self.states[part] = part.state(table, legs.at(self.leg, self.inside))
                self.n_model_rows += len(self.leg)

    def _merge(self, events: dict[Any, Events]) -> dict[Any, Ints]:
        """Cut the legs where the events fall, and return the instant of each, by their source."""
        merged = Events(*map(np.concatenate, zip(*events.values(), strict=True)))
        self.instants, labels = merge_crossings(merged.leg, merged.tick, merged.slack)
        has_feature = merged.feature != NO_FEATURE
        self.event_instants = labels if has_feature.all() else labels[has_feature]
        self.event_features = merged.feature if has_feature.all() else merged.feature[has_feature]

        n_legs = len(self.legs.first)
        self.stretch_before = np.arange(len(self.instants.leg)) + self.instants.leg
        self.leg = np.repeat(
            np.arange(n_legs), np.bincount(self.instants.leg, minlength=n_legs) + 1
        )
        opens = np.full(len(self.leg), -np.inf)
        closes = np.full(len(self.leg), np.inf)
        opens[self.stretch_before + 1] = self.instants.late
        closes[self.stretch_before] = self.instants.early
        middles = (np.maximum(opens, -1) + closes) / 2
        self.inside = np.where(opens < -1, -1.0, middles).clip(-1, 2)

        bounds = np.cumsum([len(each.leg) for each in events.values()])[:-1]
        return dict(zip(events, np.split(labels, bounds), strict=True))

    def _scan(self, part: SvmRule) -> BorderScan:
        switching = switches(self.legs)
        state = partial(self._rule_states, part)
        return BorderScan(state, len(self.legs.first), switching.leg, switching.tick)

    def _rule_states(self, part: SvmRule, legs: Ints, times: Floats) -> Floats:
        states = []
        for some in batches(len(legs), self._batch_size):
            rows = self.legs.at(legs[some], times[some])
            states.append(part.state_at(Site(self.table, rows, {}, self.fronts)))
        return np.concatenate(states)

    def _running_sums(self, trees: TreePart, crossings: Crossings, instants: Ints) -> Floats:
        """The sums of the trees on every stretch, from those at each leg's start."""
        rank = np.arange(len(self.leg)) - np.searchsorted(self.leg, self.leg)
        starts = trees.state(self.table, self.legs.points)[self.legs.first]
        n_legs, n_columns = starts.shape
        changes = np.zeros((n_columns, n_legs, rank.max() + 1))
        cells = crossings.leg * changes.shape[2] + rank[self.stretch_before + 1][instants]
        for column, plane in enumerate(changes):
            sizes = crossings.part * trees.ensemble.value[crossings.leaf, column]
            plane.flat = np.bincount(cells, sizes, plane.size)
        return (changes.cumsum(axis=2) + starts.T[..., None])[:, self.leg, rank].T
