"""A background and a sample whose types differ, so that each can reach the model in its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdaxai.compiled import Floats, Ints, kernel
from tdaxai.tabular.containers import Format

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, with its bits well spread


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
        order, hashes = self._by_hash
        return _find(np.ascontiguousarray(rows), self.rows, order, hashes)

    @cached_property
    def _by_hash(self) -> tuple[Ints, np.ndarray]:
        """Hashes are sorted in place of the rows, which would take a second copy of them."""
        hashes = _hashes(self.rows)
        order = np.argsort(hashes)
        return order, hashes[order]


@kernel
def _hashes(rows: Floats) -> np.ndarray:
    """A number for each row, in which all NaNs count the same, and so do both zeros."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for at, row in enumerate(rows):
        mixed = np.uint64(0)
        for value in row:
            bits = np.float64(np.inf if np.isnan(value) else value + 0.0).view(np.uint64)
            mixed = (mixed ^ bits) * MULTIPLIER
            mixed ^= mixed >> np.uint64(32)
        hashes[at] = mixed
    return hashes


@kernel
def _find(rows: Floats, known: Floats, order: Ints, known_hashes: np.ndarray) -> Ints:
    hashes = _hashes(rows)
    found = np.full(len(rows), -1)
    for at, first in enumerate(np.searchsorted(known_hashes, hashes)):
        for place in range(first, len(order)):
            if known_hashes[place] != hashes[at]:
                break
            if _are_equal(rows[at], known[order[place]]):
                found[at] = order[place]
                break
    return found


@kernel
def _are_equal(row: Floats, other: Floats) -> bool:
    return bool(((row == other) | (np.isnan(row) & np.isnan(other))).all())
