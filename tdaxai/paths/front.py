"""The transformers ahead of an estimator, as a map from a table's rows to numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.models.steps import dense, transform
from tdaxai.paths.lineage import trace_columns
from tdaxai.tables import Table


class Front:
    """Fitted transformers, and the feature that each of their outputs comes from."""

    def __init__(self, steps: Sequence[Any], n_features: int) -> None:
        self.steps = list(steps)
        self.lineage = trace_columns(steps, n_features)

    def is_idle(self, table: Table) -> bool:
        """Whether the table's numbers are what the estimator takes."""
        return not (self.steps or table.coded.any() or table.form == "sparse")

    def __call__(self, table: Table, rows: Floats, finish: Callable[..., Floats] = dense) -> Floats:
        """The steps' output on the rows, made numeric by `finish`."""
        if self.is_idle(table):
            return finish(rows)

        def encode(some: Floats) -> Floats:
            return table.apply(lambda batch: finish(transform(self.steps, batch)), some)

        # Rows of the table must keep its precision, or a tie with a threshold may fall the other
        # way. In one batch with the points between them they would all become doubles.
        singles = rows[:, single_columns(table)]
        fits = ((singles.astype(np.float32) == singles) | np.isnan(singles)).all(axis=1)
        if fits.all() or not fits.any():
            return encode(rows)
        both = np.concatenate([encode(rows[fits]), encode(rows[~fits])])
        return both[np.argsort(np.argsort(~fits, kind="stable"))]


def single_columns(table: Table) -> list[int]:
    """The columns that the model gets in single precision."""
    return [at for at, column in enumerate(table.columns) if column.dtype == np.float32]
