"""The model that follows the features, read as far as its structure is known."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.landscapeshap.inputs.known_steps import Step
from tdaxai.landscapeshap.inputs.unions import branches_of
from tdaxai.landscapeshap.sampled.incremental import Cells
from tdaxai.landscapeshap.trees.split_counts import Counts, read_counts, sums_along
from tdaxai.models.affine import AffineMap, read_affine, read_steps
from tdaxai.models.model import Model
from tdaxai.models.smooth import Smooth, read_smooth
from tdaxai.models.steps import dense, flatten, transform
from tdaxai.models.trees import Ensemble, read_trees


class Structure:
    """A model on `width` columns, as an affine map, a sum of trees or a smooth formula."""

    def __init__(self, model: Model, width: int) -> None:
        self.model = model
        self.width = width
        self._formulas: dict[int, Smooth | None] = {}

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

    def counts(self, cells: Cells, n_diagrams: int) -> Counts | str:
        """The trees' splits as counts of points, or why they are not."""
        if self.ensemble is None or self.ensemble.has_categories:
            return "some splits are not thresholds"
        if self.sources is None:
            return "a step before the trees does more than scale"
        if n_diagrams > 1 or cells.vectors.shape[1]:
            return "the features are not the landscapes of one diagram"
        counts = read_counts(self.ensemble, cells, self._scale, self.sources)
        return "too many tents overlap" if counts is None else counts

    def _scale(self, features: Floats) -> Floats:
        return dense(transform(self.model.steps, features))


def tree_scores(ensemble: Ensemble, counts: Counts, places: Ints, sizes: Ints) -> Floats:
    """The trees' scores after each of `sizes` arrivals, given each player's place from 1."""
    sums = sums_along(counts, ensemble.value, places[None], sizes[-1:])[0, sizes] + ensemble.offset
    return sums if ensemble.link is None else ensemble.link(sums)


def fit_marks(models: Sequence[Step]) -> list[object]:
    """Every step and its attributes. Fitting binds new objects to some of them."""
    marks = []
    for step in (step for model in models for step in flatten(model)):
        if union := branches_of(step):
            parts = [part for branch in union.branches for part in branch]
            marks += fit_marks([part for part in parts if hasattr(part, "fit")])
        marks += [step, *getattr(step, "__dict__", {}).values()]
    return marks
