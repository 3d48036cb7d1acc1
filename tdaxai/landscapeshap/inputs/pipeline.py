"""A pipeline whose featurizer is parsed, beside the user's own steps that it must agree with."""

from collections.abc import Hashable

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.landscapeshap.blocks import Block, TentBlock
from tdaxai.landscapeshap.inputs.featurizers import Featurizer, Selection
from tdaxai.landscapeshap.inputs.own_steps import OwnSteps
from tdaxai.landscapeshap.inputs.samples import SampleDiagram
from tdaxai.landscapeshap.structure import Structure
from tdaxai.models.arrays import dense
from tdaxai.models.model import Model
from tdaxai.models.read import Reader
from tdaxai.models.steps import transform


class KnownPipeline:
    """Landscapes and sums over points, and the model on their columns.

    Attributes
    ----------
    model : Model
        The model on the vectorizers' columns, of which there are `width`.
    own : OwnSteps
        The same pipeline as the user fitted it.
    n_passed : dict
        For each check, the number of arrivals on which the parsed form has agreed with `own`.
    """

    def __init__(self, featurizer: Featurizer, own: OwnSteps) -> None:
        steps = [*featurizer.joins, *own.model.steps, own.model.estimator]
        self.model = Model(steps, own.model.output)
        self.width = sum(leaf.width for leaf in featurizer.leaves)
        self.leaves = featurizer.leaves
        self.own = own
        self.n_passed: dict[Hashable, float] = {}
        self._joins = featurizer.joins
        self._reader = Reader(self.model, self.width)
        self._structures: dict[int, Structure] = {}

    def structure(self, column: int) -> Structure:
        """What can be read of a score column. It is not checked yet."""
        if column not in self._structures:
            self._structures[column] = Structure(self._reader.formula(column), self.width)
        return self._structures[column]

    def select(self, sample: SampleDiagram) -> list[Selection]:
        """For each leaf, the rows that reach it."""
        return [leaf.select(sample) for leaf in self.leaves]

    def blocks(self, selections: list[Selection], start: int, weight: float) -> list[Block]:
        """The blocks of a diagram whose players are numbered from `start`."""
        pairs = zip(self.leaves, selections, strict=True)
        return [block for leaf, own in pairs for block in leaf.blocks(own, start, weight)]

    def landscapes(self, sample: SampleDiagram) -> list[TentBlock]:
        """The blocks of a diagram that are landscapes."""
        leaves = [leaf for leaf in self.leaves if leaf.is_landscape]
        blocks = [block for leaf in leaves for block in leaf.blocks(leaf.select(sample))]
        return [block for block in blocks if isinstance(block, TentBlock)]

    def n_cut_off(self, selections: list[Selection]) -> int:
        """The number of a diagram's bars that run past the end of a grid."""
        pairs = zip(self.leaves, selections, strict=True)
        groups = [players for leaf, own in pairs for players in leaf.cut_off(own) if len(players)]
        return len(np.unique(np.concatenate(groups))) if groups else 0

    def joined(self, columns: Floats) -> Floats:
        """The leaves' columns as the featurizer's output."""
        return dense(transform(self._joins, columns.copy()))
