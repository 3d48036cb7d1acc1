"""The rows of a table, for an explorer to choose from."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tdaxai.tabular.given import split_rows


class FrameRows(Sequence[Any]):
    """A data frame's rows, each cut out when it is asked for. Cutting all would take seconds."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return FrameRows(self._frame.iloc[index])
        [row] = split_rows(self._frame.iloc[[index]])
        return row


def rows_of(table: Any) -> Sequence[Any]:
    """A table's rows, each in a form that `explain` takes."""
    return FrameRows(table) if isinstance(table, pd.DataFrame) else split_rows(table)
