"""A model's trees in terms of a table's own features, in the form that kernels take."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tdaxai.compiled import Floats, Ints
from tdaxai.models.formula import TreePart
from tdaxai.models.trees.ensemble import Ensemble, Splits
from tdaxai.tabular.table import Table


class Forest(NamedTuple):
    """Trees as the kernels take them.

    Attributes
    ----------
    owner : ndarray
        The feature behind each column.
    depth : int
        The most splits on a branch.
    shares : ndarray
        Entry [a, b] is (a - 1)! b! / (a + b)!, the Shapley value of each of a players who must
        all join, while b others must all stay out.
    """

    splits: Splits
    owner: Ints
    depth: int
    shares: Floats


class TreeFeatures:
    """The trees of a model, on just the columns that they split.

    Attributes
    ----------
    forest : Forest
    shapes, by_category : ndarray
        For each of the forest's columns: its `Shape` as a function of its feature, and whether
        it is split by category.
    """

    def __init__(self, part: TreePart) -> None:
        self.part = part
        self.ensemble = ensemble = part.ensemble
        is_split = ensemble.feature >= 0
        is_used = np.bincount(ensemble.feature[is_split], minlength=1) > 0
        self._used = np.flatnonzero(is_used)
        self.shapes = part.front.lineage.shape[self._used]
        self.by_category = np.isin(self._used, ensemble.categorical)
        columns = np.where(is_split, (np.cumsum(is_used) - 1)[ensemble.feature], -1)
        owner = part.front.lineage.owner[self._used]
        depth = _depth(ensemble)
        counts = np.arange(min(depth, 2 * len(self._used)) + 1.0)
        shares = special.beta(np.maximum(counts, 1)[:, None], counts + 1) * (counts > 0)[:, None]
        self.forest = Forest(ensemble.splits._replace(feature=columns), owner, depth, shares)

    @property
    def categorical(self) -> Ints:
        """The features that are split by category."""
        return self.forest.owner[self.by_category]

    def with_roots(self, roots: Ints) -> Forest:
        """Just the trees that start at these nodes."""
        return self.forest._replace(splits=self.forest.splits._replace(roots=roots))

    def columns(self, table: Table, rows: Floats) -> Floats:
        """The numbers that the splits of `forest` compare."""
        return self.part.encode(table, rows, lambda numbers: numbers.take(self._used, axis=1))

    def may_read_as_missing(self, table: Table) -> bool:
        """Whether the trees may read a number as missing, as XGBoost does a sparse zero."""
        may_be_sparse = self.ensemble.absent_is_missing and not self.part.front.is_idle(table)
        return may_be_sparse or bool(self.ensemble.blanks)

    def splits_between(self, table: Table, first: Floats, second: Floats) -> tuple[Ints, Ints]:
        """The features that have a split between two rows, and those that have one elsewhere."""
        splits = self.forest.splits
        ends = self.columns(table, np.array([first, second]))
        nodes = np.flatnonzero((splits.feature >= 0) & np.isfinite(splits.threshold))
        sides = ends[:, splits.feature[nodes]] <= splits.threshold[nodes]
        features = self.forest.owner[splits.feature[nodes]]
        return features[sides[0] != sides[1]], features[sides[0] == sides[1]]


def _depth(ensemble: Ensemble) -> int:
    """The most splits on any branch."""
    nodes = ensemble.roots
    depth = 0
    while len(nodes := nodes[ensemble.feature[nodes] >= 0]):
        nodes = np.concatenate([ensemble.left[nodes], ensemble.right[nodes]])
        depth += 1
    return depth
