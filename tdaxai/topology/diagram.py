"""Persistence diagrams, read from the forms in which TDA libraries give them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray

from tdaxai.compiled import Bools, Floats, Ints

# A diagram as a user or a library gives it: an array, a data frame, a list or a mapping.
DiagramLike = Any

_DEGREE_COLUMNS = ("dim", "dims", "dimension", "degree", "homology_dimension")


@dataclass(frozen=True)
class Diagram:
    """Birth and death of each point in the input's row order, and its degree if that was given."""

    points: Floats
    dims: Ints | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def degrees(self) -> list[int]:
        """The degrees that occur; none if the diagram has no labels."""
        return [] if self.dims is None else np.unique(self.dims).tolist()

    def take(self, rows: Bools | Ints | list[int]) -> "Diagram":
        """The rows that a mask or a list picks."""
        return Diagram(self.points[rows], None if self.dims is None else self.dims[rows])

    def to_array(self) -> Floats:
        """Columns of birth, death and, if labelled, degree."""
        return self.points if self.dims is None else np.column_stack([self.points, self.dims])


def read_diagram(source: DiagramLike) -> Diagram:
    """Read an array, a data frame, or the output of ripser, gudhi or giotto-tda into a copy."""
    if isinstance(source, Diagram):
        return source
    if is_frame(source):
        source = _frame_columns(nw.from_native(source, eager_only=True))
    elif isinstance(source, Mapping):
        source = _stack_degrees(dict(enumerate(source["dgms"])) if "dgms" in source else source)
    elif is_list_by_degree(source):
        source = _stack_degrees(dict(enumerate(source)))
    elif _is_gudhi_list(source):
        source = [(*pair, dim) for dim, pair in source]
    table = _as_table(source)
    diagram = Diagram(np.array(table[:, :2], order="C"), _read_degrees(table))
    _check_points(diagram.points)
    return diagram


def read_diagrams(sources: Iterable[DiagramLike]) -> list[Diagram]:
    """Read a collection of diagrams; an error says which of them is at fault."""
    diagrams = []
    for index, source in enumerate(sources):
        try:
            diagrams.append(read_diagram(source))
        except ValueError as error:
            raise ValueError(f"Diagram {index}: {error}") from None
    return diagrams


def keep_rows(source: DiagramLike, keep: Bools) -> DiagramLike:
    """A copy of the rows that `keep` marks, in the diagram's own container and dtype."""
    if isinstance(source, Diagram):
        return source.take(keep)
    if is_frame(source):
        return nw.from_native(source, eager_only=True)[np.flatnonzero(keep), :].to_native()
    if isinstance(source, Mapping):
        if "dgms" in source:
            return {**source, "dgms": keep_rows(source["dgms"], keep)}
        return dict(zip(source, _keep_groups(list(source.values()), keep), strict=True))
    if is_list_by_degree(source):
        groups = _keep_groups(source, keep)
        return tuple(groups) if isinstance(source, tuple) else groups
    return _keep_table(source, keep)


def with_arrays(source: DiagramLike) -> DiagramLike:
    """The same diagram with an array in place of each plain list of rows."""
    if isinstance(source, Mapping):
        if "dgms" in source:
            return {**source, "dgms": with_arrays(source["dgms"])}
        return {degree: as_array(pairs) for degree, pairs in source.items()}
    if is_list_by_degree(source):
        return [as_array(pairs) for pairs in source]
    if isinstance(source, list | tuple) and not _is_gudhi_list(source):
        return as_array(source)
    return source


def as_array(rows: DiagramLike) -> NDArray[Any]:
    """A table of rows as an array: itself if it is one of numbers, and otherwise doubles."""
    is_numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "fiu"
    return rows if is_numeric and rows.ndim == 2 and rows.shape[1] else _as_table(rows)


def is_frame(source: object) -> bool:
    """Whether this is a data frame of any library."""
    # Asking narwhals takes longer than reading a small array.
    return not isinstance(source, np.ndarray | list | tuple) and is_into_dataframe(source)


def is_list_by_degree(source: DiagramLike) -> bool:
    """Whether this is one table of pairs per degree, as in ripser's ``dgms``."""
    if isinstance(source, np.ndarray) and source.dtype != object:
        return source.ndim == 3 and source.shape[2] == 2
    return isinstance(source, list | tuple | np.ndarray) and any(
        np.ndim(group) == 2 if isinstance(group, np.ndarray) else _starts_with_row(group)
        for group in source
    )


