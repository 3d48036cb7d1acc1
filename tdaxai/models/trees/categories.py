"""Categories, as the codes that a library's trees split on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tdaxai.compiled import Floats, Ints


def set_bits(words: ArrayLike) -> Ints:
    """The positions of the ones in a bitset of 32-bit words."""
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little"))


def codes_of(column: pd.Series, labels: Sequence[Any]) -> Floats:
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


def recode_columns(labels: dict[int, Sequence[Any]], rows: Any) -> pd.DataFrame:
    """Code some columns of any table, whatever their type, by the labels seen in training."""
    coded = pd.DataFrame(rows).copy(deep=False)
    for at, known in labels.items():
        coded.isetitem(at, codes_of(coded.iloc[:, at], known))
    return coded
