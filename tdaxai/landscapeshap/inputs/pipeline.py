"""The part of a fitted pipeline that follows the diagram, read as far as its structure is known."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.blocks import Block
from tdaxai.landscapeshap.inputs.featurizers import EachDiagram, Leaf, kind_of
from tdaxai.landscapeshap.inputs.persim import from_rows
from tdaxai.landscapeshap.inputs.players import Players
from tdaxai.models.affine import AffineMap, read_affine, read_steps
from tdaxai.models.model import Model
from tdaxai.models.smooth import Smooth, read_smooth
from tdaxai.models.steps import dense, transform
from tdaxai.models.trees import Ensemble, read_trees
from tdaxai.topology.diagram import Diagram, is_list_by_degree


class KnownPipeline:
    """Landscapes and sums over points, and the model on their columns."""

    def __init__(self, leaves: list[Leaf], model: Model) -> None:
        self.leaves = leaves
        self.model = model
        self.width = sum(leaf.width for leaf in leaves)
        self._formulas: dict[int, Smooth | None] = {}

    def select(self, players: Players) -> list[tuple[Ints, Diagram]]:
        """For each leaf, the rows that reach it and what they are by then."""
        n_groups = len(players.source) if is_list_by_degree(players.source) else 0
        selections = (leaf.select(players.inner, n_groups) for leaf in self.leaves)
        return [(players.rows[rows], diagram) for rows, diagram in selections]

    def features(self, selections: Sequence[list[tuple[Ints, Diagram]]]) -> Floats:
        """A row per diagram, from the vectorizers themselves."""
        parts = [
            leaf.features([selection[index][1] for selection in selections])
            for index, leaf in enumerate(self.leaves)
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def blocks(
        self, selection: list[tuple[Ints, Diagram]], start: int, weight: float
    ) -> list[Block]:
        """The blocks of a diagram whose players are numbered from `start`."""
        return [
            block
            for leaf, (rows, diagram) in zip(self.leaves, selection, strict=True)
            for block in leaf.blocks(rows + start, diagram, weight)
        ]

    def landscapes(self, players: Players) -> list[Any]:
        """The blocks of a diagram that are landscapes."""
        pairs = zip(self.leaves, self.select(players), strict=True)
        return [b for leaf, own in pairs if leaf.is_landscape for b in leaf.blocks(*own, 1.0)]

    @cached_property
    def affine(self) -> AffineMap | None:
        """The model as a weight per column, if it is affine."""
        return read_affine(self.model, self.width)

    @cached_property
    def ensemble(self) -> Ensemble | None:
        """The model's last step as a sum of trees, if it is one."""
        return read_trees(self.model)

    @cached_property
    def sources(self) -> Ints | None:
        """The feature behind each input of the last step, if the steps between only scale."""
        front = read_steps(self.model.steps, self.width)
        if front is None or not front.is_columnwise:
            return None
        return abs(front.matrix).argmax(axis=0).astype(np.int64)

    @property
    def is_parsed(self) -> bool:
        """Whether a sampler can expect to do without calling the model."""
        return any(copy is not None for copy in (self.affine, self.ensemble, self.formula(0)))

    def formula(self, column: int) -> Smooth | None:
        """A score column as a network or kernel machine, if it is one."""
        if column not in self._formulas:
            self._formulas[column] = read_smooth(self.model, column, self.width)
        return self._formulas[column]


class OpaquePipeline:
    """Any steps, split where they first give a row of numbers per diagram.

    Attributes
    ----------
    fills_gaps : bool
        Whether features that an empty diagram leaves undefined count as 0.
    """

    def __init__(self, steps: list[Any], output: str, example: Any) -> None:
        self._featurizer: list[Any] = []
        self._width = 0
        self.fills_gaps = False
        rows = [example]
        for index, step in enumerate(steps[:-1]):
            if kind_of(step) == "persim.PersistenceImager":
                step = EachDiagram(step.transform)
                steps = [*steps[:index], step, *from_rows(steps[index], steps[index + 1 :])]
            with np.errstate(all="ignore"):
                rows = transform([step], rows)
            if _is_table(rows):
                self._featurizer = steps[: index + 1]
                self._width = np.shape(rows)[1]
                break
        self.model = Model(steps[len(self._featurizer) :], output)

    @property
    def has_features(self) -> bool:
        """False if the last step takes the diagrams themselves."""
        return bool(self._featurizer)

    def features(self, sources: list[Any], filled: Any) -> Any:
        """A row per diagram; `filled` marks those that have points."""
        if not self.has_features:
            return sources
        with np.errstate(all="ignore"):
            if not self.fills_gaps:
                return dense(transform(self._featurizer, sources))
            features = np.zeros((len(sources), self._width))
            chosen = np.flatnonzero(filled)
            if len(chosen):
                features[chosen] = dense(transform(self._featurizer, [sources[i] for i in chosen]))
        return np.where(np.isnan(features), 0.0, features)


def _is_table(rows: Any) -> bool:
    if sparse.issparse(rows) or hasattr(rows, "shape"):
        return len(rows.shape) == 2
    return np.isscalar(next(iter(rows[0]), None))
