"""One column of a table as doubles: its own numbers, or a code for each distinct value."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from tdaxai.compiled import Bools, Floats, Ints

DOUBLE = np.dtype(np.float64)
LARGEST_EXACT_INTEGER = 2**53

DType: TypeAlias = np.dtype | ExtensionDtype
Values: TypeAlias = np.ndarray | ExtensionArray


class Column(NamedTuple):
    """How one column is stored: as its numbers, or as positions in `levels`."""

    dtype: DType
    levels: Any = None

    def decode(self, numbers: Floats) -> Values:
        """The values that the numbers stand for, as doubles if the type cannot hold them all."""
        if self.levels is not None:
            return self.levels.take(numbers.astype(np.intp))
        return cast(numbers, self.widened_for(numbers).dtype)

    def widened_for(self, numbers: Floats) -> "Column":
        """This numeric column if its type holds the numbers, else a column of doubles."""
        if self.dtype == DOUBLE or fits(numbers, self.dtype).all():
            return self
        return self.as_doubles()

    def as_doubles(self) -> "Column":
        """This numeric column in double precision, still nullable or sparse if it was."""
        return Column(with_numpy_type(self.dtype, DOUBLE))


def holds_numbers(dtype: DType) -> bool:
    """Whether a type's values are booleans, integers or floats."""
    return dtype.kind in "biuf"


def is_nullable(dtype: DType) -> bool:
    """Whether a numeric type marks a missing value apart from its numbers."""
    return not isinstance(dtype, np.dtype | pd.SparseDtype)


def numpy_type(dtype: Any) -> np.dtype:
    """The NumPy type of a numeric type's values."""
    if isinstance(dtype, np.dtype):
        return dtype
    return dtype.numpy_dtype if is_nullable(dtype) else dtype.subtype


def with_numpy_type(dtype: DType, wanted: np.dtype) -> DType:
    """A type that is nullable or sparse as `dtype` is, for values of the wanted NumPy type."""
    if numpy_type(dtype) == wanted:
        return dtype
    if isinstance(dtype, pd.SparseDtype):
        return dtype.update_dtype(wanted)
    return with_nulls(wanted) if is_nullable(dtype) else wanted


def array_type(dtype: DType) -> np.dtype:
    """A numeric type's counterpart in an array, where NaN stands for a null."""
    return DOUBLE if is_nullable(dtype) and dtype.kind != "f" else numpy_type(dtype)


def with_nulls(dtype: DType) -> DType:
    """The nullable counterpart of a numeric type. pandas has none for float16."""
    if is_nullable(dtype):
        return dtype
    return pd.array(np.zeros(0, np.float32 if dtype == np.float16 else numpy_type(dtype))).dtype


def common_type(first: DType, second: DType) -> DType:
    """The numeric type that holds the values of both, which is nullable if either is."""
    if first == second:
        return first
    wanted = np.promote_types(numpy_type(first), numpy_type(second))
    return with_numpy_type(second if is_nullable(second) else first, wanted)


def fits(numbers: Floats, dtype: DType) -> Bools:
    """Which doubles a numeric type holds exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        is_same = numbers.astype(numpy_type(dtype)) == numbers
    return is_same | np.isnan(numbers) if dtype.kind == "f" or is_nullable(dtype) else is_same


def cast(numbers: Floats, dtype: DType) -> Values:
    """Doubles in a type that holds them."""
    if isinstance(dtype, np.dtype):
        return numbers.astype(dtype, copy=False)
    if not is_nullable(dtype):
        return pd.array(numbers.astype(numpy_type(dtype)), dtype=dtype)
    is_missing = np.isnan(numbers)
    values = pd.array(np.where(is_missing, 0, numbers).astype(numpy_type(dtype)), dtype=dtype)
    values[is_missing] = pd.NA
    return values


def to_matrix(frame: pd.DataFrame, is_number: Bools) -> Floats:
    """A new matrix with a frame's numeric columns, and zeros in the others."""
    matrix = np.zeros(frame.shape)
    if is_number.all():
        matrix[:] = frame.to_numpy(np.float64, na_value=np.nan)
    elif is_number.any():
        matrix[:, is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan)
    return matrix


def too_large(dtypes: list[DType], matrix: Floats) -> Bools:
    """Which columns have integers that a double would round."""
    found = np.array([dtype.kind in "iu" for dtype in dtypes])
    found[found] = (np.abs(matrix[:, found]) >= LARGEST_EXACT_INTEGER).any(axis=0)
    return found


def encode(values: pd.Series) -> tuple[Ints, Column]:
    """A code per value, in order of first appearance, and the column that decodes them."""
    try:
        codes = pd.factorize(values)[0]
    except TypeError as error:
        raise TypeError(f"Column {values.name!r} must hold single values ({error}).") from None
    if values.dtype == object:
        # An encoder tells None from NaN, so each kind of missing value keeps a code.
        kinds = np.array([type(value).__name__ for value in values[codes < 0]])
        codes[codes < 0] = -1 - pd.factorize(kinds)[0]
    codes = pd.factorize(codes)[0]
    is_bare = isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM"
    levels = values.to_numpy() if is_bare else values.array
    return codes, Column(values.dtype, levels.take(np.unique(codes, return_index=True)[1]))


def extend(column: Column, values: pd.Series, label: Any) -> tuple[Any, Column]:
    """Samples' values as numbers or codes of a background's column, which gains new levels."""
    try:
        if column.levels is None:
            return [np.nan if pd.isna(value) else float(value) for value in values], column
        known = pd.Series(column.levels, dtype=column.dtype)
        both = np.concatenate([known.to_numpy(object), values.to_numpy(object)])
        dtype = _type_with_room(column.dtype, values)
        codes, extended = encode(pd.Series(both, dtype=dtype, name=label))
        return codes[len(column.levels) :], extended
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"Column {label!r} is {column.dtype} in the background, and the sample's value does "
            f"not fit: {error}. Give both the same type."
        ) from None


def _type_with_room(dtype: DType, values: pd.Series) -> DType:
    """A coded column's type, with room for new categories, nulls or a finer unit of time."""
    if isinstance(dtype, pd.CategoricalDtype):
        seen = pd.Index(values.dropna().to_numpy(object)).unique()
        unseen = seen.difference(dtype.categories, sort=False)
        if len(unseen):
            return pd.CategoricalDtype(dtype.categories.append(unseen), dtype.ordered)
    if isinstance(dtype, pd.StringDtype):
        for value in values.dropna():
            if not isinstance(value, str):
                raise TypeError(f"{value!r} is not text")
    if dtype.kind in "iu" and values.isna().any():
        return with_nulls(dtype)
    if dtype.kind in "mM" and values.dtype.kind == dtype.kind:
        both = pd.concat([pd.Series(dtype=dtype), values]).dtype
        if both.kind == dtype.kind and (values != values.astype(dtype))[values.notna()].any():
            return both
    return dtype
