"""A sum of trees, as flat arrays over all their nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.models.arrays import dense, frame_as_pandas

Link = Callable[[Floats], Floats]

SINGLE = float(np.finfo(np.float32).eps)
DOUBLE = float(np.finfo(np.float64).eps)
ROWS_AT_ONCE = 256


class Splits(NamedTuple):
    """The arrays of an `Ensemble` that send a row to its leaves, as kernels take them."""

    roots: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    missing_left: Bools
    member_bounds: Ints
    members: Bools


@dataclass(frozen=True, kw_only=True, eq=False)
class Ensemble:
    """``link(offset + the values of the leaves that a row reaches)``.

    Attributes
    ----------
    roots : ndarray
        The first node of each tree. A tree's nodes run up to the next root.
    feature, left, right : ndarray
        Each node's column and children; -1 at a leaf.
    threshold, missing_left : ndarray
        A double goes left if it is at most `threshold`, exactly as the library decides in its
        own precision. NaN goes left where `missing_left` is set.
    member_bounds, members : ndarray
        A split on categories sends code c left if ``members[member_bounds[node] + c]`` is set.
        Its bounds are equal if it splits on a threshold.
    value, offset : ndarray
        Of shape (nodes, columns), scaled, and zero except at leaves; and of shape (columns,).
    link : callable or None
        Turns the sums into scores; None if they are the scores.
    blanks : dict
        For some columns, the number that the library reads as missing.
    absent_is_missing : bool
        Whether the entries that a sparse matrix leaves out are missing rather than zero.
    rounds_integers : bool
        Whether an array of integers is rounded to single precision, although doubles are not.
    largest_zero : float
        The library reads a number as 0 if it is no further from 0 than this.
    to_codes : callable or None
        Replaces a table's categories by the library's codes for them.
    epsilon : float
        The spacing of the numbers in which the library compares inputs.
    resolution : float
        The relative precision of its output.
    """

    roots: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    missing_left: Bools
    member_bounds: Ints
    members: Bools
    value: Floats
    offset: Floats
    link: Link | None = None
    blanks: dict[int, float] = field(default_factory=dict)
    absent_is_missing: bool = False
    rounds_integers: bool = False
    largest_zero: float = 0.0
    to_codes: Callable[[Any], Any] | None = None
    epsilon: float = DOUBLE
    resolution: float = 1e-9

    @property
    def splits(self) -> Splits:
        """The arrays that kernels take."""
        return Splits(*(getattr(self, name) for name in Splits._fields))

    @property
    def has_categories(self) -> bool:
        """Whether thresholds alone do not route a number: by category, or a blank such as 0."""
        return bool(self.member_bounds[-1] or self.blanks)

    @property
    def is_plain(self) -> bool:
        """Whether it can be added to other ensembles: no link, and no categories."""
        return self.link is None and self.to_codes is None and not self.has_categories

    @property
    def categorical(self) -> Ints:
        """The columns that are split by category."""
        return np.unique(self.feature[np.diff(self.member_bounds) > 0])

    @cached_property
    def _last_column(self) -> int:
        return int(self.feature.max())

    def encode(self, rows: Any) -> Floats:
        """What the estimator takes, as the doubles that the splits compare."""
        rows = frame_as_pandas(rows)
        if self.rounds_integers and isinstance(rows, np.ndarray) and rows.dtype.kind in "iu":
            rows = rows.astype(np.float32)
        if self.to_codes is not None:
            rows = self.to_codes(rows)
        numbers = np.array(dense(rows), order="C")
        if self.absent_is_missing and sparse.issparse(rows):
            stored = rows.tocoo()
            is_absent = np.ones(numbers.shape, dtype=bool)
            is_absent[stored.row, stored.col] = False
            numbers[is_absent] = np.nan
        if numbers.ndim != 2 or numbers.shape[1] <= self._last_column:
            raise ValueError(
                f"The trees split column {self._last_column}, but the rows have shape "
                f"{numbers.shape}. Pass the columns that the model was fitted on."
            )
        if self.largest_zero:
            numbers[np.abs(numbers) <= self.largest_zero] = 0.0
        for column, blank in self.blanks.items():
            is_blank = np.isclose(numbers[:, column], blank, rtol=self.epsilon / 2, atol=0)
            numbers[is_blank, column] = np.nan
        return numbers

    def sums(self, numbers: Floats) -> Floats:
        """The sums before the link, for encoded rows."""
        return _sum_leaves(self.splits, self.value, np.ascontiguousarray(numbers)) + self.offset

    def linked(self, sums: Floats) -> Floats:
        """The output for some sums, laid out as by `Model.scores`."""
        return sums if self.link is None else self.link(sums)


def join_trees(
    sizes: Sequence[int] | Ints,
    *,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    missing_left: Bools | Ints,
    value: Floats,
    categories: dict[int, Ints] | None = None,
    **about: Any,
) -> Ensemble:
    """An ensemble of trees laid end to end, whose children count from their own root.

    A leaf has a negative `left`, and `categories` holds the codes that go left, by node.
    """
    roots = np.cumsum(sizes, dtype=np.int64) - sizes
    shift = np.repeat(roots, sizes)
    is_leaf = left < 0
    widths = np.zeros(len(left) + 1, dtype=np.int64)
    for node, codes in (categories or {}).items():
        widths[node + 1] = codes.max(initial=0) + 1
    bounds = np.cumsum(widths)
    members = np.zeros(bounds[-1] + 1, dtype=bool)  # one spare, so that every bound is an index
    for node, codes in (categories or {}).items():
        members[bounds[node] + codes] = True
    return Ensemble(
        roots=roots,
        feature=np.where(is_leaf, -1, feature.astype(np.int64)),
        threshold=np.where(is_leaf, 0.0, threshold),
        left=np.where(is_leaf, -1, left + shift),
        right=np.where(is_leaf, -1, right + shift),
        missing_left=missing_left.astype(bool),
        member_bounds=bounds,
        members=members,
        value=np.ascontiguousarray(np.where(is_leaf[:, None], value, 0.0), dtype=np.float64),
        **{"offset": np.zeros(value.shape[1]), **about},
    )


def add_ensembles(parts: Sequence[Ensemble]) -> Ensemble:
    """The sum of plain ensembles that all read their input alike."""

    def gather(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])

    sizes = np.concatenate([np.diff(part.roots, append=len(part.left)) for part in parts])
    own_roots = np.repeat(gather("roots"), sizes)
    return join_trees(
        sizes,
        left=gather("left") - own_roots,
        right=gather("right") - own_roots,
        feature=gather("feature"),
        threshold=gather("threshold"),
        missing_left=gather("missing_left"),
        value=gather("value"),
        offset=sum(part.offset for part in parts),
        absent_is_missing=parts[0].absent_is_missing,
        rounds_integers=parts[0].rounds_integers,
        largest_zero=parts[0].largest_zero,
        epsilon=max(part.epsilon for part in parts),
        resolution=max(part.resolution for part in parts),
    )


def spread_by_tree(
    values: Floats, columns: ArrayLike, sizes: Sequence[int] | Ints, n_columns: int
) -> Floats:
    """Put each node's value in its tree's column, as boosters grow a tree per class."""
    table = np.zeros((len(values), n_columns))
    table[np.arange(len(values)), np.repeat(columns, sizes)] = values
    return table


def last_double_up_to(limit: Floats) -> Floats:
    """The largest doubles that are at most `limit` once they are rounded to single precision."""
    with np.errstate(over="ignore"):
        below = limit.astype(np.float32)
        below = np.where(below > limit, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


@kernel
def goes_left(splits: Splits, node: int, x: float) -> bool:
    """The side that a split sends an encoded value to."""
    # No branches: with them numba counts references to all the arrays, at ten times the cost.
    start = splits.member_bounds[node]
    stop = splits.member_bounds[node + 1]
    is_code = (x >= 0) & (x < stop - start)
    is_member = is_code & splits.members[np.uint64(start + int(x if is_code else 0.0))]
    is_below = (start == stop) & (x <= splits.threshold[node])
    return is_member | is_below | (np.isnan(x) & splits.missing_left[node])


@kernel
def _sum_leaves(splits: Splits, value: Floats, rows: Floats) -> Floats:
    """Rows take each step down a tree together, so that none waits for its own last step."""
    sums = np.zeros((len(rows), value.shape[1]))
    nodes = np.empty(ROWS_AT_ONCE, np.uint64)
    moving = np.empty(ROWS_AT_ONCE, np.uint64)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = rows[start : start + ROWS_AT_ONCE]
        totals = sums[start : start + ROWS_AT_ONCE]
        for root in splits.roots:
            for row in range(len(block)):
                nodes[row] = root
                moving[row] = row
            n_moving = len(block) * (splits.feature[root] >= 0)
            while n_moving:
                n_before = n_moving
                n_moving = 0
                for at in range(n_before):
                    mover = moving[at]
                    node = nodes[mover]
                    is_left = goes_left(splits, node, block[mover, np.uint64(splits.feature[node])])
                    right = splits.right[node]
                    child = np.uint64(right + is_left * (splits.left[node] - right))
                    nodes[mover] = child
                    moving[n_moving] = mover
                    n_moving += splits.feature[child] >= 0
            for column in range(value.shape[1]):
                for row in range(len(block)):
                    totals[row, column] += value[nodes[row], column]
    return sums
