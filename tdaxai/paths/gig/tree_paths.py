"""When the segments of paths reach the splits of a model's trees, also behind monotone steps."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.models.formula import TreePart
from tdaxai.models.structure import Shape
from tdaxai.models.trees.ensemble import SINGLE
from tdaxai.paths.geometry.segments import Segments
from tdaxai.paths.gig.tree_crossings import (
    COLUMN_BITS,
    END,
    MAX_COLUMNS,
    RATE,
    SHIFT,
    START,
    TICKS,
    Ledger,
    cross_trees,
)
from tdaxai.sampling.game import batches
from tdaxai.tabular.table import Table
from tdaxai.tabular.tree_features import TreeFeatures

# By how many ticks rounding may have moved a crossing.
LEAST_SLACK = 2**6
MOST_SLACK = TICKS >> 12
SEGMENTS_AT_ONCE = 512

# From the start and stop of a run of segments to their lines and slack.
DrawLines = Callable[[int, int], tuple[Floats, Ints]]


class Crossings(NamedTuple):
    """Crossings of segments, in ticks: each changes a sum of trees by `part` of a leaf's value."""

    segment: Ints
    tick: Ints
    slack: Ints
    feature: Ints
    leaf: Ints
    part: Floats


class TreePaths(TreeFeatures):
    """A model's trees, and where segments cross them."""

    def __init__(self, part: TreePart) -> None:
        super().__init__(part)
        # A split on missing values or categories may lie at infinity or NaN, which is no time.
        self._position = np.nan_to_num(part.ensemble.threshold)
        self._pulled_back: tuple[Floats, Floats, Floats] | None = None

    def credit(self, table: Table, segments: Segments, roots: Ints, value: Floats) -> Floats:
        """Each segment's GIG under some of the trees, whose leaves are worth `value`."""
        forest = self.with_roots(roots)
        position, draw_lines = self._lay_out(table, segments)
        credit = np.zeros(segments.switch.shape)
        for some in batches(len(credit), SEGMENTS_AT_ONCE):
            lines, slack = draw_lines(some.start, some.stop)
            ledger = _ledger(slack.shape, 0)
            cross_trees(forest, position, value, lines, slack, ledger)
            _add_to_owners(ledger.credit, forest.owner, credit[some])
        return credit

    def crossings(self, table: Table, segments: Segments) -> Crossings:
        """Every entry into a leaf and exit from one."""
        position, draw_lines = self._lay_out(table, segments)
        lines, slack = draw_lines(0, len(segments.first))
        room = len(slack) * len(self.forest.splits.roots) * (self.forest.depth + 4)
        while True:
            ledger = _ledger((0, 0), room)
            # The leaves' values are not read when crossings are recorded.
            cross_trees(self.forest, position, position, lines, slack, ledger)
            count = ledger.total[0]
            if count <= room:
                break
            room = count
        segment, leaf, key = ledger.records[:count].T
        column = key & MAX_COLUMNS
        tick = key >> COLUMN_BITS
        feature = self.forest.owner[column]
        return Crossings(segment, tick, slack[segment, column], feature, leaf, ledger.parts[:count])

    def _lay_out(self, table: Table, segments: Segments) -> tuple[Floats, DrawLines]:
        """Each split's position, in units in which its column moves at a constant rate."""
        owner = self.forest.owner
        position = self._position
        ends = self.columns(table, segments.points)
        straight = ends
        is_bent: Bools = self.shapes != Shape.AFFINE
        if is_bent.any():
            is_bent &= segments.glides[:, owner].any(axis=0)
        if is_bent.any():
            self._refuse_curves(table, is_bent)
            straight = np.ascontiguousarray(np.where(is_bent, segments.points[:, owner], ends))
            on_bent = np.append(is_bent, False)[self.forest.splits.feature]
            pulled_back = self._thresholds_in_features(table, segments.points, owner[is_bent])
            position = np.where(on_bent, pulled_back, position)
        epsilon = SINGLE if table.single_columns else self.ensemble.epsilon
        about = (
            ends,
            straight,
            segments.first,
            segments.last,
            segments.switch,
            owner,
            self.by_category,
            epsilon,
        )
        return position, partial(_lines, *about)

    def _refuse_curves(self, table: Table, is_bent: Bools) -> None:
        curved = self.forest.owner[is_bent & (self.shapes > Shape.MONOTONE)]
        if len(curved):
            raise ValueError(
                f"The trees see feature {table.names[curved[0]] if table.names else curved[0]} "
                "through a step that is not monotone, so its crossings cannot be found. "
                "Name it in discrete=, or use path='interventional'."
            )

    def _thresholds_in_features(self, table: Table, points: Floats, features: Ints) -> Floats:
        """The features' thresholds in their own units, as far as they lie among the points."""
        finite = np.where(np.isfinite(points), points, np.nan)
        low = np.full(points.shape[1], np.nan)
        high = np.full(points.shape[1], np.nan)
        low[features] = np.fmin.reduce(finite)[features]
        high[features] = np.fmax.reduce(finite)[features]
        if self._pulled_back is not None:
            known_low, known_high, position = self._pulled_back
            if ((known_low <= low) & (high <= known_high))[features].all():
                return position
            low = np.fmin(low, known_low)
            high = np.fmax(high, known_high)
        position = self._pull_back(table, points[0], low, high)
        self._pulled_back = low, high, position
        return position

    def _pull_back(self, table: Table, template: Floats, low: Floats, high: Floats) -> Floats:
        """Bisect through the transformers; a probing row tries one threshold of every feature."""
        splits = self.forest.splits
        owner = self.forest.owner
        is_wanted = (self.shapes == Shape.MONOTONE) & (low < high)[owner]
        nodes = np.flatnonzero(np.append(is_wanted, False)[splits.feature])
        keys = owner[splits.feature[nodes]], splits.feature[nodes], splits.threshold[nodes]
        distinct, inverse = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
        (feature, column) = distinct[:, :2].T.astype(np.int64)
        threshold = distinct[:, 2]
        rank = np.arange(len(feature)) - np.searchsorted(feature, feature)
        probes = np.tile(template, (rank.max(initial=0) + 1, 1))

        def side(numbers: Ints) -> Bools:
            probes[rank, feature] = _ordered_bits(numbers).view(np.float64)
            return self.columns(table, probes)[rank, column] <= threshold

        below, above = (_ordered_bits(end[feature].view(np.int64)) for end in (low, high))
        first_side = side(below)
        while (above > below + 1).any():
            middle = (below >> 1) + (above >> 1) + (below & above & 1)
            is_short = side(middle) == first_side
            below = np.where(is_short, middle, below)
            above = np.where(is_short, above, middle)
        position = self._position.copy()
        position[nodes] = _ordered_bits(below).view(np.float64)[inverse.ravel()]
        return position


