"""A tree ensemble behind its transformers, in terms of the table's own features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.models.model import Model
from tdaxai.models.trees.ensemble import SINGLE, Ensemble
from tdaxai.paths.front import Front, single_columns
from tdaxai.paths.geometry.segments import Legs
from tdaxai.paths.gig import tree_crossings as crossings
from tdaxai.paths.gig.tree_crossings import (
    COLUMN_BITS,
    MAX_COLUMNS,
    TICKS,
    Forest,
    Ledger,
    cross_trees,
)
from tdaxai.paths.lineage import Shape
from tdaxai.tabular.table import Table

LEAST_SLACK = 2**6
MOST_SLACK = TICKS >> 12
LEGS_AT_ONCE = 512


class Cuts(NamedTuple):
    """Crossings of legs, in ticks: each changes a sum of trees by `part` of a leaf's value."""

    leg: Ints
    tick: Ints
    slack: Ints
    feature: Ints
    leaf: Ints
    part: Floats


class Woods:
    """The trees of `model`, whose `front` must give each column from one feature."""

    def __init__(self, model: Model, ensemble: Ensemble, front: Front) -> None:
        self.model = model
        self.ensemble = ensemble
        self.front = front
        is_split = ensemble.feature >= 0
        is_used = np.bincount(ensemble.feature[is_split], minlength=1) > 0
        self._used = np.flatnonzero(is_used)
        self._shape = front.lineage.shape[self._used]
        self._by_category = np.isin(self._used, ensemble.categorical)
        columns = np.where(is_split, (np.cumsum(is_used) - 1)[ensemble.feature], -1)
        owner = front.lineage.owner[self._used]
        depth = _depth(ensemble)
        counts = np.arange(min(depth, 2 * len(self._used)) + 1.0)
        shares = special.beta(np.maximum(counts, 1)[:, None], counts + 1) * (counts > 0)[:, None]
        self.forest = Forest(ensemble.splits._replace(feature=columns), owner, depth, shares)
        self.scale = float(np.abs(ensemble.value).max() + np.abs(ensemble.offset).max())
        # A split on missing values or categories may lie at infinity or NaN, which is no time.
        self._position = np.nan_to_num(ensemble.threshold)
        self._pulled_back: tuple[Floats, Floats, Floats] | None = None

    @property
    def categorical(self) -> Ints:
        """The features that are split by category."""
        return self.forest.owner[self._by_category]

    def some(self, roots: Ints) -> Forest:
        """Just the trees with these roots."""
        return self.forest._replace(splits=self.forest.splits._replace(roots=roots))

    def hold(self, table: Table, rows: Floats) -> Floats:
        """The sums of the trees, before any link."""
        return self._encode(table, rows, self.ensemble.sums)

    def columns(self, table: Table, rows: Floats) -> Floats:
        """The numbers that the splits of `forest` compare."""
        return self._encode(table, rows, lambda numbers: numbers.take(self._used, axis=1))

    def may_blank(self, table: Table) -> bool:
        """Whether the trees may read a number as missing, as XGBoost does a sparse zero."""
        is_sparse = self.ensemble.absent_is_missing and not self.front.is_idle(table)
        return is_sparse or bool(self.ensemble.blanks)

    def splits_between(self, table: Table, first: Floats, second: Floats) -> tuple[Ints, Ints]:
        """The features that have a split between two rows, and those that have one elsewhere."""
        splits = self.forest.splits
        ends = self.columns(table, np.array([first, second]))
        nodes = np.flatnonzero((splits.feature >= 0) & np.isfinite(splits.threshold))
        sides = ends[:, splits.feature[nodes]] <= splits.threshold[nodes]
        features = self.forest.owner[splits.feature[nodes]]
        return features[sides[0] != sides[1]], features[sides[0] == sides[1]]

    def credit(self, table: Table, legs: Legs, roots: Ints, value: Floats) -> Floats:
        """Each leg's GIG under some of the trees, whose leaves are worth `value`."""
        forest = self.some(roots)
        (position, drawn) = self._draw(table, legs)
        credit = np.zeros(legs.switch.shape)
        for start in range(0, len(credit), LEGS_AT_ONCE):
            lines, slack = _lines(start, min(start + LEGS_AT_ONCE, len(credit)), *drawn)
            ledger = _ledger(slack.shape, 0)
            cross_trees(forest, position, value, lines, slack, ledger)
            _add_to_owners(ledger.credit, forest.owner, credit[start : start + LEGS_AT_ONCE])
        return credit

    def cuts(self, table: Table, legs: Legs) -> Cuts:
        """Every entry into a leaf and exit from one."""
        position, drawn = self._draw(table, legs)
        lines, slack = _lines(0, len(legs.first), *drawn)
        room = len(slack) * len(self.forest.splits.roots) * (self.forest.depth + 4)
        while True:
            ledger = _ledger((0, 0), room)
            cross_trees(self.forest, position, position, lines, slack, ledger)
            if (count := ledger.total[0]) <= room:
                break
            room = count
        leg, leaf, key = ledger.records[:count].T
        tick = key >> COLUMN_BITS
        column = key & MAX_COLUMNS
        part = ledger.parts[:count]
        return Cuts(leg, tick, slack[leg, column], self.forest.owner[column], leaf, part)

    def _encode(self, table: Table, rows: Floats, then: Callable[[Floats], Floats]) -> Floats:
        def finish(columns: Any) -> Floats:
            return then(self.ensemble.encode(columns))

        if self.ensemble.to_codes is None or not self.front.is_idle(table):
            return self.front(table, rows, finish)
        return table.apply(finish, rows)

    def _draw(self, table: Table, legs: Legs) -> tuple[Floats, tuple]:
        """Each split's position, and what `_lines` needs to find when a leg gets there."""
        owner = self.forest.owner
        position = self._position
        ruler = ends = self.columns(table, legs.points)
        is_bent: Bools = self._shape != Shape.AFFINE
        if is_bent.any():
            is_bent &= legs.glides[:, owner].any(axis=0)
            if len(curved := owner[is_bent & (self._shape > Shape.MONOTONE)]):
                raise ValueError(
                    f"The trees see feature {table.names[curved[0]] if table.names else curved[0]} "
                    "through a step that is not monotone, so its crossings cannot be found. "
                    "Name it in discrete=, or use path='interventional'."
                )
        if is_bent.any():
            ruler = np.where(is_bent, legs.points[:, owner], ends)
            nodes = np.append(is_bent, False)[self.forest.splits.feature]
            position = np.where(
                nodes, self._positions(table, legs.points, owner[is_bent]), position
            )
        epsilon = SINGLE if single_columns(table) else self.ensemble.epsilon
        about = legs.first, legs.last, legs.switch, owner, self._by_category, epsilon
        return position, (ends, np.ascontiguousarray(ruler), *about)

    def _positions(self, table: Table, points: Floats, features: Ints) -> Floats:
        """The features' thresholds in their own units, as far as they lie among the points."""
        finite = np.where(np.isfinite(points), points, np.nan)
        low, high = np.full((2, points.shape[1]), np.nan)
        low[features], high[features] = (f.reduce(finite)[features] for f in (np.fmin, np.fmax))
        known = self._pulled_back
        if known is not None:
            if ((known[0] <= low) & (high <= known[1]))[features].all():
                return known[2]
            low = np.fmin(low, known[0])
            high = np.fmax(high, known[1])
        position = self._pull_back(table, points[0], low, high)
        self._pulled_back = low, high, position
        return position

    def _pull_back(self, table: Table, template: Floats, low: Floats, high: Floats) -> Floats:
        """Bisect through the transformers; a probing row tries one threshold of every feature."""
        splits = self.forest.splits
        owner = self.forest.owner
        is_wanted = (self._shape == Shape.MONOTONE) & (low < high)[owner]
        nodes = np.flatnonzero(np.append(is_wanted, False)[splits.feature])
        keys = owner[splits.feature[nodes]], splits.feature[nodes], splits.threshold[nodes]
        distinct, inverse = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
        (feature, column) = distinct[:, :2].T.astype(np.int64)
        threshold = distinct[:, 2]
        rank = np.arange(len(feature)) - np.searchsorted(feature, feature)
        probes = np.tile(template, (rank.max(initial=0) + 1, 1))

        def side(numbers: Ints) -> Bools:
            probes[rank, feature] = _flip(numbers).view(np.float64)
            return self.columns(table, probes)[rank, column] <= threshold

        below, above = (_flip(end[feature].view(np.int64)) for end in (low, high))
        first_side = side(below)
        while (above > below + 1).any():
            middle = (below >> 1) + (above >> 1) + (below & above & 1)
            is_short = side(middle) == first_side
            below = np.where(is_short, middle, below)
            above = np.where(is_short, above, middle)
        position = self._position.copy()
        position[nodes] = _flip(below).view(np.float64)[inverse.ravel()]
        return position


