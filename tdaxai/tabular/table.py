"""Tables as users have them, to and from one matrix of doubles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tdaxai.compiled import Bools, Floats, Ints

BATCH_CELLS = 2**21
MAX_SPARSE_CELLS = 2**28
LARGEST_EXACT_INTEGER = 2**53


class Column(NamedTuple):
    """How one column is stored: as its numbers, or as positions in `levels`."""

    dtype: Any
    levels: Any = None

    def decode(self, numbers: Floats) -> Any:
        """The values that the numbers stand for."""
        if self.levels is None:
            return _cast(numbers, self.dtype)
        return self.levels.take(numbers.astype(np.intp))


@dataclass(frozen=True, eq=False)
class Table:
    """A background as a matrix of doubles, and the way back to the form that the model takes.

    Numbers and booleans stand for themselves, with NaN where one is missing. Anything else (text,
    categories, dates, integers too large for a double) has a code per value, missing or not.

    Attributes
    ----------
    rows : ndarray
        The background, read-only.
    names : tuple or None
        The columns' labels, in the order of the model if it knows them, else of the background.
    form : {"array", "frame", "sparse"}
        What `decode` returns.

    Examples
    --------
    >>> table = Table.read(pd.DataFrame({"age": [30, 40], "town": ["Oslo", "Bern"]}))
    >>> table, sample = table.with_sample({"town": "Lima", "age": 35})
    >>> table.decode(hybrids(sample, table.rows, [0, 1], [[True, False], [False, True]]))
       age  town
    0   35  Oslo
    1   40  Lima
    """

    rows: Floats
    names: tuple[Any, ...] | None
    form: str
    columns: tuple[Column, ...]
    reordered: bool = False

    @classmethod
    def read(
        cls, background: Any, fitted: tuple[Any, ...] | None = None, width: int | None = None
    ) -> "Table":
        """Read one row or many, for a model that may know its columns' names and number."""
        frame, named = _as_frame(background, "background")
        if not frame.size:
            raise ValueError(f"The background has shape {frame.shape}. It needs at least one row.")
        given = list(frame.columns)
        frame = _align(frame, named, fitted, width, "background")
        form = "frame" if named or fitted else "sparse" if sparse.issparse(background) else "array"
        names = tuple(frame.columns) if named else fitted
        if isinstance(background, pd.DataFrame):
            form = "frame"
        if named and width and not fitted and all(isinstance(name, str) for name in given):
            form = "array"  # scikit-learn warns about names that it was not fitted with
        is_number = np.array([_holds_numbers(dtype) for dtype in frame.dtypes])
        rows = _to_matrix(frame, is_number)
        columns = [Column(getattr(dtype, "subtype", dtype)) for dtype in frame.dtypes]
        for at in np.flatnonzero(~is_number | _too_large(frame, rows)):
            rows[:, at], columns[at] = _encode(frame.iloc[:, at])
        rows.setflags(write=False)
        reordered = named and [name for name in given if name in frame] != list(frame.columns)
        return cls(rows, names, form, tuple(columns), reordered)

    def with_samples(self, samples: Any) -> tuple["Table", Floats]:
        """This table with room for values that only the samples have, and the samples' matrix."""
        if self._takes_as_is(samples):
            return self, np.array(samples, ndmin=2, order="C")
        frame, named = _as_frame(samples, "sample")
        if self.reordered and not named:
            raise ValueError(
                "The background and the model order their columns differently, so a sample "
                "without names could follow either. Pass a Series or a DataFrame."
            )
        own = list(self.names or range(len(self.columns)))
        is_labelled = isinstance(samples, pd.Series | pd.DataFrame) and len(own) == frame.shape[1]
        if is_labelled and not (named and self.names) and set(own) == set(frame.columns):
            frame = frame[own]  # column numbers are labels too
            named = False
        frame = _align(frame, named, self.names, len(self.columns), "sample")
        names = self.names or (tuple(frame.columns) if named else None)
        labels = names or range(len(self.columns))
        is_number = np.array([_holds_numbers(dtype) for dtype in frame.dtypes]) & ~self.coded
        matrix = _to_matrix(frame, is_number)
        too_large = _too_large(frame, matrix)
        rows = self.rows
        columns = list(self.columns)
        for at in np.flatnonzero(too_large):
            rows = np.array(rows)
            rows[:, at], columns[at] = _encode(pd.Series(columns[at].decode(rows[:, at])))
        others = np.flatnonzero(~is_number | too_large)
        cells = frame.iloc[:, others].to_numpy(object).T if len(others) else ()
        for at, values in zip(others, cells, strict=True):
            known = self._text_codes.get(int(at), {})
            if all(type(value) is str and value in known for value in values):
                matrix[:, at] = [known[value] for value in values]
            else:
                matrix[:, at], columns[at] = _extend(columns[at], frame.iloc[:, at], labels[at])
        # One row of a DataFrame has lost its columns' types, so it says nothing about them.
        is_typed = self.form != "frame" or isinstance(samples, pd.DataFrame)
        given = frame.dtypes.tolist() if is_typed else [column.dtype for column in columns]
        for index, column in enumerate(columns):
            if column.levels is None and column.dtype != np.float64:
                dtype = _common_type(column.dtype, given[index])
                columns[index] = Column(_cast(matrix[:, index], dtype).dtype)
        return replace(self, rows=rows, names=names, columns=tuple(columns)), matrix

    def with_sample(self, sample: Any) -> tuple["Table", Floats]:
        """As `with_samples`, for exactly one row."""
        table, matrix = self.with_samples(sample)
        if len(matrix) != 1:
            raise ValueError(f"A sample is one row, not {len(matrix)}. Use explain_many for those.")
        return table, matrix[0]

    @cached_property
    def coded(self) -> Bools:
        """Which columns hold codes, between which nothing lies."""
        return np.array([column.levels is not None for column in self.columns])

    @property
    def categorical(self) -> Bools:
        """Which columns are discrete by their type: the coded and the boolean ones."""
        return self.coded | [column.dtype.kind == "b" for column in self.columns]

    @property
    def batch_size(self) -> int:
        """How many rows to give a model at once."""
        return int(np.clip(BATCH_CELLS // len(self.columns), 1, 2**15))

    def decode(self, rows: Floats) -> Any:
        """Rows in the model's form, which may share their memory.

        A column comes as doubles if its type cannot hold the numbers, such as 0.5 for an integer.
        """
        if self._shared_dtype is None:
            parts = [column.decode(rows[:, at]) for at, column in enumerate(self.columns)]
            if self.form == "frame":
                frame = pd.DataFrame(dict(enumerate(map(_unguessed, parts))), copy=False)
                return frame.set_axis(self._index, axis=1)
            kind = object if self.coded.any() else np.float64
            rows = np.column_stack([np.asarray(part, dtype=kind) for part in parts])
        else:
            rows = _cast(rows, self._shared_dtype)
        if self.form == "frame":
            return pd.DataFrame(rows, columns=self._index, copy=False)
        return sparse.csr_matrix(rows) if self.form == "sparse" else rows

    def apply(self, function: Callable[[Any], Floats], rows: Floats) -> Floats:
        """A function such as `Model.scores` on decoded copies of the rows, a batch at a time."""
        size = self.batch_size
        batches = (rows[at : at + size].copy() for at in range(0, len(rows), size))
        return np.concatenate([function(self.decode(batch)) for batch in batches])

    def show(self, row: Floats) -> Any:
        """One row's values for a reader: doubles if all are numbers, else objects."""
        values = row.astype(object if self.coded.any() else np.float64)
        for at in np.flatnonzero(self.coded):
            values[at] = self.columns[at].levels[int(row[at])]
        return values

    def _takes_as_is(self, samples: Any) -> bool:
        """Whether these are doubles for a table of doubles, which need no trip through pandas."""
        return (
            type(samples) is np.ndarray
            and samples.shape[-1:] == (len(self.columns),)
            and samples.ndim <= 2
            and samples.dtype == np.float64
            and self._shared_dtype is not None
            and self._shared_dtype == np.float64
            and not self.reordered
        )

    @cached_property
    def _text_codes(self) -> dict[int, dict[Any, int]]:
        """Each coded column's codes by value, since looking up text is far faster than pandas."""
        levels = {at: self.columns[at].levels for at in np.flatnonzero(self.coded).tolist()}
        return {
            at: {value: code for code, value in enumerate(np.asarray(values, object))}
            for at, values in levels.items()
        }

    @cached_property
    def _shared_dtype(self) -> Any:
        dtype, *others = {column.dtype for column in self.columns}
        return None if others or self.coded.any() or not _is_numpy(dtype) else dtype

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names or range(len(self.columns)))


def differs(sample: Floats, rows: Floats) -> Bools:
    """Where rows differ from the sample. NaN equals NaN."""
    return np.where(np.isnan(sample), ~np.isnan(rows), rows != sample)


def hybrids(sample: Floats, rows: Floats, references: Ints, coalitions: Bools) -> Floats:
    """A row per coalition: its members come from the sample, the rest from its reference row."""
    return np.where(coalitions, sample, rows[references])


def split_rows(samples: Any) -> list[Any]:
    """A table as a list of its rows, each of which keeps its names and types."""
    if isinstance(samples, list | tuple) and all(np.ndim(row) for row in samples):
        return list(samples)
    frame, named = _as_frame(samples, "sample")
    if named:
        return [frame.iloc[at : at + 1] for at in range(len(frame))]
    return list(frame.to_numpy())


def _as_frame(data: Any, role: str) -> tuple[pd.DataFrame, bool]:
    """Any table or single row as a DataFrame, and whether its columns came with names."""
    if isinstance(data, Mapping):
        is_row = not any(np.ndim(value) for value in data.values())
        data = [data] if is_row else pd.DataFrame(data)
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping | pd.Series):
        data = pd.DataFrame(list(data))
    if isinstance(data, pd.Series):
        dtype = data.dtype if _holds_numbers(data.dtype) and _is_numpy(data.dtype) else object
        data = pd.DataFrame(data.to_numpy(dtype)[None], columns=data.index).infer_objects()
    if isinstance(data, pd.DataFrame):
        return data, not data.columns.equals(pd.RangeIndex(data.shape[1]))
    if hasattr(data, "columns"):
        return pd.DataFrame({name: np.asarray(data[name]) for name in data.columns}), True
    if sparse.issparse(data):
        if np.prod(data.shape, dtype=float) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"The sparse {role} has shape {data.shape}, and the limit is "
                f"{MAX_SPARSE_CELLS:,} cells, zeros included. Pass fewer rows."
            )
        data = data.toarray()
    if np.ma.isMaskedArray(data):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim == 0:
        raise TypeError(f"The {role} is a row or a table, not {type(data).__name__}.")
    if array.ndim > 2 or (array.ndim == 1 and array.size and np.ndim(array[0])):
        raise ValueError(f"The {role} must be one row, or rows of one length with a value each.")
    frame = pd.DataFrame(np.atleast_2d(array), copy=False)
    return frame.infer_objects() if array.dtype == object else frame, False


