"""The shapes that a path can take, as segments from references to a sample."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.paths.geometry.likely import Neighbourhood
from tdaxai.paths.geometry.segments import Segments, polyline_segments, stand_ins, straight_segments
from tdaxai.tabular.table import differs

PATHS = ("straight", "interventional", "serial", "likely")
BATCH_CELLS = 2**19
MAX_PATH_CELLS = 2**24

Path = str | Callable[[Floats, Floats], Any]


class Ends(NamedTuple):
    """References and a sample. `discrete` has a row per reference, and `coded` is the table's."""

    references: Floats
    sample: Floats
    discrete: Bools
    coded: Bools

    def take(self, chosen: Any) -> "Ends":
        return self._replace(references=self.references[chosen], discrete=self.discrete[chosen])

    @property
    def switching(self) -> Bools:
        """The discrete features that differ."""
        if not self.discrete.any():
            return self.discrete
        return self.discrete & differs(self.sample, self.references)


def lay_paths(
    path: Path, ends: Ends, neighbourhood: Neighbourhood, orders: Ints | None = None
) -> Iterator[tuple[slice, Segments]]:
    """The paths of a few references at a time. A staircase follows its row of `orders`."""
    n_references, n_features = ends.references.shape
    if path == "straight":
        size = BATCH_CELLS // n_features + 1
        for some in (slice(at, at + size) for at in range(0, n_references, size)):
            part = ends.take(some)
            yield some, straight_segments(part.references, ends.sample[None], part.switching)
        return
    start = 0
    batch = []
    n_cells = 0
    for stop, polyline in enumerate(_polylines(path, ends, neighbourhood, orders), 1):
        batch.append(_without_repeats(polyline))
        n_cells += polyline.size
        if n_cells >= BATCH_CELLS or stop == n_references:
            yield slice(start, stop), polyline_segments(batch, *ends.take(slice(start, stop)))
            start = stop
            batch = []
            n_cells = 0


def _polylines(
    path: Path, ends: Ends, neighbourhood: Neighbourhood, orders: Ints | None
) -> Iterator[Floats]:
    pairs = zip(*stand_ins(ends.references, ends.sample, ends.coded), strict=True)
    chains = neighbourhood.chains(ends.references, ends.sample) if path == "likely" else []
    for at, (start, end) in enumerate(pairs):
        if callable(path):
            yield _checked(path(start.copy(), end.copy()), start, end)
        elif path == "likely":
            yield _through(chains[at], start, end, ends.discrete[at], ends.sample)
        elif (n_moving := np.count_nonzero(start != end)) * len(end) > MAX_PATH_CELLS:
            raise ValueError(
                f"This path has a vertex of {len(end):,} numbers for each of {n_moving:,} moving "
                f"features, and the limit is {MAX_PATH_CELLS:,} numbers. Use path='straight'."
            )
        elif path == "serial":
            yield _serial(start, end)
        else:
            yield _staircase(start, end, np.arange(len(end)) if orders is None else orders[at])


def _serial(start: Floats, end: Floats) -> Floats:
    """Every feature advances at the same rate, in its own units, until it has arrived."""
    distance = np.abs(end - start)
    gone = np.unique(np.append(distance, 0.0))[:, None]
    return np.where(gone >= distance, end, start + np.sign(end - start) * gone)


def _staircase(start: Floats, end: Floats, order: Ints) -> Floats:
    moving = order[(start != end)[order]]
    turn = np.zeros(len(end))
    turn[moving] = np.arange(len(moving))
    return np.where(np.arange(len(moving) + 1)[:, None] > turn, end, start)


def _through(chain: Floats, start: Floats, end: Floats, discrete: Bools, sample: Floats) -> Floats:
    """Along rows of the data. A discrete feature switches where they first have its last value."""
    has_arrived = np.logical_or.accumulate(~differs(sample, chain), axis=0)
    stops = np.where(discrete, np.where(has_arrived, end, start), chain)
    vertices = np.vstack([start, np.where(start == end, end, stops), end])
    # A feature waits where a row of the data lacks it.
    known = np.where(np.isfinite(vertices), np.arange(len(vertices))[:, None], 0)
    return np.take_along_axis(vertices, np.maximum.accumulate(known, axis=0), axis=0)


def _checked(answer: Any, start: Floats, end: Floats) -> Floats:
    vertices = np.array(answer, dtype=float)
    if vertices.ndim != 2 or vertices.shape[1] != len(end) or len(vertices) < 2:
        raise ValueError(
            f"The path function returned shape {vertices.shape}. It must return two or more "
            f"vertices of {len(end)} features each, from the reference to the sample."
        )
    if not np.isfinite(vertices).all():
        raise ValueError("The path function returned NaN or inf. Its vertices must be finite.")
    slack = 1e-6 * np.abs(vertices).max(axis=0)
    if (np.abs(vertices[[0, -1]] - [start, end]) > slack).any():
        raise ValueError(
            f"The path function's polyline runs from {vertices[0]} to {vertices[-1]}. "
            f"It must start at the reference, {start}, and end at the sample, {end}."
        )
    vertices[[0, -1]] = start, end
    return vertices


def _without_repeats(vertices: Floats) -> Floats:
    is_new = (vertices[1:] != vertices[:-1]).any(axis=1)
    is_new[-1:] |= not is_new.any()
    return vertices[[0, 0]] if len(vertices) == 1 else vertices[np.append(True, is_new)]
