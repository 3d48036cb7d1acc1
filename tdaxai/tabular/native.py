"""The data frames of other libraries, such as Polars and PyArrow, to and from pandas columns.

These libraries tell a null from NaN. A numeric column with nulls becomes one of pandas' nullable
types, and a column with both becomes objects, with None for a null.
"""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from tdaxai.tabular.columns import holds_numbers, is_nullable, numpy_type


def as_native_frame(data: Any, role: str) -> nw.DataFrame[Any] | None:
    """A data frame that is not pandas', collected if it is lazy. None for anything else."""
    if isinstance(data, pd.DataFrame):
        return None
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    if isinstance(frame, nw.DataFrame):
        return frame
    if hasattr(data, "columns"):
        raise TypeError(
            f"The {role} is a {type(data).__name__}, whose columns cannot be read. "
            "Convert it to a pandas or Polars DataFrame, or to a PyArrow Table."
        )
    return None


def to_pandas(frame: nw.DataFrame[Any]) -> pd.DataFrame:
    """The same values in pandas, where every difference between them is kept."""
    return pd.DataFrame({series.name: _to_pandas(series) for series in frame.iter_columns()})


def to_native(values: Any, like: nw.Series[Any]) -> nw.Series[Any]:
    """A pandas column in the library of `like`. All but numbers take its exact type too."""
    library = like.implementation
    if holds_numbers(values.dtype):
        if not is_nullable(values.dtype):
            return nw.new_series(like.name, np.ascontiguousarray(values), backend=library)
        filled = values.to_numpy(numpy_type(values.dtype), na_value=0)
        series = nw.new_series(like.name, filled, backend=library)
        nulls = np.flatnonzero(values.isna())
        return series.scatter(nulls.tolist(), [None] * len(nulls)) if len(nulls) else series
    if values.dtype == object and not like.dtype.is_float():
        values = np.where(pd.isna(values), np.array(None), values)
    if library.is_pyarrow():
        pyarrow = library.to_native_namespace()
        array = pyarrow.array(values, like.to_native().type, from_pandas=values.dtype != object)
        return nw.from_native(pyarrow.chunked_array([array]), series_only=True).alias(like.name)
    if values.dtype.kind in "mM":
        zone = getattr(values.dtype, "tz", None)
        instants = values.tz_convert(None) if zone else values
        series = nw.new_series(like.name, np.asarray(instants), backend=library)
        return series.cast(like.dtype)
    if isinstance(values, pd.Categorical):
        labels = pd.Series(values).to_numpy(object, na_value=None).tolist()
        texts = nw.new_series(like.name, labels, nw.String(), backend=library)
        return texts.cast(nw.Enum(values.categories))
    # A narwhals type does not say all, such as which categories two Polars columns share.
    empty = like.to_native()
    native = type(empty)(values.tolist(), dtype=empty.dtype)
    return nw.from_native(native, series_only=True).alias(like.name)


def _to_pandas(series: nw.Series[Any]) -> pd.Series:
    dtype = series.dtype
    is_number = dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128))
    if is_number or dtype == nw.Boolean:
        if not series.null_count():
            return pd.Series(series.to_numpy())
        present = series.drop_nulls().to_numpy()
        if not np.isnan(present).any() and present.dtype != np.float16:
            positions = np.where(series.is_null(), -1, np.cumsum(~series.is_null().to_numpy()) - 1)
            return pd.Series(pd.array(present).take(positions, allow_fill=True))
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(series.to_list(), dtype.categories))
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        return series.to_native().to_pandas()
    if dtype in (nw.Datetime, nw.Duration):
        instants = pd.Series(series.to_numpy())
        zone = getattr(dtype, "time_zone", None)
        return instants.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else instants
    return pd.Series(series.to_list(), dtype=object)
