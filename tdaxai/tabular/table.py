"""Tables as users have them, to and from one matrix of doubles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.tabular.columns import DOUBLE, Column, holds_numbers, numpy_type
from tdaxai.tabular.containers import Format
from tdaxai.tabular.ends import End
from tdaxai.tabular.given import Given, split_rows
from tdaxai.tabular.reading import join_samples, read_background

__all__ = ["BATCH_CELLS", "Table", "differs", "hybrids", "split_rows"]

BATCH_CELLS = 2**21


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
    format : Format
        The container, and types that hold the values of the background and of the samples.
    ends : tuple of End
        If those two differ in their types, each with its own, the latest samples first.
    is_typed : bool
        Whether the background had types of its own, which a list has not.
    reordered : bool
        Whether the background's columns were in another order than the model's.

    Examples
    --------
    >>> import pandas as pd
    >>> table = Table.read(pd.DataFrame({"age": [30, 40], "town": ["Oslo", "Bern"]}))
    >>> table, sample = table.with_sample({"town": "Lima", "age": 35})
    >>> table.decode(hybrids(sample, table.rows, np.arange(2), np.eye(2, dtype=bool)))
       age  town
    0   35  Oslo
    1   40  Lima
    """

    rows: Floats
    names: tuple[Any, ...] | None
    format: Format
    ends: tuple[End, ...] = ()
    is_typed: bool = True
    reordered: bool = False

    @classmethod
    def read(
        cls,
        background: Any,
        fitted: tuple[Any, ...] | None = None,
        width: int | None = None,
        ignores_names: bool = False,
    ) -> "Table":
        """Read one row or many, for a model that may know its columns' names and number.

        A model that `ignores_names` gets an array in place of a data frame.
        """
        whole = Given.read(background, "background")
        if not whole.frame.size:
            raise ValueError(
                f"The background has shape {whole.frame.shape}. It needs at least one row."
            )
        given = whole.align(fitted, width, "background")
        labels = list(given.frame.columns)
        kept = set(labels)
        rows, own_format = read_background(given, fitted, width, ignores_names)
        return cls(
            rows,
            tuple(labels) if given.named else fitted,
            own_format,
            is_typed=given.kind != "plain",
            reordered=[label for label in whole.frame.columns if label in kept] != labels,
        )

    def with_samples(self, samples: Any) -> tuple["Table", Floats]:
        """This table with room for values that only the samples have, and the samples' matrix."""
        if self._takes_as_is(samples):
            return self, np.array(samples, ndmin=2, order="C")
        return join_samples(self, samples)

    def with_sample(self, sample: Any) -> tuple["Table", Floats]:
        """As `with_samples`, for exactly one row."""
        table, matrix = self.with_samples(sample)
        if len(matrix) != 1:
            raise ValueError(f"A sample is one row, not {len(matrix)}. Use explain_many for those.")
        return table, matrix[0]

    def as_doubles(self) -> "Table":
        """The same table, whose model gets all integers and floats as doubles."""
        columns = (
            column.as_doubles() if column.levels is None and column.dtype.kind != "b" else column
            for column in self.columns
        )
        return replace(self, format=Format(self.format.container, tuple(columns)), ends=())

    @property
    def columns(self) -> tuple[Column, ...]:
        """How each column is stored."""
        return self.format.columns

    @property
    def form(self) -> str:
        """What `decode` returns: "array", "frame" or "sparse"."""
        return self.format.container.name

    @cached_property
    def coded(self) -> Bools:
        """Which columns hold codes, between which nothing lies."""
        return np.array([column.levels is not None for column in self.columns])

    @property
    def categorical(self) -> Bools:
        """Which columns are discrete by their type: the coded and the boolean ones."""
        return self.coded | [column.dtype.kind == "b" for column in self.columns]

    @cached_property
    def is_plain(self) -> bool:
        """Whether the model gets the matrix's own numbers, dense and as doubles."""
        dtype = self.format.shared_dtype
        return dtype is not None and dtype == DOUBLE and self.form != "sparse" and not self.ends

    @cached_property
    def single_columns(self) -> list[int]:
        """The columns that the model gets as float32 or float16, in some rows at least."""
        found = set()
        for each in (self.format, *(end.format for end in self.ends)):
            for at, column in enumerate(each.columns):
                dtype = column.dtype if each.shared_dtype is None else each.shared_dtype
                if holds_numbers(dtype) and numpy_type(dtype) in (np.float16, np.float32):
                    found.add(at)
        return sorted(found)

    @property
    def batch_size(self) -> int:
        """How many rows to give a model at once."""
        return min(max(BATCH_CELLS // len(self.columns), 1), 2**15)

    def decode(self, rows: Floats) -> Any:
        """Rows in one container of the model's kind, which may share their memory.

        A column comes as doubles if its type cannot hold the numbers, such as 0.5 for an integer.
        For scores use `apply`, where one row's type does not depend on the others.
        """
        return self.format.decode(rows)

    def apply(self, function: Callable[[Any], Floats], rows: Floats) -> Floats:
        """A function such as `Model.scores` on decoded copies of the rows, a batch at a time.

        A row of the background or a sample comes in the types that the user gave it. Any other
        comes in the table's types if they hold it, and else as doubles.
        """
        size = self.batch_size
        batches = (rows[at : at + size].copy() for at in range(0, len(rows), size))
        return np.concatenate([self.apply_in_place(function, batch) for batch in batches])

    def apply_in_place(self, function: Callable[[Any], Floats], rows: Floats) -> Floats:
        """As `apply`, for one batch of rows that the function may overwrite."""
        if not (self.ends or self.format.is_narrow):
            return function(self.decode(rows))
        positions = []
        answers = []
        for chosen, own_format, numbers in self._by_format(rows):
            if len(chosen):
                positions.append(chosen)
                answers.append(function(own_format.decode(numbers)))
        if len(answers) == 1:
            return answers[0]
        return np.concatenate(answers)[np.argsort(np.concatenate(positions))]

    def show(self, row: Floats) -> Any:
        """One row's values for a reader: doubles if all are numbers, else objects."""
        values = self.format.numbers(row).astype(object if self.coded.any() else np.float64)
        for at in np.flatnonzero(self.coded):
            values[at] = self.columns[at].levels[int(row[at])]
        return values

    def _by_format(self, rows: Floats) -> Iterator[tuple[Ints, Format, Floats]]:
        """The positions of the rows that share a format, that format, and the rows in its codes."""
        left = np.arange(len(rows))
        for end in self.ends:
            found = end.find(rows)[left]
            yield left[found >= 0], end.format, end.own_rows[found[found >= 0]]
            left = left[found < 0]
        rest = rows if len(left) == len(rows) else rows[left]
        held = self.format.holds(rest)
        if held.all():
            yield left, self.format, rest
        else:
            yield left[held], self.format, rest[held]
            yield left[~held], self.format.between, rest[~held]

    def _takes_as_is(self, samples: Any) -> bool:
        """Whether these are doubles for a table of doubles, which need no trip through pandas."""
        return (
            type(samples) is np.ndarray
            and samples.shape[-1:] == (len(self.columns),)
            and samples.ndim <= 2
            and samples.dtype == np.float64
            and self.is_plain
            and not self.reordered
        )


def differs(sample: Floats, rows: Floats) -> Bools:
    """Where rows differ from the sample. NaN equals NaN."""
    return np.where(np.isnan(sample), ~np.isnan(rows), rows != sample)


@kernel
def hybrids(sample: Floats, rows: Floats, references: Ints, coalitions: Bools) -> Floats:
    """A row per coalition: its members come from the sample, the rest from its reference row."""
    mixed = np.empty(coalitions.shape)
    for at, reference in enumerate(references):
        row = rows[reference]
        members = coalitions[at]
        for column in range(len(sample)):
            own = sample[column]
            other = row[column]
            mixed[at, column] = own if members[column] else other
    return mixed
