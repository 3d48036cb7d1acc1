import numpy as np

from tdaxai.players import Columns, DiagramPoints, Players
from tdaxai.plots.players import DRAWINGS


def test_columns_keep_labels_of_any_type():
    columns = Columns((("a", 1), ("a", 2), 7), np.array(["x", 2.5, True], dtype=object))
    assert columns.index.tolist() == [("a", 1), ("a", 2), 7]
    assert columns.label(0) == "('a', 1)"
    assert columns.longest_label == 8
    assert columns.facts()["data"].tolist() == ["x", 2.5, True]


def test_points_are_named_by_row_degree_and_place():
    points = DiagramPoints(np.array([[0.0, np.inf], [1.0, 2.5]]), dims=np.array([0, 1]))
    assert points.names == ("#0 H0 (0, inf)", "#1 H1 (1, 2.5)")
    assert points.data.tolist() == [np.inf, 1.5]
    assert list(points.facts()) == ["dim", "birth", "death"]


def test_every_kind_of_player_has_a_drawing():
    assert set(Players.__subclasses__()) == set(DRAWINGS)
