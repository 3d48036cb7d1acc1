"""The transformers ahead of an estimator, as a map from a table's rows to numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.models.steps import dense, transform
from tdaxai.paths.lineage import Shape, trace_columns
from tdaxai.tabular.table import BATCH_CELLS, Table


class Front:
    """Fitted transformers, and the feature that each of their outputs comes from."""

    def __init__(self, steps: Sequence[Any], n_features: int) -> None:
        self.steps = list(steps)
        self.lineage = trace_columns(steps, n_features)
        self.width = max(len(self.lineage.owner), n_features)

    def is_idle(self, table: Table) -> bool:
        """Whether the table's numbers are what the estimator takes."""
        return not (self.steps or table.coded.any() or table.form == "sparse")

    def __call__(self, table: Table, rows: Floats, finish: Callable[..., Floats] = dense) -> Floats:
        """The steps' output on the rows, made numeric by `finish`."""
        if self.is_idle(table):
            return finish(rows)

        def through(decoded: Any) -> Floats:
            return finish(transform(self.steps, decoded))

        def encode(some: Floats) -> Floats:
            # An encoder's output can be far wider than the table.
            size = 2 * BATCH_CELLS // self.width + 1
            batches = np.split(some, range(size, len(some), size))
            return np.concatenate([table.apply(through, batch) for batch in batches])

        # Rows of the table must keep its precision, or a tie with a threshold may fall the other
        # way. In one batch with the points between them they would all become doubles.
        singles = rows[:, single_columns(table)]
        fits = ((singles.astype(np.float32) == singles) | np.isnan(singles)).all(axis=1)
        if fits.all() or not fits.any():
            return encode(rows)
        both = np.concatenate([encode(rows[fits]), encode(rows[~fits])])
        return both[np.argsort(np.argsort(~fits, kind="stable"))]

    def between(self, table: Table, points: Floats) -> Callable[[Floats], Floats]:
        """The same map for rows on legs between the points, if possible without the steps."""
        shapes = self.lineage.shape
        if self.is_idle(table) or not np.isin(shapes, (Shape.AFFINE, Shape.CODED)).all():
            return partial(self, table)
        is_coded = (shapes == Shape.CODED) | table.coded[self.lineage.owner]
        return _Interpolant(points, self(table, points), self.lineage.owner, is_coded)


class _Interpolant:
    """Scaled columns as lines through their known values, and encoded ones as look-ups."""

    def __init__(self, points: Floats, columns: Floats, owner: Ints, is_coded: Bools) -> None:
        inputs = points[:, owner]
        every = np.arange(len(owner))
        is_number = np.isfinite(inputs)
        low = np.where(is_number, inputs, np.inf).argmin(axis=0), every
        high = np.where(is_number, inputs, -np.inf).argmax(axis=0), every
        span = np.where(inputs[high] > inputs[low], inputs[high], np.inf) - np.nan_to_num(
            inputs[low]
        )
        self._owner = owner
        self._origin = inputs[low]
        self._level = columns[low]
        self._slope = (columns[high] - columns[low]) / span
        self._filler = columns[is_number.argmin(axis=0), every]
        self._codes = []
        for feature in np.unique(owner[is_coded]):
            values, first = np.unique(points[:, feature], return_index=True)
            own = np.flatnonzero(is_coded & (owner == feature))
            self._codes.append((feature, values, own, columns[first][:, own]))

    def __call__(self, rows: Floats) -> Floats:
        inputs = rows[:, self._owner]
        with np.errstate(invalid="ignore"):
            columns = self._level + (inputs - self._origin) * self._slope
        columns = np.where(np.isfinite(inputs), columns, self._filler)
        for feature, values, own, known in self._codes:
            columns[:, own] = known[np.searchsorted(values, rows[:, feature])]
        return columns


def single_columns(table: Table) -> list[int]:
    """The columns that the model gets in single precision."""
    return [at for at, column in enumerate(table.columns) if column.dtype == np.float32]
