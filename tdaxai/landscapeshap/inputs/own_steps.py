"""The user's own steps, called on diagrams in the user's own form.

Their values reach the model as they are. Features count as 0 only where they are undefined: a
step raises on a diagram with no points, or gives NaN that the model refuses.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from tdaxai.compiled import Bools, Floats
from tdaxai.landscapeshap.inputs.known_steps import Step
from tdaxai.landscapeshap.inputs.samples import Average, SampleDiagram
from tdaxai.landscapeshap.inputs.unions import GroupColumns, as_numbers, branches_of
from tdaxai.models.model import Model
from tdaxai.models.steps import transform
from tdaxai.topology.diagram import DiagramLike, is_frame, read_diagram

# A row of features per diagram: an array, a sparse matrix or a data frame.
Table = Any

# What a maximum, a first element or a mean of nothing raises.
UNDEFINED = (ValueError, IndexError, ZeroDivisionError)


@dataclass(frozen=True)
class EachSample:
    """A function of one sample as a pipeline step."""

    function: Callable[[Any], Any]

    def transform(self, samples: Sequence[Any]) -> list[Any]:
        return [self.function(sample) for sample in samples]


@dataclass(frozen=True)
class Unroll:
    """A step that makes a row of each sample's features."""

    def transform(self, features: Sequence[Any]) -> NDArray[Any]:
        table = np.array([np.ravel(own) for own in features])
        return table if table.dtype.kind in "fc" else table.astype(float)


class Answers(NamedTuple):
    """What the steps give for a batch, a row each.

    Attributes
    ----------
    features, scores
        What the model was given, and what it returned.
    lacks_points : ndarray
        The rows with features that count as 0 because a step raised on a diagram with no points.
    refused : ndarray
        The rows with NaN that counts as 0 because the model refused it.
    """

    features: Table
    scores: Floats
    lacks_points: Bools
    refused: Bools


class UndefinedFeaturesError(ValueError):
    """The model refuses the features of a batch, some of which are not finite."""


@dataclass(frozen=True)
class OwnSteps:
    """The steps up to the first table of features, and the model on that table.

    The featurizer is empty if the last step takes the diagrams themselves.
    """

    featurizer: list[Step]
    model: Model

    @classmethod
    def split(cls, steps: list[Step], output: str, example: SampleDiagram) -> "OwnSteps":
        """Find the end of the featurizer by trying the steps on a diagram."""
        with np.errstate(all="ignore"):
            n_steps = _count_until_table(steps[:-1], [example.whole_source()])
        return cls(steps[:n_steps], Model(steps[n_steps:], output))

    def answer(self, average: Average, batches: list[list[DiagramLike]]) -> Answers:
        """The answers for the weighted mean of batches, one in the form of each of the parts."""
        if not self.featurizer:
            no_rows = np.zeros(len(batches[0]), dtype=bool)
            return Answers(batches[0], self.model.scores(batches[0]), no_rows, no_rows)
        features, lacks_points = self.features(average, batches)
        features, scores, refused = self.score(features)
        return Answers(features, scores, lacks_points, refused)

    def features(self, average: Average, batches: list[list[DiagramLike]]) -> tuple[Table, Bools]:
        """The mean features of the batches, and the rows in which a step lacked points."""
        lacks_points = np.zeros(len(batches[0]), dtype=bool)
        with np.errstate(all="ignore"):
            tables = [
                self._features(batch, part, lacks_points)
                for batch, part in zip(batches, average.parts, strict=True)
            ]
        if len(tables) == 1:
            return tables[0], lacks_points
        shares = zip(average.weights, tables, strict=True)
        mean = np.sum([weight * as_numbers(table) for weight, table in shares], axis=0)
        return _like(tables[0], mean), lacks_points

    def score(self, features: Table) -> tuple[Table, Floats, Bools]:
        """The features that the model accepts, its scores, and the rows whose NaN it refused."""
        try:
            scores = self.model.scores(copy_of(features))
            return features, scores, np.zeros(len(scores), dtype=bool)
        except ValueError:
            values = as_numbers(features)
            if values.dtype.kind not in "fc" or np.isfinite(values).all():
                raise
        refused = self._refused_rows(features)
        filled = _like(features, np.where(np.isnan(values) & refused[:, None], 0, values))
        try:
            return filled, self.model.scores(copy_of(filled)), refused
        except ValueError as error:
            raise UndefinedFeaturesError(
                f"The featurizer gives NaN or inf for this diagram, or for part of it. {error}"
            ) from error

    def _features(self, batch: list[DiagramLike], part: SampleDiagram, gaps: Bools) -> Table:
        """A row per diagram. Marks in `gaps` the rows where something counts as 0."""
        try:
            table = transform(self.featurizer, batch)
        except UNDEFINED:
            # The whole diagram shows how many features there are, should no other have any.
            marks = np.append(gaps, False)
            table = _around_gaps(self.featurizer, [*batch, part.whole_source()], marks)
            gaps |= marks[:-1]
            return take_rows(table, slice(-1))
        return table if hasattr(table, "shape") else np.asarray(table)

    def _refused_rows(self, features: Table) -> Bools:
        refused = np.isnan(as_numbers(features)).any(axis=1)
        for row in np.flatnonzero(refused).tolist():
            try:
                self.model.scores(copy_of(take_rows(features, slice(row, row + 1))))
            except ValueError:
                continue
            refused[row] = False
        return refused


