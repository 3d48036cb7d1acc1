"""Paths as straight legs, on which discrete features switch whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.tables import differs


class Legs(NamedTuple):
    """The legs of several paths, each running from time 0 to time 1.

    Attributes
    ----------
    points : ndarray
        Rows of the table, which legs may share.
    first, last, path : ndarray
        Each leg's two points, and the path that it belongs to.
    switch : ndarray
        For each leg and feature, the time at which the feature switches, or NaN if it does not.
    """

    points: Floats
    first: Ints
    last: Ints
    path: Ints
    switch: Floats

    def take(self, legs: Any) -> "Legs":
        """Some of the legs, with only the points that they need."""
        kept, ends = np.unique([self.first[legs], self.last[legs]], return_inverse=True)
        first, last = ends.reshape(2, -1)
        return Legs(self.points[kept], first, last, self.path[legs], self.switch[legs])

    def at(self, legs: Ints, times: Floats, switch_times: Floats | None = None) -> Floats:
        """Points on legs, with discrete features as they are at `switch_times` if given."""
        start, end = self.points[self.first[legs]], self.points[self.last[legs]]
        switch, share = self.switch[legs], np.clip(times, 0, 1)[:, None]
        switched = (times if switch_times is None else switch_times)[:, None] > switch
        share = np.where(np.isnan(switch), share, switched)
        with np.errstate(invalid="ignore"):
            between = start + share * (end - start)
        return np.where(share == 1, end, np.where((share == 0) | (start == end), start, between))


def straight_legs(points: Floats, first: Ints, last: Ints, discrete: Bools) -> Legs:
    """A path of one leg for each pair of points; `discrete` has a row per pair."""
    return Legs(points, first, last, np.arange(len(first)), np.where(discrete, 0.5, np.nan))


def stand_ins(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """The ends of paths as finite numbers: a feature missing at either end goes from 0 to 1."""
    finite = np.isfinite(start) & np.isfinite(end)
    return np.where(finite, start, 0.0), np.where(finite, end, differs(start, end))


def polyline_legs(
    polylines: Sequence[Floats], start: Floats, end: Floats, discrete: Bools
) -> Legs:
    """The legs of polylines between stand-ins. A discrete feature switches once half way there."""
    sizes = np.array([len(each) for each in polylines])
    vertices, path = np.concatenate(polylines), np.repeat(np.arange(len(sizes)), sizes)
    heads = np.cumsum(sizes) - sizes
    origin, goal = stand_ins(start, end)
    with np.errstate(invalid="ignore", divide="ignore"):
        progress = (vertices - origin[path]) / (goal - origin)[path]
    n_past = np.cumsum(progress >= 0.5, axis=0)
    switched = discrete[path] & (n_past > n_past[heads][path])
    held = (discrete | ~np.isfinite(start))[path]
    points = np.where(switched, end[path], np.where(held, start[path], vertices))
    first = np.flatnonzero(path[1:] == path[:-1])
    with np.errstate(invalid="ignore", divide="ignore"):
        halfway = (0.5 - progress[first]) / (progress[first + 1] - progress[first])
    switch = np.where(switched[first + 1] & ~switched[first], halfway, np.nan)
    return Legs(points, first, first + 1, path[first], switch)


def sum_by(groups: Ints, values: Floats, n_groups: int) -> Floats:
    """The sum of each group's rows."""
    members = (np.ones(len(groups)), groups, np.arange(len(groups) + 1))
    return sparse.csc_array(members, shape=(n_groups, len(groups))) @ values
