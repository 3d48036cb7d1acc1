"""Which features switch whole, rather than moving bit by bit."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tdaxai.compiled import Bools, Floats
from tdaxai.tabular.table import Table
from tdaxai.tabular.tree_features import TreeFeatures

ENOUGH_ROWS = 20


class Discreteness:
    """Tells the discrete features from the user's choice, the data, the model and the ends."""

    def __init__(self, choice: Any, data: Floats, names: Sequence[Any] | None) -> None:
        self._certain = np.zeros(data.shape[1], dtype=bool)
        self._undecided = np.zeros(data.shape[1], dtype=bool)
        if isinstance(choice, str) and choice == "auto":
            low = np.fmin.reduce(data)
            high = np.fmax.reduce(data)
            is_pair = ((data == low) | (data == high) | np.isnan(data)).all(axis=0)
            self._certain = is_pair & (low < high) & (len(data) >= ENOUGH_ROWS)
            self._undecided = is_pair & ~self._certain
        else:
            self._certain[_chosen(choice, data.shape[1], names)] = True

    def __call__(
        self, table: Table, sample: Floats, trees: Sequence[TreeFeatures], by_model: Bools
    ) -> Bools:
        """A row for each reference of the table; `by_model` are the model's own categories."""
        references = table.rows
        discrete = ~np.isfinite(references)
        discrete |= self._certain | table.categorical | by_model | ~np.isfinite(sample)
        if trees and self._undecided.any():
            is_flip = (
                self._undecided & ~discrete & np.isin(sample, (0, 1)) & (references == 1 - sample)
            )
            if is_flip.any():
                discrete |= is_flip & _split_as_binary(table, sample, is_flip.any(axis=0), trees)
        for each in trees:
            if each.may_read_as_missing(table):
                is_blank = np.isnan(each.columns(table, np.vstack([references, sample])))
                reference, column = np.nonzero(is_blank[:-1] != is_blank[-1])
                discrete[reference, each.forest.owner[column]] = True
        return discrete


def _split_as_binary(
    table: Table, sample: Floats, flipping: Bools, trees: Sequence[TreeFeatures]
) -> Bools:
    """The features whose splits all lie between 0 and 1."""
    inside = np.zeros(len(sample), dtype=bool)
    outside = np.zeros(len(sample), dtype=bool)
    for each in trees:
        between, elsewhere = each.splits_between(
            table, sample, np.where(flipping, 1 - sample, sample)
        )
        inside[between] = True
        outside[elsewhere] = True
    return inside & ~outside


def _chosen(choice: Any, n_features: int, names: Sequence[Any] | None) -> list[int]:
    if choice is None or isinstance(choice, bool):
        return list(range(n_features)) if choice else []
    is_many = isinstance(choice, Iterable) and not isinstance(choice, str)
    labels = list(choice) if is_many else [choice]
    if labels and all(isinstance(label, bool | np.bool_) for label in labels):
        if len(labels) != n_features:
            raise ValueError(f"discrete has {len(labels)} flags for {n_features} features.")
        return np.flatnonzero(labels).tolist()
    return find_features(labels, n_features, names, "discrete")


def find_features(
    labels: Any, n_features: int, names: Sequence[Any] | None, role: str
) -> list[int]:
    """The columns that a user means by names or positions."""
    places = {name: at for at, name in enumerate(names or ())}
    for label in labels:
        if label not in places and not (isinstance(label, Integral) and label in range(n_features)):
            known = f" or one of {list(places)[:10]}" if places else ""
            raise ValueError(
                f"{role} names {label!r}, which is not a feature. "
                f"Give a position from 0 to {n_features - 1}{known}."
            )
    return [int(places.get(label, label)) for label in labels]
