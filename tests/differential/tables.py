"""Random tables in the containers and types that users have."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

# Cells are doubles. These two stand for a sparse matrix's absent entry and for a null.
ABSENT = np.inf
NULL = -np.inf
TOWNS = ("Oslo", "Bern", "Lima", "Pune")
SPARSE = {"csr_matrix": sparse.csr_matrix, "csr_array": sparse.csr_array, "csc": sparse.csc_matrix}
FRAMES = ["pandas", "pandas nullable", "pandas two levels", "pandas numbered", "polars", "pyarrow"]
CONTAINERS = ["array"] * 4 + ["pandas"] * 2 + ["polars"] + FRAMES + list(SPARSE)
VALUES = ["float64"] * 4 + ["float32"] * 2 + ["rounded", "int64", "uint8", "seconds", "mixed"]


def pick(rng, options):
    """One of the options, as it is."""
    options = list(options)
    return options[rng.integers(len(options))]


@dataclass(frozen=True)
class Form:
    """A container, and a NumPy type, "category" or "text" for each column."""

    container: str
    values: str
    types: tuple
    missing: bool
    towns: tuple = TOWNS

    @property
    def is_frame(self):
        return self.container in FRAMES

    @property
    def is_arrow(self):
        return self.container in ("polars", "pyarrow")

    @property
    def coded(self):
        return [at for at, kind in enumerate(self.types) if kind in ("category", "text")]

    @property
    def labels(self):
        names = ["age", "net pay", "town", "size"][: len(self.types)]
        if self.container == "pandas two levels":
            return [("mean", name) for name in names]
        return [7, 3, 5, 1][: len(names)] if self.container == "pandas numbered" else names

    def __str__(self):
        extras = [self.types[at] for at in self.coded] + ["missing"] * self.missing
        extras += ["reordered"] * (self.towns != TOWNS)
        return " ".join([self.container, *dict.fromkeys([self.values, self.types[0]]), *extras])

    def with_numbers(self, dtype):
        types = (kind if at in self.coded else dtype for at, kind in enumerate(self.types))
        return replace(self, types=tuple(types))

    def build(self, cells, order=None):
        """The cells as the user's table. A frame's columns can come in another `order`."""
        if self.container == "array":
            return np.where(cells == ABSENT, 0, cells).astype(self.types[0])
        if self.container in SPARSE:
            rows, columns = np.nonzero(cells != ABSENT)
            places = rows.astype(np.int32), columns.astype(np.int32)
            values = cells[rows, columns].astype(self.types[0])
            return SPARSE[self.container]((values, places), shape=cells.shape)
        order = range(len(self.types)) if order is None else order
        make = {"polars": _polars, "pyarrow": _arrow}.get(self.container, self._pandas)
        columns = {self.labels[at]: make(cells[:, at], self.types[at]) for at in order}
        frame = {"polars": pl.DataFrame, "pyarrow": pa.table}.get(self.container, pd.DataFrame)
        return frame(columns)

    def _pandas(self, cells, kind):
        if kind == "category":
            return pd.Categorical(np.array(TOWNS)[cells.astype(int)], self.towns)
        if kind == "text":
            return np.array(TOWNS)[cells.astype(int)]
        if self.container == "pandas nullable":
            nullable = {"bool": "boolean", "uint8": "UInt8"}.get(kind, kind.capitalize())
            return pd.array(cells, dtype=nullable)
        return cells.astype(kind)


def _arrow(cells, kind):
    if kind in ("category", "text"):
        labels = pa.DictionaryArray.from_arrays(cells.astype(np.int32), list(TOWNS))
        return labels if kind == "category" else labels.dictionary_decode()
    return pa.array(np.where(cells == NULL, 0, cells).astype(kind), mask=cells == NULL)


def _polars(cells, kind):
    if kind == "category":
        return pl.Series([TOWNS[int(code)] for code in cells], dtype=pl.Enum(TOWNS))
    return pl.from_arrow(_arrow(cells, kind))


def draw_form(rng, values=None):
    container = pick(rng, CONTAINERS)
    values = values or pick(rng, VALUES if container in FRAMES else VALUES[:-1])
    n_columns = pick(rng, [3, 4])
    if values == "mixed":
        types = ["float32", "int64", "float64", "bool"][:n_columns]
    else:
        named = {"rounded": pick(rng, ["float32", "float64"]), "seconds": "int64"}
        types = [named.get(values, values)] * n_columns
    if container in FRAMES and rng.random() < 0.4:
        types[2] = pick(rng, ["category", "category", "text"])
    return Form(container, values, tuple(types), types[0].startswith("f") and rng.random() < 0.35)


def draw_relative(rng, form):
    """Another form that holds the same cells."""
    relatives = [form.with_numbers("float64")]
    if form.container in SPARSE:
        relatives.append(replace(form, container="array"))
    if form.container.startswith("pandas") and "category" in form.types:
        relatives.append(replace(form, towns=TOWNS[::-1]))
    return pick(rng, relatives)


def draw_cells(rng, form, n_rows):
    """Cells for the form, and a target that depends on all of them, gaps included."""
    latent = rng.normal(size=(n_rows, len(form.types)))
    cells = np.column_stack(
        [_column(column, kind, form) for column, kind in zip(latent.T, form.types, strict=True)]
    )
    if form.values == "seconds":
        cells[:, 0] = np.round(1_700_000_000 + 400 * latent[:, 0])
    if form.container in SPARSE:
        for value, effect in ((0.0, 0.0), (ABSENT, -1.5)):
            is_hit = rng.random(cells.shape) < 0.2
            cells[is_hit] = value
            latent[is_hit] = effect
    if form.missing:
        blanks = pick(rng, [[NULL], [np.nan], [NULL, np.nan]]) if form.is_arrow else [np.nan]
        is_hit = rng.random(cells.shape) < 0.2
        is_hit[:, [not kind.startswith("float") for kind in form.types]] = False
        cells[is_hit] = rng.choice(blanks, is_hit.sum())
        latent[is_hit] = 2
    signal = latent[:, 0] * (1 + latent[:, 1]) + np.sin(2 * latent[:, 2]) + latent[:, -1]
    return cells, signal


def _column(latent, kind, form):
    if kind in ("category", "text"):
        return np.digitize(latent, [-0.7, 0, 0.7]).astype(float)
    if kind == "bool":
        return 1.0 * (latent > 0)
    if not kind.startswith("float"):
        return np.round(8 + 2 * latent).clip(0)
    return (latent.round(1) if form.values == "rounded" else latent).astype(kind).astype(float)
