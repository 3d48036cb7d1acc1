"""One path in detail, and how far many paths are from the data."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.paths.decompose import Term, TreeSum
from tdaxai.paths.geometry.likely import Neighbourhood
from tdaxai.paths.geometry.segments import Legs, stand_ins, sum_by
from tdaxai.paths.gig.corners import Effort, merge_crossings
from tdaxai.paths.gig.piecewise import Marks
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

    def __init__(self, legs: Legs, spread: Floats, coded: Bools) -> None:
        start, end = stand_ins(legs.points[legs.first], legs.points[legs.last], coded)
        lengths = np.linalg.norm((end - start) / spread, axis=1) + 1e-100
        self._widths = lengths / np.bincount(legs.path, lengths)[legs.path]
        self.starts = np.cumsum(self._widths) - self._widths

    def position(self, legs: Ints, times: Floats) -> Floats:
        """Path p runs from p to p + 1."""
        return self.starts[legs] + times * self._widths[legs]

    def locate(self, positions: Floats) -> Marks:
        legs = np.maximum(np.searchsorted(self.starts, positions, side="right") - 1, 0)
        return Marks(legs, np.clip((positions - self.starts[legs]) / self._widths[legs], 0, 1))


def trace_path(
    terms: Sequence[Term], table: Table, legs: Legs, ruler: Ruler, base: float, effort: Effort
) -> Trace:
    """Follow the legs of one path, whose output starts at `base`."""
    jumps = [term.steps(table, legs, effort, None)[0] for term in terms]
    parts = zip(*((*each.when, each.feature, each.size) for each in jumps), strict=True)
    leg, early, late, feature, size = (np.concatenate(part) for part in parts)
    low, high = (np.round(ruler.position(leg, t) * TICKS).astype(np.int64) for t in (early, late))
    instants, labels = merge_crossings(0 * leg, (low + high) // 2, (high - low) // 2 + 1)
    cells, members = np.unique(labels * len(table.columns) + feature, return_inverse=True)
    (instant, feature) = np.divmod(cells, len(table.columns))
    size = np.bincount(members, size)
    is_real = np.abs(size) > 1e-13 * max(np.abs(size).max(initial=0.0), abs(base))
    instant = instant[is_real]
    feature = feature[is_real]
    size = size[is_real]

    grid = np.concatenate([np.linspace(0, 1, N_POSITIONS), ruler.starts])
    is_clear = np.searchsorted(instants.early, grid) == np.searchsorted(instants.late, grid)
    edges = [instants.early[instant], instants.late[instant], [0.0, 1.0]]
    positions = np.unique(np.concatenate([grid[is_clear], *edges]).clip(0, 1))
    marks = ruler.locate(positions)

    def slots(places: Floats) -> Ints:
        return np.searchsorted(positions, places).clip(1, len(positions) - 1)

    credits = np.zeros((len(positions), len(table.columns)))
    np.add.at(credits, (slots(instants.time[instant]), feature), size)
    for term in (term for term in terms if not isinstance(term, TreeSum)):
        flows = term.steps(table, legs, effort, marks)[1]
        credits += sum_by(slots(ruler.position(flows.leg, flows.time)), flows.credit, len(credits))
    credits = credits.cumsum(axis=0)
    points = legs.at(*marks)
    points[[0, -1]] = legs.points[[legs.first[0], legs.last[-1]]]
    names: Any = table.names or [f"x{at}" for at in range(len(table.columns))]
    crossings = {"position": instants.time[instant], "feature": [names[at] for at in feature]}
    outputs = base + credits.sum(axis=1)
    return Trace(positions, points, outputs, credits, pd.DataFrame(crossings | {"jump": size}))


def mean_distance(
    paths: Iterable[tuple[slice, Legs]], weights: Floats, neighbourhood: Neighbourhood, coded: Bools
) -> float:
    """The distance to the nearest row of the data, averaged along each path and over the paths."""
    n_each = int(np.clip(N_PROBES // len(weights), 1, 256))
    total = 0.0
    # Each path is probed at other places, which matters when it gets only a few probes.
    shifts = (0.5 + 0.618034 * np.arange(len(weights))[:, None]) % 1
    for some, legs in paths:
        places = (
            np.arange(len(weights[some]))[:, None] + (np.arange(n_each) + shifts[some]) / n_each
        )
        marks = Ruler(legs, neighbourhood.spread, coded).locate(places.ravel())
        distances = neighbourhood.distances(legs.at(*marks)).reshape(places.shape)
        total += float(weights[some] @ distances.mean(axis=1))
    return total
