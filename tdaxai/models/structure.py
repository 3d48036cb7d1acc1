"""What an adapter can say about the inside of an estimator or a transformer.

These are descriptions of one step, for all its output columns. The reader joins them into a
formula for a whole model.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from tdaxai.compiled import Floats, Ints
from tdaxai.models.affine import AffineMap
from tdaxai.models.networks import Network
from tdaxai.models.svm import Coupling, KernelMachine, Votes
from tdaxai.models.trees.ensemble import Ensemble, Link


class UnreadableError(Exception):
    """A step is of a known kind, but has something that the reader does not know."""


def why_unreadable(step: Any, error: Exception) -> str:
    """The note for a step that had to be called because reading it raised an error."""
    reason = str(error) if isinstance(error, UnreadableError) else f"reading it raised {error!r}"
    return f"The {type(step).__name__} was only called, since {reason}."


class Member(NamedTuple):
    """A model inside another: any model, one of its outputs, and the columns that it is given."""

    model: Any
    output: str = "auto"
    inputs: Ints | None = None


class WeightedSum(NamedTuple):
    """``link(offset + the sum of each member's columns times its weights)``.

    A member's weights are a matrix of (its columns, the sum's columns), or one number.
    """

    members: list[Member]
    weights: Sequence[Floats | float]
    offset: Floats | None = None
    link: Link | None = None


class Stack(NamedTuple):
    """A `final` model on some columns of each member, followed by the inputs if `passthrough`."""

    members: list[Member]
    columns: list[range]
    final: Member
    passthrough: bool


class Calibrated(NamedTuple):
    """The mean over some members of their calibrators' probabilities."""

    members: list[Member]
    calibrators: list[list[Any]]
    n_scores: int


class PairwiseRule(NamedTuple):
    """An output that an SVM derives from its margin for each pair of classes."""

    margins: KernelMachine
    rule: Votes | Coupling


class StepFunction(NamedTuple):
    """A model that is called, and is known to change only at some borders or with a category.

    Each border is a tree of one split, whose leaves have no value.
    """

    borders: Ensemble
    categorical: list[int]


class OwnColumns(NamedTuple):
    """The last step is a transformer, and its columns are the outputs."""


Structure = (
    AffineMap
    | Network
    | KernelMachine
    | Ensemble
    | WeightedSum
    | Stack
    | Calibrated
    | PairwiseRule
    | StepFunction
    | OwnColumns
)


class Shape(IntEnum):
    """How a column depends on its input. Through several steps, the largest applies."""

    AFFINE = 0
    MONOTONE = 1
    CURVED = 2
    CODED = 3


class ColumnMap(NamedTuple):
    """A transformer of which each output column depends on one input column.

    Attributes
    ----------
    sources : ndarray
        The input behind each output.
    slopes : ndarray or float
        For an affine map, the slope of each output.
    fills_gaps : bool
        Whether the map is affine only where no value is missing.
    """

    sources: Ints
    shape: Shape = Shape.AFFINE
    slopes: Floats | float = 1.0
    fills_gaps: bool = False


class Projection(NamedTuple):
    """An affine transformer that mixes its inputs, by a matrix of (inputs, outputs)."""

    matrix: Floats


class Branch(NamedTuple):
    """A transformer on some of the inputs, times a weight. `width` is that of its output."""

    transformer: Any
    inputs: Ints | None
    weight: float
    width: int | None = None


class SideBySide(NamedTuple):
    """A transformer that joins the columns of its branches."""

    branches: list[Branch]


Transformation = ColumnMap | Projection | SideBySide