def _ordered_bits(bits: Ints) -> Ints:
    """Between the bits of doubles and integers in the same order as those doubles."""
    return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)


def _ledger(shape: tuple[int, ...], room: int) -> Ledger:
    records = np.empty((room, 3), np.int64)
    return Ledger(np.zeros(shape), records, np.empty(room), np.zeros(1, np.int64))


@kernel
def _lines(
    ends: Floats,
    straight: Floats,
    first: Ints,
    last: Ints,
    switch: Floats,
    owner: Ints,
    by_category: Bools,
    epsilon: float,
    start: int,
    stop: int,
) -> tuple[Floats, Ints]:
    """The lines and slack of a run of segments, as `cross_trees` takes them.

    `ends` holds what the splits compare at each point, and `straight` the same columns in units
    in which they move at a constant rate.
    """
    lines = np.zeros((len(owner), stop - start, 4))
    slack = np.zeros((stop - start, len(owner) + 1), np.int64)
    for segment in range(stop - start):
        head = first[start + segment]
        tail = last[start + segment]
        for column in range(len(owner)):
            a = ends[head, column]
            b = ends[tail, column]
            time = switch[start + segment, owner[column]]
            lines[column, segment, START] = a
            lines[column, segment, END] = b
            ticks = 0.0
            if not np.isnan(time) or by_category[column] or not np.isfinite(a - b):
                lines[column, segment, SHIFT] = TICKS * (0.5 if np.isnan(time) else time)
            elif a != b:
                rate = TICKS / (straight[tail, column] - straight[head, column])
                lines[column, segment, RATE] = rate
                lines[column, segment, SHIFT] = -straight[head, column] * rate
                ticks = TICKS * epsilon * max(abs(a), abs(b)) / abs(b - a)
            slack[segment, column] = int(min(LEAST_SLACK + 1.25 * ticks, MOST_SLACK))
            slack[segment, -1] = max(slack[segment, -1], slack[segment, column])
    return lines, slack


@kernel
def _add_to_owners(by_column: Floats, owner: Ints, by_feature: Floats) -> None:
    """Add each column's credit to its feature's."""
    for segment in range(len(by_column)):
        for column in range(len(owner)):
            by_feature[segment, owner[column]] += by_column[segment, column]
