"""Paths as straight segments, on which discrete features switch whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.tabular.table import differs


class Segments(NamedTuple):
    """The segments of several paths, each running from time 0 to time 1.

    Attributes
    ----------
    points : ndarray
        Rows of the table, which segments may share.
    first, last, path : ndarray
        Each segment's two points, and the path that it belongs to.
    switch : ndarray
        For each segment and feature, the time at which the feature switches, or NaN if it does not.
    """

    points: Floats
    first: Ints
    last: Ints
    path: Ints
    switch: Floats

    @property
    def glides(self) -> Bools:
        """For each segment, the features that move bit by bit."""
        return np.isnan(self.switch) & differs(self.points[self.first], self.points[self.last])

    def take(self, segments: Any) -> "Segments":
        """Some of the segments, with only the points that they need."""
        kept, ends = np.unique([self.first[segments], self.last[segments]], return_inverse=True)
        first, last = ends.reshape(2, -1)
        return Segments(self.points[kept], first, last, self.path[segments], self.switch[segments])

    def at(self, segments: Ints, times: Floats, switch_times: Floats | None = None) -> Floats:
        """Points on segments, with discrete features as they are at `switch_times` if given."""
        start = self.points[self.first[segments]]
        end = self.points[self.last[segments]]
        switch = self.switch[segments]
        share = np.clip(times, 0, 1)[:, None]
        switched = (times if switch_times is None else switch_times)[:, None] > switch
        share = np.where(np.isnan(switch), share, switched)
        with np.errstate(invalid="ignore"):
            between = start + share * (end - start)
        return np.where(share == 1, end, np.where((share == 0) | (start == end), start, between))

    def polylines(self) -> list[Floats]:
        """Each path's vertices."""
        heads = np.flatnonzero(np.diff(self.path, prepend=-1))
        vertices = self.points[np.insert(self.last, heads, self.first[heads])]
        return np.split(vertices, (heads + np.arange(len(heads)))[1:])


def straight_segments(references: Floats, samples: Floats, switching: Bools) -> Segments:
    """A segment from every reference to each sample in turn; `switching` has a row per segment."""
    path = np.arange(len(switching))
    sample, reference = np.divmod(path, len(references))
    points = np.vstack([references, samples])
    switch = np.where(switching, 0.5, np.nan)
    return Segments(points, reference, sample + len(references), path, switch)


def stand_ins(start: Floats, end: Floats, coded: Bools) -> tuple[Floats, Floats]:
    """The ends of paths as numbers to draw between: what is not a number goes from 0 to 1."""
    is_number = np.isfinite(start) & np.isfinite(end) & ~coded
    return np.where(is_number, start, 0.0), np.where(is_number, end, differs(start, end))


def polyline_segments(
    polylines: Sequence[Floats], start: Floats, end: Floats, discrete: Bools, coded: Bools
) -> Segments:
    """The segments of polylines between stand-ins. A discrete feature is at its nearer end."""
    sizes = np.array([len(each) for each in polylines])
    vertices = np.concatenate(polylines)
    path = np.repeat(np.arange(len(sizes)), sizes)
    points = vertices.copy()
    switch = np.full((len(path) - len(sizes), len(end)), np.nan)
    first = np.flatnonzero(path[1:] == path[:-1])
    held = np.flatnonzero(discrete.any(axis=0))
    origin, goal = (ends[:, held][path] for ends in stand_ins(start, end, coded))
    with np.errstate(invalid="ignore", divide="ignore"):
        # Rounded, so that features which are half way at one vertex switch on the same segment.
        progress = np.round((vertices[:, held] - origin) / (goal - origin), 12)
        halfway = (0.5 - progress[first]) / (progress[first + 1] - progress[first])
    is_held = discrete[:, held][path]
    switched = is_held & (progress >= 0.5) & (goal != origin)
    unswitched = np.where(is_held, start[:, held][path], vertices[:, held])
    points[:, held] = np.where(switched, end[held], unswitched)
    switch[:, held] = np.where(switched[first + 1] != switched[first], halfway, np.nan)
    return Segments(points, first, first + 1, path[first], switch)


def sum_by(groups: Ints, values: Floats, n_groups: int) -> Floats:
    """The sum of each group's rows."""
    members = (np.ones(len(groups)), groups, np.arange(len(groups) + 1))
    return sparse.csc_array(members, shape=(n_groups, len(groups))) @ values
