import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tdaxai.topology.diagram import keep_rows, read_diagram, read_diagrams

TABLE = np.array([(0, 1.5, 0), (0, np.inf, 0), (1, 2.5, 1)])
GROUPS = [TABLE[:2, :2], TABLE[2:, :2]]


@pytest.mark.parametrize(
    "form",
    [
        TABLE,
        TABLE.tolist(),
        GROUPS,
        [group.tolist() for group in GROUPS],
        {"dgms": GROUPS, "cocycles": []},
        dict(enumerate(GROUPS)),
        [(int(dim), (birth, death)) for birth, death, dim in TABLE],
        pd.DataFrame(TABLE[:, ::-1], columns=["Dimension", " death", "BIRTH"]).assign(note="x"),
        pd.DataFrame(TABLE),
        pl.DataFrame(TABLE),
        pl.DataFrame(TABLE[:, ::-1], schema=["dim", "Death", "birth"]),
        pa.table({"death": TABLE[:, 1], "birth": TABLE[:, 0], "degree": [0, 0, 1]}),
        TABLE.astype(np.float32),
    ],
)
def test_forms_are_read_and_cut_in_row_order(form):
    np.testing.assert_array_equal(read_diagram(form).to_array(), TABLE)
    fewer = keep_rows(form, np.array([False, True, True]))
    np.testing.assert_array_equal(read_diagram(fewer).to_array(), TABLE[1:])
    assert type(fewer) is type(form)
    assert getattr(fewer, "dtype", None) == getattr(form, "dtype", None)
    assert not len(read_diagram(keep_rows(form, np.zeros(3, dtype=bool))))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(0, 1), (0.47, 0.31)], r"Point 1 dies \(0.31\) before it is born \(0.47\)"),
        ([(0, 1), (0, np.nan)], r"Point 1 is \(0, nan\)"),
        ([(-np.inf, 1)], "birth must be finite"),
        ([(1, 0.2, 0.7)], "Row 0 .* degree comes first"),
        ([(0, 0, 4), (1, 3, 5)], "Row 0 .* degree comes first"),
        ([(1, 0, 1), (1, 0, 2)], "Row 0 .* degree comes first"),
        (np.ones((4, 5)), "go through Persistence"),
        ([("a", "b")], "table of numbers"),
        ({"H1": [(0, 1)]}, "not a degree"),
        (pd.DataFrame({"b": [0], "d": [1]}), "Rename"),
        (pd.DataFrame({"birth": [0], "death": [None]}, dtype="Float64"), r"is \(0, nan\)"),
        (pl.DataFrame({"birth": [0.0, 0], "death": [1, None]}), r"is \(0, nan\)"),
        (pl.DataFrame({"birth": ["x"], "death": [1]}), "table of numbers"),
    ],
)
def test_faults_are_named(source, message):
    with pytest.raises(ValueError, match=f"Diagram 1: .*{message}"):
        read_diagrams([[], source])


def test_the_input_is_copied():
    points = np.array([(0.0, 1.0)])
    assert not np.shares_memory(read_diagram(points).points, points)