def _is_numpy(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype)


def _align(
    frame: pd.DataFrame, named: bool, names: Sequence[Any] | None, width: int | None, role: str
) -> pd.DataFrame:
    """The frame's columns in the order of `names`, or checked against `width`."""
    if not (named and names):
        width = len(names) if names else width
        if width not in (None, frame.shape[1]):
            raise ValueError(f"The {role} has {frame.shape[1]} columns, but {width} are expected.")
        return frame
    labels = list(frame.columns)
    if labels == list(names):
        return frame
    if frame.columns.has_duplicates or len(set(names)) < len(names):
        raise ValueError(f"The {role} cannot be matched by name, as names repeat. Rename them.")
    places = {_booster_name(label): at for at, label in enumerate(labels)}
    places |= {label: at for at, label in enumerate(labels)}
    missing = [name for name in names if name not in places]
    if missing:
        raise ValueError(
            f"The {role} lacks the columns {missing[:10]}. It has {labels[:10]}"
            f"{' and more' if len(labels) > 10 else ''}; columns are matched by name."
        )
    return frame.iloc[:, [places[name] for name in names]]


def _booster_name(label: Any) -> str:
    """Boosters turn labels into text, and LightGBM replaces their spaces."""
    return str(label).replace(" ", "_")


def _holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def _to_matrix(frame: pd.DataFrame, is_number: Bools) -> Floats:
    matrix = np.zeros(frame.shape)
    if is_number.all():
        matrix[:] = frame.to_numpy(np.float64, na_value=np.nan)
    elif is_number.any():
        matrix[:, is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan)
    return matrix


