"""A background and its samples as doubles, in one format that holds them both."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdaxai.compiled import Bools, Floats
from tdaxai.tabular.columns import (
    DOUBLE,
    Column,
    DType,
    array_type,
    common_type,
    encode,
    extend,
    holds_numbers,
    is_nullable,
    to_matrix,
    too_large,
    with_nulls,
)
from tdaxai.tabular.containers import (
    STORED_ZERO,
    Array,
    Container,
    Format,
    NativeFrame,
    PandasFrame,
    Sparse,
)
from tdaxai.tabular.ends import End
from tdaxai.tabular.given import Given

if TYPE_CHECKING:
    from tdaxai.tabular.table import Table


def read_background(
    given: Given, fitted: tuple[Any, ...] | None, width: int | None, ignores_names: bool
) -> tuple[Floats, Format]:
    """A background's read-only matrix and its format, for a model with these names and width."""
    container = _choose_container(given, fitted, width, ignores_names)
    dtypes = _own_types(given, container)
    is_number = np.array([holds_numbers(dtype) for dtype in dtypes])
    rows = to_matrix(given.frame, is_number)
    columns = [Column(dtype) for dtype in dtypes]
    for at in np.flatnonzero(~is_number | too_large(dtypes, rows)):
        rows[:, at], columns[at] = encode(given.frame.iloc[:, at])
    if isinstance(container, Sparse):
        _mark_stored_zeros(rows, given.stored)
    rows.setflags(write=False)
    return rows, Format(container, tuple(columns))


def join_samples(table: "Table", samples: Any) -> tuple["Table", Floats]:
    """The table with room for the samples' values and types, and the samples' matrix."""
    given = _match_columns(table, Given.read(samples, "sample"))
    if given.named and not table.names:
        table = _with_names(table, given.frame.columns)
    if given.stored is not None and table.form != "sparse":
        table = _as_sparse(table, given.stored)
    dtypes = _own_types(given, table.format.container)
    is_number = np.array([holds_numbers(dtype) for dtype in dtypes]) & ~table.coded
    matrix = to_matrix(given.frame, is_number)
    for at in np.flatnonzero(too_large(dtypes, matrix)).tolist():
        column = Column(common_type(table.columns[at].dtype, dtypes[at]))
        table = _with_codes(table, at, pd.Series(column.decode(table.rows[:, at])))
    is_null = np.zeros(len(dtypes), dtype=bool)
    if isinstance(table.format.container, NativeFrame):
        table, is_null = _keep_nulls_apart(table, given)
    columns = _encode_others(table, given, np.flatnonzero(~is_number | table.coded), matrix)

    # A row of a frame with several types has lost them, and a dict never had any.
    has_one_type = table.format.shared_dtype is not None
    is_typed = given.kind == "frame" or (given.kind == "array" and has_one_type)
    widens = is_typed or table.form != "frame"
    for at, column in enumerate(columns):
        if column.levels is None:
            dtype = column.dtype
            if widens and is_number[at]:
                dtype = common_type(dtype, dtypes[at])
            if is_null[at]:
                dtype = with_nulls(dtype)
            columns[at] = Column(dtype).widened_for(matrix[:, at])
    shared = Format(table.format.container, tuple(columns))
    if table.form == "sparse":
        _mark_stored_zeros(matrix, given.stored)
    has_own_form = is_typed or _stays_dense(given, shared.container)
    own = _own_end(given, dtypes, shared, matrix) if has_own_form and len(matrix) else None
    return replace(table, format=shared, ends=_ends(table, shared, own)), matrix


def _choose_container(
    given: Given, fitted: tuple[Any, ...] | None, width: int | None, ignores_names: bool
) -> Container:
    labels = given.frame.columns
    if given.stored is not None:
        return Sparse.like(given.stored, for_estimator=bool(width))
    if ignores_names and _converts_to_array(given):
        return Array(for_estimator=True)
    if given.native is not None:
        return NativeFrame(given.native[:0, list(labels)].to_native())
    if fitted and not given.named:
        return PandasFrame(pd.Index(fitted))
    return PandasFrame(labels) if given.named or given.kind == "frame" else Array()


