"""Fitted featurizers whose structure is known: landscapes, and sums over points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock, check_table, gudhi_tent
from tdaxai.landscapeshap.inputs.known_steps import KNOWN_STEPS, Step, kind_of, why_called
from tdaxai.landscapeshap.inputs.persim import from_rows
from tdaxai.landscapeshap.inputs.samples import SampleDiagram
from tdaxai.landscapeshap.inputs.unions import (
    Branches,
    GroupColumns,
    PickGroup,
    branches_of,
)
from tdaxai.models.arrays import dense
from tdaxai.models.libraries.known_settings import is_known_kind, library_of, unknown_settings
from tdaxai.models.steps import Columns, Union
from tdaxai.topology.diagram import Diagram, as_array, read_diagram

# Some vectorizers take time or memory that is quadratic in the size of a batch.
BATCH_SIZE = 512


class Selection(NamedTuple):
    """The players that reach a vectorizer, and what it is given for them, row for row."""

    players: Ints
    given: Diagram | NDArray[Any]

    @property
    def points(self) -> NDArray[Any]:
        """Births and deaths, in the dtype in which the vectorizer computes."""
        return self.given.points if isinstance(self.given, Diagram) else self.given[:, :2]


@dataclass(frozen=True)
class Leaf:
    """A vectorizer, the row-by-row steps before it, and the first of its columns."""

    preparation: list[Step]
    vectorizer: Step
    column: int

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        one_bar = Diagram(np.array([[0.0, 1.0]]), np.array([0]))
        return self._vectorize([one_bar if self._is_ours else one_bar.points]).shape[1]

    @cached_property
    def is_landscape(self) -> bool:
        return KNOWN_STEPS[kind_of(self.vectorizer)].role == "landscape"

    @cached_property
    def _is_ours(self) -> bool:
        return library_of(self.vectorizer) == "tdaxai"

    def select(self, sample: SampleDiagram) -> Selection:
        """Follow a diagram's rows through the steps before the vectorizer."""
        players = sample.rows
        given = sample.source
        if self._is_ours and not self.preparation:
            return Selection(players, sample.inner)
        for step in self.preparation:
            if type(step) is PickGroup or kind_of(step) == "gudhi.DimensionSelector":
                position = step.index % len(given) if step.index < 0 else step.index
                players = players[sample.inner.dims == position]
                given = given[step.index]
            elif kind_of(step) != "gudhi.DiagramSelector":
                [given] = step.transform([as_array(given)])
            elif step.use:
                kept = as_array(given)[:, 1] < step.limit
                players = players[kept]
                given = as_array(given)[kept]
        return Selection(players, read_diagram(given) if self._is_ours else as_array(given))

    def blocks(self, selection: Selection, start: int = 0, weight: float = 1.0) -> list[Block]:
        """How a selection fills the columns, in an average whose players count from `start`."""
        step = self.vectorizer
        players = selection.players + start if start else selection.players
        if not len(players):
            return []
        if not self.is_landscape:
            return [SumBlock(players, self._vectors(selection), self.column, weight)]
        if not self._is_ours:
            points = _as_gudhi_rounds(selection.points)
            shape = (dense(step.grid_), step.num_landscapes, self.column)
            return [TentBlock(players, points, *shape, weight * math.sqrt(2), gudhi_tent)]
        blocks: list[Block] = []
        for rows, grid in zip(step.rows_by_degree(selection.given), step.grids(), strict=True):
            column = self.column + len(blocks) * step.n_layers * len(grid)
            points = selection.points[rows]
            blocks.append(TentBlock(players[rows], points, grid, step.n_layers, column, weight))
        return blocks

    def cut_off(self, selection: Selection) -> list[Ints]:
        """For each of the vectorizer's grids, the players whose bars run past its end."""
        step = self.vectorizer
        deaths = selection.points[:, 1]
        if not hasattr(step, "grid_") or not len(deaths) or deaths.max() <= min(self._grid_ends):
            return []
        if not self.is_landscape:
            # A curve counts an infinite bar at every grid point, which loses nothing.
            return [selection.players[np.isfinite(deaths) & (deaths > self._grid_ends[0])]]
        groups = step.rows_by_degree(selection.given) if self._is_ours else [slice(None)]
        pairs = zip(groups, self._grid_ends, strict=True)
        return [selection.players[rows][deaths[rows] > end] for rows, end in pairs]

    @cached_property
    def _grid_ends(self) -> list[float]:
        """The end of the range that each grid covers, which a fitted grid stops a step short of."""
        step = self.vectorizer
        grids = np.atleast_2d(step.grid_)
        if hasattr(step, "sample_range_fixed_"):
            return [max(step.sample_range_fixed_)]
        if getattr(step, "spacing", None) == "adaptive" and not np.ndim(step.grid):
            return (grids[:, -1] + np.diff(grids).max(axis=1, initial=0.0)).tolist()
        return grids.max(axis=1).tolist()

    def _vectors(self, selection: Selection) -> Floats:
        """The features of each point alone."""
        given = selection.given
        check_table(len(given), self.width, working_values=2 * self.width)
        rows = range(len(given))
        if isinstance(given, Diagram):
            alone: list[Any] = [given.take([row]) for row in rows]
        else:
            alone = [given[[row]] for row in rows]
        batches = [alone[at : at + BATCH_SIZE] for at in rows[::BATCH_SIZE]]
        return np.concatenate([self._vectorize(batch) for batch in batches])

    def _vectorize(self, diagrams: list[Any]) -> Floats:
        with np.errstate(invalid="ignore"):
            return dense(self.vectorizer.transform(diagrams)).reshape(len(diagrams), -1)