def _too_large(frame: pd.DataFrame, matrix: Floats) -> Bools:
    """Which columns have integers that a double would round."""
    found = np.array([dtype.kind in "iu" for dtype in frame.dtypes])
    found[found] = (np.abs(matrix[:, found]) >= LARGEST_EXACT_INTEGER).any(axis=0)
    return found


def _encode(values: pd.Series) -> tuple[Ints, Column]:
    """A code per value, in order of first appearance."""
    try:
        codes = pd.factorize(values)[0]
    except TypeError as error:
        raise TypeError(f"Column {values.name!r} must hold single values ({error}).") from None
    if values.dtype == object:
        # An encoder tells None from NaN, so each kind of missing value keeps a code.
        kinds = np.array([type(value).__name__ for value in values[codes < 0]])
        codes[codes < 0] = -1 - pd.factorize(kinds)[0]
    codes = pd.factorize(codes)[0]
    levels = values.to_numpy() if values.dtype == object else values.array
    return codes, Column(values.dtype, levels.take(np.unique(codes, return_index=True)[1]))


def _extend(column: Column, values: pd.Series, label: Any) -> tuple[Any, Column]:
    """Samples' values as numbers or codes of a background's column, which gains new levels."""
    try:
        if column.levels is None:
            return [np.nan if pd.isna(value) else float(value) for value in values], column
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            seen = pd.Index(values.dropna().to_numpy(object)).unique()
            unseen = seen.difference(dtype.categories, sort=False)
            if len(unseen):
                dtype = pd.CategoricalDtype(dtype.categories.append(unseen), dtype.ordered)
        known = pd.Series(column.levels, dtype=column.dtype)
        both = np.concatenate([known.to_numpy(object), values.to_numpy(object)])
        if isinstance(dtype, pd.StringDtype):
            for value in values.dropna():
                if not isinstance(value, str):
                    raise TypeError(f"{value!r} is not text")
        codes, extended = _encode(pd.Series(both, dtype=dtype, name=label))
        return codes[len(column.levels) :], extended
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {label!r} is {column.dtype} in the background, and the sample's value does "
            f"not fit: {error}. Give both the same type."
        ) from None


def _common_type(own: Any, given: Any) -> Any:
    """Integers wrap around and booleans do not add, so a sample's wider type is kept."""
    can_widen = _is_numpy(own) and own.kind in "biu" and _is_numpy(given) and given.kind in "iuf"
    return np.promote_types(own, given) if can_widen else own


def _cast(numbers: Floats, dtype: Any) -> Any:
    """Doubles in another type, if it holds them exactly."""
    if dtype == np.float64:
        return numbers
    nullable = not _is_numpy(dtype)
    present = numbers[~np.isnan(numbers)] if nullable else numbers
    with np.errstate(invalid="ignore", over="ignore"):
        cast = present.astype(dtype.numpy_dtype if nullable else dtype)
    fits = bool(((cast == present) | ((cast != cast) & (present != present))).all())
    if nullable:
        return pd.array(numbers, dtype=dtype if fits else "Float64")
    return cast if fits else numbers


def _unguessed(values: Any) -> Any:
    """pandas would guess a type for bare objects."""
    return pd.Series(values, dtype=object, copy=False) if values.dtype == object else values
