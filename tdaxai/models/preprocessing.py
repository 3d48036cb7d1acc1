"""The transformers ahead of an estimator, as a map from rows of doubles to its inputs."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from tdaxai.compiled import Bools, Floats, Ints
from tdaxai.models.affine import AffineMap
from tdaxai.models.arrays import dense
from tdaxai.models.columns import read_affine, trace_columns
from tdaxai.models.steps import transform
from tdaxai.models.structure import Shape

BATCH_CELLS = 2**21


class Inputs(Protocol):
    """The way from rows of doubles to what a model takes, such as a data frame with text."""

    @property
    def coded(self) -> Bools:
        """Which columns hold codes for values that are not numbers."""

    @property
    def form(self) -> str:
        """What the model gets: an "array", a "frame" or a "sparse" matrix."""

    @property
    def single_columns(self) -> list[int]:
        """The columns that the model gets in less than double precision."""

    @property
    def batch_size(self) -> int:
        """How many rows to give a model at once."""

    def apply(self, function: Callable[[Any], Floats], rows: Floats) -> Floats:
        """A function of the rows in the model's form."""

    def as_doubles(self) -> Self:
        """The same form, with every number in double precision."""


class Front:
    """The fitted transformers ahead of an estimator.

    Attributes
    ----------
    lineage : Lineage
        The feature that each of their outputs comes from.
    width : int
        The most numbers that a row has on its way through them.
    """

    def __init__(self, steps: Sequence[Any], n_features: int) -> None:
        self.steps = list(steps)
        self.n_features = n_features
        self.lineage = trace_columns(steps, n_features)
        self.width = max(len(self.lineage.owner), n_features)

    @cached_property
    def affine(self) -> AffineMap | None:
        """The steps as one map for rows of finite numbers, if they are affine on those."""
        if not self.lineage.is_known:
            return None
        return read_affine(self.steps, self.n_features, on_numbers=True)

    @property
    def is_straight(self) -> bool:
        """Whether each column is a line in its feature, or depends only on a category."""
        return bool(np.isin(self.lineage.shape, (Shape.AFFINE, Shape.CODED)).all())

    def is_idle(self, inputs: Inputs) -> bool:
        """Whether the estimator gets the rows' own numbers."""
        return not (self.steps or inputs.coded.any() or inputs.form == "sparse")

    def __call__(
        self, inputs: Inputs, rows: Floats, finish: Callable[[Any], Floats] = dense
    ) -> Floats:
        """The steps' output on the rows, made numeric by `finish`."""
        if self.is_idle(inputs):
            return finish(rows)

        def through(decoded: Any) -> Floats:
            return finish(transform(self.steps, decoded))

        # An encoder's output can be far wider than the table.
        size = 2 * BATCH_CELLS // self.width + 1
        batches = np.split(rows, range(size, len(rows), size))
        return np.concatenate([inputs.apply(through, batch) for batch in batches])

    def sum_by_feature(self, columns: Floats) -> Floats:
        """Add up the columns that come from the same feature."""
        return columns @ self._owners.T if self.steps else columns

    @cached_property
    def _owners(self) -> sparse.csc_array:
        return AffineMap.picking(self.lineage.owner, self.n_features).matrix

    def between(self, inputs: Inputs, points: Floats) -> Callable[[Floats], Floats]:
        """The same map for rows that lie between the points, if possible without the steps."""
        if self.is_idle(inputs) or not self.is_straight:
            return partial(self, inputs)
        is_coded = (self.lineage.shape == Shape.CODED) | inputs.coded[self.lineage.owner]
        return _Interpolant(points, self(inputs, points), self.lineage.owner, is_coded)


class _Interpolant:
    """Scaled columns as lines through their known values, and encoded ones as look-ups."""

    def __init__(self, points: Floats, columns: Floats, owner: Ints, is_coded: Bools) -> None:
        features = points[:, owner]
        every = np.arange(len(owner))
        is_number = np.isfinite(features)
        low = np.where(is_number, features, np.inf).argmin(axis=0), every
        high = np.where(is_number, features, -np.inf).argmax(axis=0), every
        # A feature with one value gets the slope 0.
        top = np.where(features[high] > features[low], features[high], np.inf)
        self._owner = owner
        self._origin = features[low]
        self._level = columns[low]
        self._slope = (columns[high] - columns[low]) / (top - np.nan_to_num(features[low]))
        self._when_missing = columns[is_number.argmin(axis=0), every]
        self._codes = []
        for feature in np.unique(owner[is_coded]):
            values, first = np.unique(points[:, feature], return_index=True)
            own = np.flatnonzero(is_coded & (owner == feature))
            self._codes.append((feature, values, own, columns[first][:, own]))

    def __call__(self, rows: Floats) -> Floats:
        features = rows[:, self._owner]
        with np.errstate(invalid="ignore"):
            columns = self._level + (features - self._origin) * self._slope
        columns = np.where(np.isfinite(features), columns, self._when_missing)
        for feature, values, own, known in self._codes:
            columns[:, own] = known[np.searchsorted(values, rows[:, feature])]
        return columns