def copy_of(table: Table) -> Table:
    """A copy of a table, for a model that may overwrite it."""
    return nw.from_native(table).clone().to_native() if is_frame(table) else table.copy()


def take_rows(table: Table, rows: slice) -> Table:
    """A run of a table's rows."""
    if is_frame(table):
        return nw.from_native(table, eager_only=True)[rows].to_native()
    return (table.tocsr() if sparse.issparse(table) else table)[rows]


def _like(table: Table, values: NDArray[Any]) -> Table:
    """Other values in a table's container."""
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(values, columns=table.columns)
    if is_frame(table):
        frame = nw.from_native(table, eager_only=True)
        return nw.from_numpy(values, frame.columns, backend=frame.implementation).to_native()
    return type(table)(values) if sparse.issparse(table) else values


def _around_gaps(steps: list[Step], batch: Any, gaps: Bools) -> Table:
    """Run steps, with zeros where one raises on an empty diagram or refuses the NaN of another.

    A union is run branch by branch, since one degree may be empty while another is not.
    """
    diagrams = batch
    for index, step in enumerate(steps):
        if isinstance(batch, list) and not _is_table(batch):
            diagrams = batch
        if (union := branches_of(step)) is not None and not _is_table(batch):
            batch = union.join([_around_gaps(branch, batch, gaps) for branch in union.branches])
            continue
        try:
            batch = transform([step], batch)
        except UNDEFINED as error:
            if _is_table(batch):
                batch = transform([step], _without_nan(batch, diagrams, gaps))
                continue
            is_empty = np.array([_is_empty(diagram) for diagram in diagrams])
            if batch is not diagrams or not is_empty.any():
                error.add_note("The featurizer must take any subset of a diagram's points.")
                raise
            return _without_empty(steps[index:], batch, is_empty, gaps)
    return batch if hasattr(batch, "shape") else np.asarray(batch)


def _without_nan(table: Table, diagrams: Sequence[DiagramLike], gaps: Bools) -> Table:
    """Features with 0 for NaN, unless an infinite bar may be its cause."""
    values = as_numbers(table)
    undefined = pd.isna(values)
    rows = np.flatnonzero(undefined.any(axis=1)).tolist()
    if any(np.isinf(read_diagram(diagrams[row]).points).any() for row in rows):
        raise UndefinedFeaturesError("The featurizer gives NaN for an infinite bar.")
    gaps[rows] = True
    return _like(table, np.where(undefined, 0, values))


def _without_empty(
    steps: list[Step], batch: list[DiagramLike], is_empty: Bools, gaps: Bools
) -> Table:
    """Run steps with zeros as the first table's rows for the empty diagrams."""
    filled = np.flatnonzero(~is_empty)
    diagrams = [batch[row] for row in filled] or [np.array([[0.0, 1.0]])]
    n_steps = _count_until_table(steps, diagrams[-1:])
    marks = np.zeros(len(diagrams), dtype=bool)
    table = _around_gaps(steps[:n_steps], diagrams, marks)
    found = as_numbers(table)
    values = np.zeros((len(is_empty), found.shape[1]), dtype=found.dtype)
    values[filled] = found[: len(filled)]
    gaps[filled] |= marks[: len(filled)]
    gaps |= is_empty
    return transform(steps[n_steps:], _like(table, values))


def _count_until_table(steps: list[Step], batch: Any) -> int:
    """How many steps it takes to turn a batch of one diagram into a table; 0 if they never do."""
    for n_steps, step in enumerate(steps, start=1):
        if branches_of(step) is not None:
            return n_steps
        try:
            batch = transform([step], batch)
        except UNDEFINED:
            if not isinstance(batch, list) or not _is_empty(batch[0]):
                raise
            batch = transform([step], [np.array([[0.0, 1.0]])])
        # A function's own features may be ragged in shape until they are unrolled.
        if type(step) not in (GroupColumns, EachSample) and _is_table(batch):
            return n_steps
    return 0


def _is_table(batch: Any) -> bool:
    if hasattr(batch, "shape"):
        return len(batch.shape) == 2 and not (batch.shape[1] and _holds_arrays(batch))
    first = batch[0]
    is_row = isinstance(first, list | tuple | np.ndarray | pd.Series)
    return is_row and np.isscalar(next(iter(first), None))


def _holds_arrays(table: Table) -> bool:
    return not sparse.issparse(table) and isinstance(np.asarray(table)[0, 0], np.ndarray)


def _is_empty(diagram: DiagramLike) -> bool:
    try:
        return not len(read_diagram(diagram))
    except ValueError:
        return False