class Featurizer(NamedTuple):
    """A parsed featurizer.

    Attributes
    ----------
    leaves : list of Leaf
        The vectorizers, whose columns lie side by side.
    joins : list
        The steps that turn those columns into the featurizer's output, if it is a union.
    n_steps : int
        How many of the user's steps the featurizer takes up.
    """

    leaves: list[Leaf]
    joins: list[Step]
    n_steps: int


def read_featurizer(
    steps: list[Step], preparation: Sequence[Step] = (), column: int = 0
) -> Featurizer | str:
    """The featurizer that the steps start with, or why it can only be called."""
    before = list(preparation)
    for n_steps, step in enumerate(steps, start=1):
        if type(step) is GroupColumns:
            continue
        if (union := branches_of(step)) is not None:
            if is_known_kind(step) and (unknown := unknown_settings(step)):
                return f"{type(step).__name__} has the unknown setting {unknown[0]}"
            return _read_union(union, before, column, n_steps)
        if type(step) is not PickGroup:
            if reason := why_called(step):
                return reason
            if KNOWN_STEPS[kind_of(step)].role != "rows":
                return Featurizer([Leaf(before, step, column)], [], n_steps)
        before.append(step)
    return "The featurizer has no known structure"


def _read_union(union: Branches, before: list[Step], column: int, n_steps: int) -> Featurizer | str:
    leaves = []
    tails = []
    start = 0
    for branch in union.branches:
        found = read_featurizer(branch, before, column + start)
        if isinstance(found, str):
            return found
        stop = start + sum(leaf.width for leaf in found.leaves)
        tail = from_rows(branch[found.n_steps - 1], branch[found.n_steps :])
        leaves += found.leaves
        tails.append([Columns(slice(start, stop)), *found.joins, *tail])
        start = stop
    return Featurizer(leaves, [Union(tails, union.weights)], n_steps)


def _as_gudhi_rounds(points: NDArray[Any]) -> Floats:
    """Doubles with the tents that gudhi gives these points, whose midpoints it rounds."""
    if points.dtype == np.float64:
        return np.ascontiguousarray(points)
    births, deaths = points.T
    middles = dense((births + deaths) / 2.0)
    heights = dense((deaths - births) / 2.0)
    return np.column_stack([middles - heights, middles + heights])
