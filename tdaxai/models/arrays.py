"""Conversions between the containers that models take and plain arrays."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tdaxai.compiled import Floats


def dense(array: Any) -> Floats:
    """An output or a fitted attribute as a dense array of doubles."""
    if isinstance(array, pd.DataFrame):
        return array.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.asarray(array.toarray() if sparse.issparse(array) else array, dtype=np.float64)


def with_names(rows: Any, names: Sequence[Hashable] | None) -> Any:
    """Give a bare array the column names that a step was fitted with."""
    if names is not None and isinstance(rows, np.ndarray) and rows.shape[1:] == (len(names),):
        return pd.DataFrame(rows, columns=list(names), copy=False)
    return rows


def frame_as_pandas(rows: Any) -> Any:
    """Another library's data frame as one of pandas. Anything else is left as it is."""
    if isinstance(rows, pd.DataFrame | np.ndarray) or not nw.dependencies.is_into_dataframe(rows):
        return rows
    columns = {}
    for column in nw.from_native(rows, eager_only=True).iter_columns():
        if column.dtype in (nw.Categorical, nw.Enum):
            labels = column.dtype.categories if isinstance(column.dtype, nw.Enum) else None
            columns[column.name] = pd.Categorical(column.to_list(), labels)
        else:
            columns[column.name] = column.to_numpy()
    return pd.DataFrame(columns)


def for_both_classes(margins: Floats) -> Floats:
    """The single margin m of two classes, or weights that give it, as the columns (-m, m)."""
    return np.concatenate([-margins, margins], axis=-1)