def _starts_with_row(group: Any) -> bool:
    return isinstance(group, list | tuple) and len(group) > 0 and np.ndim(group[0]) == 1


def _is_gudhi_list(source: DiagramLike) -> bool:
    if not isinstance(source, list | tuple) or not source:
        return False
    first = source[0]
    return isinstance(first, list | tuple) and len(first) == 2 and np.ndim(first[1]) == 1


def _keep_table(rows: DiagramLike, keep: Bools) -> DiagramLike:
    if isinstance(rows, list | tuple):
        return type(rows)(rows[row] for row in np.flatnonzero(keep))
    return as_array(rows)[keep]


def _keep_groups(groups: Sequence[DiagramLike], keep: Bools) -> list[DiagramLike]:
    sizes = [len(as_array(group)) for group in groups]
    marks = np.split(keep, np.cumsum(sizes)[:-1])
    return [_keep_table(group, mark) for group, mark in zip(groups, marks, strict=True)]


def _stack_degrees(groups: Mapping[Any, Any]) -> Floats:
    rows = [np.empty((0, 3))]
    for degree, pairs in groups.items():
        table = _as_table(pairs)
        if not isinstance(degree, int | np.integer) or table.shape[1] != 2:
            raise ValueError(
                f"Entry {degree!r} is not a degree with its (birth, death) pairs. "
                "Pass one diagram, such as {1: pairs}."
            )
        rows.append(np.column_stack([table, np.full(len(table), degree)]))
    return np.concatenate(rows)


def _frame_columns(frame: nw.DataFrame[Any]) -> NDArray[Any]:
    # These are the labels that pandas and Polars make up for an array.
    if all(str(label).removeprefix("column_").isdigit() for label in frame.columns):
        return frame.to_numpy()
    names = [str(label).strip().lower() for label in frame.columns]
    degree = [name for name in names if name in _DEGREE_COLUMNS]
    if names.count("birth") != 1 or names.count("death") != 1 or len(degree) > 1:
        raise ValueError(
            "A diagram needs one 'birth' column, one 'death' column and at most one 'dim' column, "
            f"but this table has {list(frame.columns)}. Rename them."
        )
    positions = [names.index(name) for name in ("birth", "death", *degree)]
    return np.column_stack([frame[:, position].to_numpy() for position in positions])


def _as_table(source: DiagramLike) -> Floats:
    try:
        table = np.asarray(source, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A diagram is a table of numbers, and this is not: {error}") from None
    if table.ndim == 2 and table.shape[1] in (2, 3):
        return table
    if table.size == 0:
        return np.empty((0, 2))
    raise ValueError(
        f"A diagram has a (birth, death) or (birth, death, degree) row per point, but this has "
        f"shape {table.shape}. Point clouds and images go through Persistence first. "
        "fit, transform and explain_many take a list of diagrams; explain takes one."
    )


def _read_degrees(table: Floats) -> Ints | None:
    if table.shape[1] == 2:
        return None
    first, second, last = table.T
    wrong = ~np.isfinite(last) | (last < 0) | (last != np.floor(last))
    if np.isin(first, (0, 1, 2)).all() and (second <= last).all():
        # Whole-number deaths would pass for degrees, but nobody computes H3 and up alone.
        wrong |= (last > 2) | (second < first)
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(
            f"Row {row} is {table[row].tolist()}, not a birth, a later death and a degree. "
            "If the degree comes first, move it last."
        )
    return last.astype(np.int64)


def _check_points(points: Floats) -> None:
    births, deaths = points.T
    sound = (births <= deaths) & np.isfinite(births)
    if sound.all():
        return
    row = sound.argmin()
    birth, death = points[row]
    if death < birth:
        raise ValueError(
            f"Point {row} dies ({death:g}) before it is born ({birth:g}). "
            "For a superlevel filtration, negate both columns."
        )
    raise ValueError(
        f"Point {row} is ({birth:g}, {death:g}), but a birth must be finite and a death "
        "finite or inf. Drop the row, or give a bar that never dies the death inf."
    )
