"""What transformers do to columns: where each comes from, and the map if it is affine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tdaxai.compiled import Ints
from tdaxai.models.affine import AffineMap
from tdaxai.models.arrays import dense
from tdaxai.models.steps import steps_of, transform, transformation_of
from tdaxai.models.structure import ColumnMap, Projection, Shape, SideBySide, why_unreadable

MIXED = -1


class Lineage(NamedTuple):
    """The feature behind each output column of some steps.

    Attributes
    ----------
    owner : ndarray
        Each column's feature, or `MIXED`. Empty if even the number of columns is not known.
    shape : ndarray
        The `Shape` of each column as a function of its feature.
    encoded : frozenset
        The features that an encoder reads as categories, wherever they end up.
    is_known : bool
        False if some step can only be called.
    notes : tuple of str
        Why a step of a known kind could not be read.
    """

    owner: Ints
    shape: Ints
    encoded: frozenset[int] = frozenset()
    is_known: bool = True
    notes: tuple[str, ...] = ()

    @property
    def is_columnwise(self) -> bool:
        """Whether every column comes from one feature."""
        return bool(len(self.owner) and (self.owner != MIXED).all())

    def mapped(self, step: ColumnMap) -> "Lineage":
        """The lineage after a step that makes each column from one other."""
        owner = self.owner[step.sources]
        encoded = set(owner[owner != MIXED].tolist()) if step.shape == Shape.CODED else set()
        shape = np.maximum(self.shape[step.sources], step.shape)
        return self._replace(owner=owner, shape=shape, encoded=self.encoded | encoded)

    def mixed(self, width: int) -> "Lineage":
        """The lineage after a step whose columns may each depend on all of these."""
        return self._replace(owner=np.full(width, MIXED), shape=np.full(width, Shape.CURVED))


def trace_columns(steps: Sequence[Any], n_features: int) -> Lineage:
    """The lineage of the steps' output."""
    return _trace(steps, Lineage(np.arange(n_features), np.zeros(n_features, dtype=np.int64)))


def _trace(steps: Sequence[Any], columns: Lineage) -> Lineage:
    for step in steps:
        try:
            transformation = transformation_of(step, len(columns.owner))
        except Exception as error:  # such as a private attribute that has another name by now
            notes = (*columns.notes, why_unreadable(step, error))
            return columns.mixed(0)._replace(is_known=False, notes=notes)
        match transformation:
            case ColumnMap():
                columns = columns.mapped(transformation)
            case Projection():
                columns = columns.mixed(transformation.matrix.shape[1])
            case SideBySide():
                columns = _trace_branches(transformation, columns)
            case None:
                columns = columns.mixed(0)._replace(is_known=False)
        if not len(columns.owner):
            break
    return columns


def _trace_branches(step: SideBySide, columns: Lineage) -> Lineage:
    parts = []
    for branch in step.branches:
        part = _trace(steps_of(branch), columns)
        if branch.width not in (None, len(part.owner)):
            part = part.mixed(branch.width)._replace(is_known=False)
        parts.append(part)
    joined = Lineage(
        owner=np.concatenate([part.owner for part in parts]),
        shape=np.concatenate([part.shape for part in parts]),
        encoded=frozenset().union(*(part.encoded for part in parts)),
        is_known=all(part.is_known for part in parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    return joined if all(len(part.owner) for part in parts) else joined.mixed(0)


def read_affine(steps: Sequence[Any], n_inputs: int, *, on_numbers: bool) -> AffineMap | None:
    """Transformers as one affine map, or None if one of them is not known to be affine.

    `on_numbers` says that every input is a finite number. Otherwise an imputer is not affine,
    nor is a step that may drop a column of text.
    """
    total = AffineMap.identity(n_inputs)
    for step in steps:
        own = _read_affine_step(step, len(total.offset), on_numbers)
        if own is None:
            return None
        total = total.then(own)
    return total


def _read_affine_step(step: Any, width: int, on_numbers: bool) -> AffineMap | None:
    match transformation_of(step, width):
        case ColumnMap(sources, Shape.AFFINE, slopes, fills_gaps) if on_numbers or not fills_gaps:
            if len(sources) < width and not on_numbers:
                return None
            matrix = AffineMap.picking(sources, width, slopes).matrix
        case Projection(matrix):
            pass
        case SideBySide(branches):
            maps = [read_affine(steps_of(each), width, on_numbers=on_numbers) for each in branches]
            return _side_by_side(maps, [each.weight for each in branches])
        case _:
            return None
    return AffineMap(matrix, dense(transform([step], np.zeros((1, width))))[0])


def _side_by_side(maps: list[AffineMap | None], weights: list[float]) -> AffineMap | None:
    parts = [
        AffineMap(own.matrix * weight, own.offset * weight)
        for own, weight in zip(maps, weights, strict=True)
        if own is not None
    ]
    if len(parts) < len(maps):
        return None
    offset = np.concatenate([part.offset for part in parts])
    if all(part.is_columnwise for part in parts):
        return AffineMap(sparse.hstack([part.matrix for part in parts], format="csc"), offset)
    return AffineMap(np.hstack([dense(part.matrix) for part in parts]), offset)