def _converts_to_array(given: Given) -> bool:
    """Whether an estimator that was fitted without names can get this table as an array.

    It would make one itself, after a warning at every call about the names.
    """
    if not given.named:
        return given.kind != "frame"
    dtypes = given.frame.dtypes
    if given.native is not None:
        return all(map(holds_numbers, dtypes))
    has_categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes)
    return not has_categories and all(isinstance(label, str) for label in given.frame.columns)


def _own_types(given: Given, container: Container) -> list[DType]:
    """The types of a table's columns, once it is in the model's container."""
    dtypes = given.frame.dtypes.tolist()
    keeps_nulls = NativeFrame if given.native is not None else NativeFrame | PandasFrame
    if not isinstance(container, keeps_nulls):
        dtypes = [array_type(dtype) if holds_numbers(dtype) else dtype for dtype in dtypes]
    is_converted = container == Array(for_estimator=True) and (given.named or given.kind == "frame")
    if is_converted and all(dtype.kind in "biu" for dtype in dtypes):
        # LightGBM reads a frame of integers as doubles, but an array of them as float32.
        return [dtype if dtype.kind == "b" else DOUBLE for dtype in dtypes]
    return dtypes


def _match_columns(table: "Table", given: Given) -> Given:
    """The samples with their columns in the table's order."""
    if table.reordered and not given.named:
        raise ValueError(
            "The background and the model order their columns differently, so a sample "
            "without names could follow either. Pass a Series or a DataFrame."
        )
    own = list(table.names or range(len(table.columns)))
    labels = given.frame.columns
    is_by_name = given.named and table.names
    if given.labelled and not is_by_name and len(own) == len(labels) and set(own) == set(labels):
        return replace(given, frame=given.frame[own], labelled=False)  # numbers are labels too
    return given.align(table.names, len(table.columns), "sample")


def _with_names(table: "Table", labels: pd.Index) -> "Table":
    """A table without names, with those of a sample."""
    if table.form == "frame" and not table.ends:
        table = replace(table, format=Format(PandasFrame(labels), table.columns))
    return replace(table, names=tuple(labels))


def _as_sparse(table: "Table", stored: Any) -> "Table":
    """A dense table in the container of a sparse sample, as only that has absent entries."""
    if table.coded.any():
        raise ValueError(
            "The sample is sparse, but the background has text, categories or other values that "
            "a sparse matrix cannot hold. Give both the same form."
        )
    rows = _with_zeros_stored(table.rows)
    columns = tuple(Column(array_type(column.dtype)) for column in table.columns)
    dense = table.ends or (End(table.rows, table.format, table.rows),)
    ends = tuple(replace(end, rows=_with_zeros_stored(end.rows)) for end in dense)
    return replace(table, rows=rows, format=Format(Sparse.like(stored), columns), ends=ends)


def _stays_dense(given: Given, container: Container) -> bool:
    """Whether these are dense samples that reach the model so, although the table is sparse.

    A pipeline's steps may drop the stored zeros of a sparse matrix, which XGBoost notices.
    """
    return isinstance(container, Sparse) and container.for_estimator and given.stored is None


def _with_zeros_stored(dense: Floats) -> Floats:
    rows = np.array(dense)
    _mark_stored_zeros(rows, None)
    rows.setflags(write=False)
    return rows


def _mark_stored_zeros(matrix: Floats, stored: Any) -> None:
    """Mark the zeros that a sparse matrix stores. A dense one, given as None, stores them all."""
    if stored is None:
        matrix[matrix == 0] = STORED_ZERO
        return
    entries = stored.tocsr().tocoo()
    is_zero = entries.data == 0
    cells = entries.row[is_zero], entries.col[is_zero]
    matrix[cells] = np.where(matrix[cells] == 0, STORED_ZERO, matrix[cells])


def _with_codes(table: "Table", at: int, values: pd.Series) -> "Table":
    """The table with codes for one column, whose background holds these values."""
    rows = np.array(table.rows)
    columns = list(table.columns)
    rows[:, at], columns[at] = encode(values)
    rows.setflags(write=False)
    return replace(table, rows=rows, format=Format(table.format.container, tuple(columns)), ends=())


