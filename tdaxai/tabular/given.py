"""Any table or single row that a user gives, read as a pandas frame and matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tdaxai.tabular.columns import holds_numbers
from tdaxai.tabular.native import as_native_frame, to_pandas

MAX_SPARSE_CELLS = 2**28


@dataclass(frozen=True, eq=False)
class Given:
    """A user's table, with what a pandas frame does not tell about it.

    Attributes
    ----------
    frame : DataFrame
        The values. It may share the user's memory.
    kind : {"frame", "array", "plain"}
        What had a dtype: each column, the whole (an array, a sparse matrix or a Series), or
        nothing (lists and dicts).
    labelled : bool
        Whether the columns came with labels, be they only their own positions.
    native : narwhals.DataFrame or None
        The table itself, if it is a data frame of another library.
    stored : sparse matrix or None
        The table itself, if it is sparse.
    """

    frame: pd.DataFrame
    kind: Literal["frame", "array", "plain"]
    labelled: bool = False
    native: nw.DataFrame[Any] | None = None
    stored: Any = None

    @classmethod
    def read(cls, data: Any, role: str) -> "Given":
        """Read one row or many. `role` is what an error calls them."""
        if sparse.issparse(data):
            matrix = _as_matrix(data)
            if np.prod(matrix.shape, dtype=float) > MAX_SPARSE_CELLS:
                raise ValueError(
                    f"The sparse {role} has shape {data.shape}, and the limit is "
                    f"{MAX_SPARSE_CELLS:,} cells, zeros included. Pass fewer rows."
                )
            return cls(pd.DataFrame(matrix.toarray(), copy=False), "array", stored=matrix)
        if isinstance(data, Mapping) and any(np.ndim(value) for value in data.values()):
            data = pd.DataFrame(data)
        if isinstance(data, pd.DataFrame):
            return cls(data, "frame", labelled=True)
        if isinstance(data, pd.Series):
            is_typed = isinstance(data.dtype, np.dtype) and holds_numbers(data.dtype)
            row = data.to_numpy(data.dtype if is_typed else object)
            frame = pd.DataFrame(row[None], columns=data.index).infer_objects()
            return cls(frame, "array" if is_typed else "plain", labelled=True)
        if isinstance(data, Mapping):
            data = [data]
        if _is_list_of(data, Mapping | pd.Series):
            _check_same_keys(data, role)
            frame = pd.DataFrame(list(data))
            is_typed = isinstance(data[0], pd.Series) and holds_numbers(data[0].dtype)
            return cls(frame, "array" if is_typed else "plain", labelled=True)
        native = as_native_frame(data, role)
        if native is not None:
            return cls(to_pandas(native), "frame", labelled=True, native=native)
        array = _as_array(data, role)
        frame = pd.DataFrame(array, copy=False)
        if array.dtype == object:
            return cls(frame.infer_objects(), "plain")
        return cls(frame, "array")

    @cached_property
    def named(self) -> bool:
        """Whether the columns have labels other than their positions."""
        return self.labelled and not self.frame.columns.equals(pd.RangeIndex(self.frame.shape[1]))

    def align(self, names: Sequence[Any] | None, width: int | None, role: str) -> "Given":
        """The columns in the order of `names`. Without names, their number is checked."""
        n_columns = self.frame.shape[1]
        if not (self.named and names):
            width = len(names) if names else width
            if width not in (None, n_columns):
                raise ValueError(f"The {role} has {n_columns} columns, but {width} are expected.")
            return self
        labels = list(self.frame.columns)
        if labels == list(names):
            return self
        if self.frame.columns.has_duplicates or len(set(names)) < len(names):
            raise ValueError(f"The {role} cannot be matched by name, as names repeat. Rename them.")
        places = {alias: at for at, label in enumerate(labels) for alias in _aliases(label)}
        places |= {label: at for at, label in enumerate(labels)}
        missing = [name for name in names if name not in places]
        if missing:
            raise ValueError(
                f"The {role} lacks the columns {missing[:10]}. It has {labels[:10]}"
                f"{' and more' if len(labels) > 10 else ''}; columns are matched by name."
            )
        return replace(self, frame=self.frame.iloc[:, [places[name] for name in names]])


def split_rows(samples: Any) -> list[Any]:
    """A table as a list of its rows, each of which keeps its container, names and types."""
    if isinstance(samples, list | tuple) and all(map(_is_row, samples)):
        return list(samples)
    if sparse.issparse(samples):
        matrix = _as_matrix(samples).tocsr()
        return [matrix[at : at + 1].asformat(samples.format) for at in range(matrix.shape[0])]
    native = as_native_frame(samples, "sample")
    if native is not None:
        return [native[at : at + 1].to_native() for at in range(len(native))]
    given = Given.read(samples, "sample")
    if given.kind == "frame":
        return [given.frame.iloc[at : at + 1] for at in range(len(given.frame))]
    if isinstance(samples, Mapping | pd.Series):
        return [samples]
    return list(_as_array(samples, "sample"))


def _check_same_keys(rows: Sequence[Any], role: str) -> None:
    """A key that only some rows have may be a missing value, or a mistake."""
    keys = set(rows[0].keys())
    for at, row in enumerate(rows):
        if differing := keys.symmetric_difference(row.keys()):
            raise ValueError(
                f"Rows 0 and {at} of the {role} differ in the keys {sorted(differing, key=str)}. "
                "Give each row every key, with None where a value is missing."
            )


def _is_row(value: Any) -> bool:
    return isinstance(value, Mapping) or np.ndim(value) > 0


def _is_list_of(data: Any, kind: Any) -> bool:
    is_list = isinstance(data, list | tuple) and len(data) > 0
    return is_list and all(isinstance(row, kind) for row in data)


def _as_matrix(data: Any) -> Any:
    """A row of a sparse array has only one axis."""
    return data.reshape(1, -1) if data.ndim == 1 else data


def _as_array(data: Any, role: str) -> np.ndarray:
    """Rows as a matrix. Lists become objects, so that each column can find its own type."""
    if _is_list_of(data, np.ndarray) and len({(row.shape, row.dtype) for row in data}) == 1:
        data = np.ma.stack(data)
    if np.ma.isMaskedArray(data):
        data = np.where(data.mask, np.nan, data.data) if np.ma.is_masked(data) else data.data
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim == 0:
        raise TypeError(f"The {role} is a row or a table, not {type(data).__name__}.")
    if array.ndim > 2 or (array.ndim == 1 and array.size and _is_row(array[0])):
        raise ValueError(f"The {role} must be one row, or rows of one length with a value each.")
    return np.atleast_2d(array)


def _aliases(label: Any) -> tuple[str, ...]:
    """The text that CatBoost, LightGBM and XGBoost make of a column's label."""
    levels = label if isinstance(label, tuple) else (label,)
    return str(label), str(label).replace(" ", "_"), " ".join(map(str, levels))
