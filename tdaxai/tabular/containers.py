"""The containers in which a model takes its rows, each built from a matrix of doubles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tdaxai.compiled import Bools, Floats
from tdaxai.tabular.columns import DOUBLE, Column, DType, array_type, fits, numpy_type
from tdaxai.tabular.native import to_native

# XGBoost reads a sparse matrix's absent entry as missing, and a stored zero as zero. The first is
# 0 in a table's matrix. The second is this number, which differs from 0 and adds nothing to a sum.
STORED_ZERO = 2.0**-200


@dataclass(frozen=True)
class Array:
    """A NumPy array. `for_estimator` says that the model is one that was fitted without names."""

    name: ClassVar[str] = "array"
    for_estimator: bool = False

    def from_matrix(self, matrix: np.ndarray) -> np.ndarray:
        return matrix

    def from_columns(self, columns: Sequence[Column], rows: Floats) -> np.ndarray:
        parts = [column.decode(rows[:, at]) for at, column in enumerate(columns)]
        return np.column_stack([np.asarray(part, dtype=object) for part in parts])


@dataclass(frozen=True)
class Sparse:
    """A SciPy sparse matrix or array, in one of its formats.

    `for_estimator` says that the model is an estimator, which takes dense rows too.
    """

    name: ClassVar[str] = "sparse"
    family: type
    layout: str
    for_estimator: bool = False

    @classmethod
    def like(cls, matrix: Any, for_estimator: bool = False) -> "Sparse":
        """The matrix's own class, or CSR if that stores whole blocks or diagonals."""
        family = sparse.csr_array if isinstance(matrix, sparse.sparray) else sparse.csr_matrix
        layout = "csr" if matrix.format in ("bsr", "dia") else matrix.format
        return cls(family, layout, for_estimator)

    def from_matrix(self, matrix: np.ndarray, stored: Bools) -> Any:
        starts = np.concatenate([[0], np.cumsum(stored.sum(axis=1))]).astype(np.int32)
        places = np.nonzero(stored)[1].astype(np.int32)
        built = self.family((matrix[stored], places, starts), shape=matrix.shape)
        return built.asformat(self.layout)


@dataclass(frozen=True, eq=False)
class PandasFrame:
    """A pandas DataFrame with these column labels."""

    name: ClassVar[str] = "frame"
    labels: pd.Index

    def from_matrix(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, columns=self.labels, copy=False)

    def from_columns(self, columns: Sequence[Column], rows: Floats) -> pd.DataFrame:
        parts = {}
        for at, column in enumerate(columns):
            part = column.decode(rows[:, at])
            # pandas would guess a type for bare objects.
            parts[at] = pd.Series(part, dtype=object, copy=False) if part.dtype == object else part
        return pd.DataFrame(parts, copy=False).set_axis(self.labels, axis=1)


@dataclass(frozen=True, eq=False)
class NativeFrame:
    """Another library's data frame, with the names and types of the empty `template`."""

    name: ClassVar[str] = "frame"
    template: Any

    def from_matrix(self, matrix: np.ndarray) -> Any:
        like = nw.from_native(self.template, eager_only=True)
        columns = dict(zip(like.columns, np.ascontiguousarray(matrix.T), strict=True))
        return nw.from_dict(columns, backend=like.implementation).to_native()

    def from_columns(self, columns: Sequence[Column], rows: Floats) -> Any:
        template = nw.from_native(self.template, eager_only=True)
        parts = {}
        for column, like, numbers in zip(columns, template.iter_columns(), rows.T, strict=True):
            if column.levels is None:
                parts[like.name] = to_native(column.decode(numbers), like)
            else:
                codes, positions = np.unique(numbers, return_inverse=True)
                parts[like.name] = to_native(column.decode(codes), like)[positions]
        return nw.from_dict(parts).to_native()


Container: TypeAlias = Array | Sparse | PandasFrame | NativeFrame


@dataclass(frozen=True, eq=False)
class Format:
    """A container and its columns' types: which turn doubles into a model's input."""

    container: Container
    columns: tuple[Column, ...]

    @cached_property
    def shared_dtype(self) -> np.dtype | None:
        """The one NumPy type in which the model gets all columns, if there is one."""
        if any(column.levels is not None for column in self.columns):
            return None
        dtypes = {column.dtype for column in self.columns}
        if self.container.name != "frame":
            return np.result_type(*map(array_type, dtypes))
        dtype, *others = dtypes
        return dtype if isinstance(dtype, np.dtype) and not others else None

    @cached_property
    def text_codes(self) -> dict[int, dict[str, int]]:
        """Each coded column's codes by text, since a look-up is far faster than pandas."""
        return {
            at: {value: code for code, value in enumerate(np.asarray(column.levels, object))}
            for at, column in enumerate(self.columns)
            if column.levels is not None
        }

    def decode(self, rows: Floats) -> Any:
        """Rows in this format, which may share their memory."""
        container = self.container
        if isinstance(container, Sparse):
            return container.from_matrix(self._as_matrix(self.numbers(rows)), rows != 0)
        if self.shared_dtype is None:
            return container.from_columns(self.columns, rows)
        return container.from_matrix(self._as_matrix(rows))

    def numbers(self, rows: Floats) -> Floats:
        """The rows with 0 for each stored zero of a sparse matrix."""
        is_sparse = isinstance(self.container, Sparse)
        return np.where(rows == STORED_ZERO, 0.0, rows) if is_sparse else rows

    def holds(self, rows: Floats) -> Bools:
        """Which rows the columns' types hold exactly."""
        held = np.ones(len(rows), dtype=bool)
        for dtype, positions in self._narrow.items():
            held &= fits(self.numbers(rows[:, positions]), dtype).all(axis=1)
        return held

    @cached_property
    def between(self) -> "Format":
        """The format of rows that this one does not hold, which has doubles for all floats.

        Integers stay in the columns that are whole, since they may be a model's categories.
        """
        columns = (each.as_doubles() if each.dtype.kind == "f" else each for each in self.columns)
        return Format(self.container, tuple(columns))

    @property
    def is_narrow(self) -> bool:
        """Whether some doubles do not fit."""
        return bool(self._narrow)

    @cached_property
    def _narrow(self) -> dict[DType, list[int] | slice]:
        """The positions of the numeric columns, for each type that is not double."""
        if self.shared_dtype is not None:
            return {} if self.shared_dtype == DOUBLE else {self.shared_dtype: slice(None)}
        found: dict[DType, Any] = {}
        for at, column in enumerate(self.columns):
            if column.levels is None and numpy_type(column.dtype) != DOUBLE:
                found.setdefault(column.dtype, []).append(at)
        return found

    def _as_matrix(self, numbers: Floats) -> Any:
        if self.shared_dtype is not None:
            return Column(self.shared_dtype).decode(numbers)
        raise ValueError(
            "A sparse table holds only numbers, and no integers above 2**53. "
            "Convert the background and the sample with .astype(float)."
        )
