"""A background and a sample whose types differ, so that each can reach the model in its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdaxai.compiled import Floats, Ints
from tdaxai.tabular.containers import Format


@dataclass(frozen=True, eq=False)
class End:
    """Rows as the user gave them, which are recognised by their values.

    Attributes
    ----------
    rows : ndarray
        The rows in the table's codes.
    format, own_rows
        Their own format, and the same rows in its codes.
    """

    rows: Floats
    format: Format
    own_rows: Floats

    def find(self, rows: Floats) -> Ints:
        """The position of each row among these, or -1."""
        order, known = self._sorted
        keys = _keys(rows)
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        return np.where(known[places] == keys, order[places], -1)

    @cached_property
    def _sorted(self) -> tuple[Ints, np.ndarray]:
        keys = _keys(self.rows)
        order = np.argsort(keys)
        return order, keys[order]


def _keys(rows: Floats) -> np.ndarray:
    """Each row's bytes as one value. All NaNs have the same bytes, and so do both zeros."""
    plain = np.ascontiguousarray(np.where(np.isnan(rows), np.nan, rows + 0.0))
    return plain.view(np.dtype((np.void, plain.itemsize * plain.shape[1])))[:, 0]