def _keep_nulls_apart(table: "Table", given: Given) -> tuple["Table", Bools]:
    """The table with codes where it would hold both nulls and NaN, and the samples' null columns.

    The matrix has one NaN for both. A NaN from pandas or NumPy, which have no nulls, is read as
    the background's kind of missing value.
    """
    is_typed = given.kind != "plain"
    is_null = np.zeros(len(table.columns), dtype=bool)
    for at in np.flatnonzero(given.frame.isna().any().to_numpy() & ~table.coded).tolist():
        column = table.columns[at]
        values = given.frame.iloc[:, at]
        missing = values[values.isna()]
        is_nan = np.array([isinstance(value, float) for value in missing.astype(object)])
        has_nulls = is_nullable(column.dtype)
        if given.native is None and (column.dtype.kind != "f" or (has_nulls and is_typed)):
            is_nan[:] = False
        has_nan = not has_nulls and np.isnan(table.rows[:, at]).any()
        is_null[at] = not is_nan.all()
        if (has_nulls or is_null[at]) and (has_nan or is_nan.any()):
            blank = None if has_nulls else np.nan
            known = np.where(np.isnan(table.rows[:, at]), np.array(blank), table.rows[:, at])
            table = _with_codes(table, at, pd.Series(known, dtype=object))
    return table, is_null


def _encode_others(table: "Table", given: Given, others: Any, matrix: Floats) -> list[Column]:
    """Fill the columns of the matrix that are not plain numbers. Returns all columns."""
    columns = list(table.columns)
    cells = given.frame.iloc[:, others].to_numpy(object).T if len(others) else ()
    for at, values in zip(others.tolist(), cells, strict=True):
        known = table.format.text_codes.get(at, {})
        if all(type(value) is str and value in known for value in values):
            matrix[:, at] = [known[value] for value in values]
            continue
        series = given.frame.iloc[:, at]
        if holds_numbers(series.dtype) and is_nullable(series.dtype):
            series = pd.Series(series.to_numpy(object, na_value=None), dtype=object)
        label = table.names[at] if table.names else at
        matrix[:, at], columns[at] = extend(columns[at], series, label)
    return columns


def _own_end(given: Given, dtypes: list[DType], shared: Format, matrix: Floats) -> End:
    """The samples in their own numeric types, and with their own list of categories."""
    is_native = isinstance(shared.container, NativeFrame)
    is_same_kind = shared.container.name == "frame" and is_native == (given.native is not None)
    columns = list(shared.columns)
    rows = own_rows = np.array(matrix)
    for at, (column, dtype) in enumerate(zip(shared.columns, dtypes, strict=True)):
        if column.levels is None and holds_numbers(dtype):
            is_foreign_null = is_native and not is_same_kind and is_nullable(column.dtype)
            columns[at] = column if is_foreign_null else Column(dtype)
        elif is_same_kind and _lists_other_categories(column.dtype, dtype):
            own_rows = np.array(rows) if own_rows is rows else own_rows
            own_rows[:, at], columns[at] = encode(given.frame.iloc[:, at])
    if _stays_dense(given, shared.container):
        return End(rows, Format(Array(), tuple(columns)), shared.numbers(rows))
    return End(rows, Format(shared.container, tuple(columns)), own_rows)


def _ends(table: "Table", shared: Format, samples: End | None) -> tuple[End, ...]:
    """The samples and the background in their own formats, unless all are the shared one."""
    ends = table.ends
    if not ends and table.is_typed:
        ends = (End(table.rows, table.format, table.rows),)
    if samples is not None:
        ends = (samples, *ends)
    return () if all(_has_types_of(end.format, shared) for end in ends) else ends


def _has_types_of(first: Format, second: Format) -> bool:
    if first.container.name != second.container.name:
        return False
    if first.shared_dtype is not None and second.shared_dtype is not None:
        return bool(first.shared_dtype == second.shared_dtype)
    return all(
        one.dtype is other.dtype
        or (one.dtype == other.dtype and not _lists_other_categories(one.dtype, other.dtype))
        for one, other in zip(first.columns, second.columns, strict=True)
    )


def _lists_other_categories(first: DType, second: DType) -> bool:
    """pandas calls two categorical types equal whatever their order, but their codes differ."""
    if isinstance(first, pd.CategoricalDtype) and isinstance(second, pd.CategoricalDtype):
        return first.ordered != second.ordered or not first.categories.equals(second.categories)
    return False
