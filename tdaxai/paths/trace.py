"""One path in detail, and how far many paths are from the data."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.paths.decompose import Term, TreeSum
from tdaxai.paths.geometry.likely import Neighbourhood
from tdaxai.paths.geometry.segments import Segments, stand_ins, sum_by
from tdaxai.paths.gig.corners import Effort, Instants, merge_crossings
from tdaxai.paths.gig.piecewise import Jumps, Marks
from tdaxai.paths.gig.tree_crossings import TICKS
from tdaxai.tabular.table import Table

N_POSITIONS = 101
N_PROBES = 8192


class Trace(NamedTuple):
    """The output along one path, and each feature's credit as it builds up.

    Attributes
    ----------
    positions : ndarray
        Shares of the path's length, rising from 0 at the reference to 1 at the sample: an even
        grid, the path's vertices, and a position just before and just after each crossing.
    points, outputs : ndarray
        The numeric row at each position, and the explained output there.
    credits : ndarray
        Of shape (positions, features): the credit so far. The last row is the path's credits.
    crossings : DataFrame
        `position`, `feature` and `jump`. A corner has a row for each of its features.
    """

    positions: Floats
    points: Floats
    outputs: Floats
    credits: Floats
    crossings: pd.DataFrame


class Ruler:
    """Positions from 0 to 1 along each path, by length in standard deviations."""

    def __init__(self, segments: Segments, spread: Floats, coded: Bools) -> None:
        start, end = stand_ins(
            segments.points[segments.first], segments.points[segments.last], coded
        )
        lengths = np.linalg.norm((end - start) / spread, axis=1) + 1e-100
        self._widths = lengths / np.bincount(segments.path, lengths)[segments.path]
        self.starts = np.cumsum(self._widths) - self._widths

    def position(self, segments: Ints, times: Floats) -> Floats:
        """The positions of times on segments. Path p runs from p to p + 1."""
        return self.starts[segments] + times * self._widths[segments]

    def locate(self, positions: Floats) -> Marks:
        """The segment and the time at each position."""
        segments = np.maximum(np.searchsorted(self.starts, positions, side="right") - 1, 0)
        times = (positions - self.starts[segments]) / self._widths[segments]
        return Marks(segments, times.clip(0, 1))


class _PathJumps(NamedTuple):
    """A path's instants, as positions, and each feature's whole jump at each where it has one."""

    instants: Instants
    instant: Ints
    feature: Ints
    size: Floats


def trace_path(
    terms: Sequence[Term],
    table: Table,
    segments: Segments,
    ruler: Ruler,
    base: float,
    effort: Effort,
) -> Trace:
    """Follow the segments of one path, whose output starts at `base`."""
    n_features = len(table.columns)
    by_term = [term.steps(table, segments, effort, None)[0] for term in terms]
    jumps = _merge_jumps(by_term, ruler, n_features, base)
    positions = _positions(jumps, ruler)
    marks = ruler.locate(positions)

    def next_position(places: Floats) -> Ints:
        return np.searchsorted(positions, places).clip(1, len(positions) - 1)

    jump_positions = jumps.instants.time[jumps.instant]
    gains = np.zeros((len(positions), n_features))
    np.add.at(gains, (next_position(jump_positions), jumps.feature), jumps.size)
    for term in terms:
        if not isinstance(term, TreeSum):
            _, flows = term.steps(table, segments, effort, marks)
            slots = next_position(ruler.position(flows.segment, flows.time))
            gains += sum_by(slots, flows.credit, len(positions))
    credits = gains.cumsum(axis=0)

    points = segments.at(*marks)
    points[0] = segments.points[segments.first[0]]
    points[-1] = segments.points[segments.last[-1]]
    names = table.names or [f"x{at}" for at in range(n_features)]
    features = [names[at] for at in jumps.feature]
    crossings = pd.DataFrame({"position": jump_positions, "feature": features, "jump": jumps.size})
    return Trace(positions, points, base + credits.sum(axis=1), credits, crossings)


def _merge_jumps(by_term: list[Jumps], ruler: Ruler, n_features: int, base: float) -> _PathJumps:
    """Put all terms' jumps on one axis, and add up those of one feature at one instant."""
    parts = zip(*((*each.when, each.feature, each.size) for each in by_term), strict=True)
    segment, early, late, feature, size = map(np.concatenate, parts)
    low = np.round(ruler.position(segment, early) * TICKS).astype(np.int64)
    high = np.round(ruler.position(segment, late) * TICKS).astype(np.int64)
    one_axis = np.zeros_like(segment)
    instants, labels = merge_crossings(one_axis, (low + high) // 2, (high - low) // 2 + 1)
    cells, members = np.unique(labels * n_features + feature, return_inverse=True)
    instant, feature = np.divmod(cells, n_features)
    size = np.bincount(members, size).astype(np.float64)
    is_real = np.abs(size) > 1e-13 * max(np.abs(size).max(initial=0.0), abs(base))
    return _PathJumps(instants, instant[is_real], feature[is_real], size[is_real])


def _positions(jumps: _PathJumps, ruler: Ruler) -> Floats:
    """An even grid and the vertices, clear of all instants, and both sides of each jump."""
    instants = jumps.instants
    grid = np.concatenate([np.linspace(0, 1, N_POSITIONS), ruler.starts])
    is_clear = np.searchsorted(instants.early, grid) == np.searchsorted(instants.late, grid)
    sides = [instants.early[jumps.instant], instants.late[jumps.instant]]
    return np.unique(np.concatenate([grid[is_clear], *sides, [0.0, 1.0]]).clip(0, 1))


def mean_distance(
    paths: Iterable[tuple[slice, Segments]],
    weights: Floats,
    neighbourhood: Neighbourhood,
    coded: Bools,
) -> float:
    """The distance to the nearest row of the data, averaged along each path and over the paths."""
    n_each = int(np.clip(N_PROBES // len(weights), 1, 256))
    total = 0.0
    # Each path is probed at other places, which matters when it gets only a few probes.
    shifts = (0.5 + 0.618034 * np.arange(len(weights))[:, None]) % 1
    for some, segments in paths:
        places = (
            np.arange(len(weights[some]))[:, None] + (np.arange(n_each) + shifts[some]) / n_each
        )
        marks = Ruler(segments, neighbourhood.spread, coded).locate(places.ravel())
        distances = neighbourhood.distances(segments.at(*marks)).reshape(places.shape)
        total += float(weights[some] @ distances.mean(axis=1))
    return total