def _flip(bits: Ints) -> Ints:
    """Between the bits of doubles and integers in the same order as those doubles."""
    return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)


def _depth(ensemble: Ensemble) -> int:
    nodes = ensemble.roots
    depth = 0
    while len(nodes := nodes[ensemble.feature[nodes] >= 0]):
        nodes = np.concatenate([ensemble.left[nodes], ensemble.right[nodes]])
        depth = depth + 1
    return depth


def _ledger(shape: tuple[int, ...], room: int) -> Ledger:
    records = np.empty((room, 3), np.int64)
    return Ledger(np.zeros(shape), records, np.empty(room), np.zeros(1, np.int64))


@kernel
def _lines(
    start: int,
    stop: int,
    ends: Floats,
    ruler: Floats,
    first: Ints,
    last: Ints,
    switch: Floats,
    owner: Ints,
    by_category: Bools,
    epsilon: float,
) -> tuple[Floats, Ints]:
    """The lines and slack of a run of legs, as `cross_trees` takes them."""
    lines = np.zeros((len(owner), stop - start, 4))
    slack = np.zeros((stop - start, len(owner) + 1), np.int64)
    for leg in range(stop - start):
        head = first[start + leg]
        tail = last[start + leg]
        for column in range(len(owner)):
            a = ends[head, column]
            b = ends[tail, column]
            time = switch[start + leg, owner[column]]
            lines[column, leg, crossings.START] = a
            lines[column, leg, crossings.END] = b
            ticks = 0.0
            if not np.isnan(time) or by_category[column] or not np.isfinite(a - b):
                lines[column, leg, crossings.SHIFT] = TICKS * (0.5 if np.isnan(time) else time)
            elif a != b:
                rate = TICKS / (ruler[tail, column] - ruler[head, column])
                lines[column, leg, crossings.RATE] = rate
                lines[column, leg, crossings.SHIFT] = -ruler[head, column] * rate
                ticks = TICKS * epsilon * max(abs(a), abs(b)) / abs(b - a)
            slack[leg, column] = int(min(LEAST_SLACK + 1.25 * ticks, MOST_SLACK))
            slack[leg, -1] = max(slack[leg, -1], slack[leg, column])
    return lines, slack


@kernel
def _add_to_owners(by_column: Floats, owner: Ints, by_feature: Floats) -> None:
    for leg in range(len(by_column)):
        for column in range(len(owner)):
            by_feature[leg, owner[column]] += by_column[leg, column]
