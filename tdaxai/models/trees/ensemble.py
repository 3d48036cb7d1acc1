"""A sum of trees, as flat arrays over all their nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tdaxai.compiled import Bools, Floats, Ints, kernel
from tdaxai.models.affine import dense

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
    to_codes : callable or None
        Replaces a table's categories by the library's codes for them.
    epsilon : float
        The spacing of the numbers in which the library compares inputs.
    resolution : float
        The relative precision of its output, for `Model.agrees`.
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
    def categorical(self) -> Ints:
        """The columns that are split by category."""
        return np.unique(self.feature[np.diff(self.member_bounds) > 0])

    @cached_property
    def _last_column(self) -> int:
        return int(self.feature.max())

    def encode(self, rows: Any) -> Floats:
        """What the estimator takes, as the doubles that the splits compare."""
        rows = rows if self.to_codes is None else self.to_codes(rows)
        if isinstance(rows, pd.DataFrame):
            rows = rows.to_numpy(dtype=np.float64, na_value=np.nan)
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
        for column, blank in self.blanks.items():
            is_blank = np.isclose(numbers[:, column], blank, rtol=self.epsilon / 2, atol=0)
            numbers[is_blank, column] = np.nan
        return numbers

    def sums(self, numbers: Floats) -> Floats:
        """The sums before the link, for encoded rows."""
        return _sum_leaves(self.splits, self.value, np.ascontiguousarray(numbers)) + self.offset

    def scores(self, rows: Any) -> Floats:
        """The output, laid out as by `Model.scores`."""
        sums = self.sums(self.encode(rows))
        return sums if self.link is None else self.link(sums)


def join_trees(
    sizes: Sequence[int] | Ints,
    *,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    missing_left: Any,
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
    """The sum of ensembles that have neither links nor categories."""

    def gather(name: str) -> Any:
        return np.concatenate([getattr(part, name) for part in parts])

    sizes = np.concatenate([np.diff(part.roots, append=len(part.left)) for part in parts])
    own_roots = np.repeat(gather("roots"), sizes)
    return join_trees(
        sizes,
        left=gather("left") - own_roots,
        right=gather("right") - own_roots,
        **{name: gather(name) for name in ("feature", "threshold", "missing_left", "value")},
        offset=sum(part.offset for part in parts),
        epsilon=max(part.epsilon for part in parts),
        resolution=max(part.resolution for part in parts),
    )


def spread_by_tree(values: Floats, columns: Any, sizes: Any, n_columns: int) -> Floats:
    """Put each node's value in its tree's column, as boosters grow a tree per class."""
    table = np.zeros((len(values), n_columns))
    table[np.arange(len(values)), np.repeat(columns, sizes)] = values
    return table


def set_bits(words: Any) -> Ints:
    """The positions of the ones in a bitset of 32-bit words."""
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little"))


def last_double_up_to(limit: Floats) -> Floats:
    """The largest doubles that are at most `limit` once they are rounded to single precision."""
    with np.errstate(over="ignore"):
        below = limit.astype(np.float32)
        below = np.where(below > limit, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def codes_of(column: Any, labels: Any) -> Floats:
    """Each value's position among the labels; NaN if it is missing or unknown."""
    codes = pd.Index(labels, dtype=object).get_indexer(pd.Index(column, dtype=object))
    return np.where((codes < 0) | np.asarray(pd.isna(column)), np.nan, codes)


def recode_categoricals(labels: Sequence[Any], rows: Any) -> Any:
    """Code a DataFrame's categorical columns by the labels seen in training, in their order."""
    if not isinstance(rows, pd.DataFrame):
        return rows
    coded = rows.copy(deep=False)
    places = [at for at, kind in enumerate(rows.dtypes) if isinstance(kind, pd.CategoricalDtype)]
    for rank, at in enumerate(places):
        column = rows.iloc[:, at]
        known = labels[rank] if rank < len(labels) else column.cat.categories
        coded.isetitem(at, codes_of(column, known))
    return coded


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
