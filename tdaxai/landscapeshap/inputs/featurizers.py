"""Fitted featurizers whose structure is known: landscapes, and sums over points."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.blocks import Block, SumBlock, TentBlock, check_table, gudhi_tent
from tdaxai.landscapeshap.inputs.persim import from_rows
from tdaxai.models.steps import Columns, Union, dense, library_of
from tdaxai.topology.diagram import Diagram

# By library and class name, so that a library is imported only by those who use it.
_ROW_BY_ROW = ("DimensionSelector", "DiagramSelector", "DiagramScaler", "BirthPersistenceTransform")
_LANDSCAPES = ("tdaxai.Landscape", "gudhi.Landscape")
_SUMS = (
    "tdaxai.TotalPersistence",
    "tdaxai.EulerCurve",
    "gudhi.PersistenceImage",
    "gudhi.BettiCurve",
    "gudhi.Atol",
    "persim.PersistenceImager",
)


def kind_of(step: Any) -> str:
    """A step's library and class, such as "gudhi.Landscape"."""
    return f"{library_of(step)}.{type(step).__name__}"


@dataclass(frozen=True)
class EachDiagram:
    """A function of one diagram as a pipeline step."""

    function: Callable[[Any], Any]

    def transform(self, diagrams: Sequence[Any]) -> Floats:
        return np.array([np.ravel(self.function(diagram)) for diagram in diagrams], dtype=float)


@dataclass(frozen=True)
class Leaf:
    """A vectorizer, the row-by-row steps before it, and the first of its columns."""

    preparation: list[Any]
    vectorizer: Any
    column: int

    @cached_property
    def width(self) -> int:
        return self._vectorize([Diagram(np.array([[0.0, 1.0]]), np.array([0]))]).shape[1]

    @property
    def is_landscape(self) -> bool:
        return kind_of(self.vectorizer) in _LANDSCAPES

    def select(self, diagram: Diagram, n_groups: int) -> tuple[Ints, Diagram]:
        """The rows that reach the vectorizer, and what they are by then."""
        rows = np.arange(len(diagram))
        for step in self.preparation:
            name = type(step).__name__
            if name == "DimensionSelector":
                kept = diagram.dims == range(n_groups)[step.index]
            elif name == "DiagramSelector":
                kept = (diagram.points[:, 1] < step.limit) | (not step.use)
            else:
                diagram = Diagram(step.transform([diagram.points])[0])
                continue
            rows = rows[kept]
            diagram = Diagram(diagram.points[kept])
        return rows, diagram

    def features(self, diagrams: list[Diagram]) -> Floats:
        """The vectorizer's own output. An empty diagram, which trips some of them, gives zeros."""
        filled = [index for index, diagram in enumerate(diagrams) if len(diagram)]
        if len(filled) == len(diagrams):
            return self._vectorize(diagrams)
        features = np.zeros((len(diagrams), self.width))
        if filled:
            features[filled] = self._vectorize([diagrams[index] for index in filled])
        return features

    def blocks(self, players: Ints, diagram: Diagram, weight: float) -> list[Block]:
        """How the selected rows fill this leaf's columns, in an average with this weight."""
        step = self.vectorizer
        points = diagram.points
        kind = kind_of(self.vectorizer)
        if not len(diagram):
            return []
        if kind == "gudhi.Landscape":
            shape = step.grid_, step.num_landscapes, self.column
            return [TentBlock(players, points, *shape, weight * math.sqrt(2), gudhi_tent)]
        if kind == "tdaxai.Landscape":
            blocks: list[Block] = []
            for rows, grid in zip(step.rows_by_degree(diagram), step.grids(), strict=True):
                column = self.column + len(blocks) * step.n_layers * len(grid)
                own = players[rows], points[rows]
                blocks.append(TentBlock(*own, grid, step.n_layers, column, weight))
            return blocks
        check_table(len(diagram), self.width)
        singletons = [diagram.take([row]) for row in range(len(diagram))]
        # In batches, since some vectorizers take quadratic time or memory.
        batches = [singletons[at : at + 512] for at in range(0, len(diagram), 512)]
        vectors = np.concatenate([self._vectorize(batch) for batch in batches])
        return [SumBlock(players, vectors, self.column, weight)]

    def _vectorize(self, diagrams: list[Diagram]) -> Floats:
        if library_of(self.vectorizer) == "tdaxai":
            return dense(self.vectorizer.transform(diagrams))
        with np.errstate(invalid="ignore"):
            output = self.vectorizer.transform([diagram.points for diagram in diagrams])
        return dense(output).reshape(len(diagrams), -1)


def read_featurizer(
    steps: list[Any], preparation: Sequence[Any] = (), column: int = 0
) -> tuple[list[Leaf], list[Any]] | None:
    """The leaves of a known featurizer, and the steps that follow their joined columns."""
    for index, step in enumerate(steps):
        before = [*preparation, *steps[:index]]
        rest = steps[index + 1 :]
        if kind_of(step) in _LANDSCAPES or _is_sum(step):
            if library_of(step) == "persim" and rest:
                rest = from_rows(step, rest)
            return [Leaf(before, step, column)], rest
        if type(step) in (FeatureUnion, Union):
            found = _read_union(step if type(step) is Union else Union.of(step), before, column)
            return found and (found[0], [found[1], *rest])
        is_known = library_of(step) == "gudhi" and type(step).__name__ in _ROW_BY_ROW
        if not is_known or getattr(step, "point_type", "finite") != "finite":
            return None
    return None


def _read_union(union: Union, before: list[Any], column: int) -> tuple[list[Leaf], Union] | None:
    leaves = []
    tails = []
    start = 0
    for branch in union.branches:
        found = read_featurizer(branch, before, column + start)
        if found is None:
            return None
        stop = start + sum(leaf.width for leaf in found[0])
        leaves += found[0]
        tails.append([Columns(slice(start, stop)), *found[1]])
        start = stop
    return leaves, Union(tails, union.weights)


def _is_sum(step: Any) -> bool:
    return kind_of(step) in _SUMS and getattr(step, "weighting_method", "cloud") == "cloud"
