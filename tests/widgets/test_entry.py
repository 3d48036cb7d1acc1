"""What `explore` opens, and what the widgets may ask of the engine."""

import ast
from pathlib import Path

import pytest

import tdaxai as tx


class Guesser(tx.Explainer):
    def model_for(self, output="auto"):
        raise NotImplementedError

    def _estimates(self, sample, settings):
        raise NotImplementedError


class OwnTopShap(tx.TopShapExplainer):
    pass


def first_column(rows):
    return rows[:, 0]


@pytest.mark.parametrize("wrap", [lambda explainer: explainer, lambda explainer: {"a": explainer}])
def test_an_unknown_explainer_is_refused_by_name(wrap):
    with pytest.raises(TypeError, match=r"no explorer for a Guesser.*PathExplainer"):
        tx.explore(wrap(Guesser(tx.Settings())), [[1.0, 2.0]])


def test_a_model_in_place_of_an_explainer_is_refused():
    with pytest.raises(TypeError, match="Pass an explainer"):
        tx.explore(first_column, [[1.0, 2.0]])


def test_a_subclass_opens_its_parents_explorer(opened):
    view = opened(tx.explore(OwnTopShap(first_column, [[0.0, 0.0]]), [[1.0, 2.0]]))
    assert type(view) is tx.widgets.TopShapExplorer


def test_widgets_use_no_private_name_of_the_engine():
    """The only private names in reach are those of the widgets themselves."""
    own_objects = ("self", "view", "self._view", "super()", "Explorer", "self.to_figure()")
    files = list(Path(tx.widgets.__file__).parent.rglob("*.py"))
    assert len(files) > 10
    trespasses = [
        f"{file.name}: {ast.unparse(node)}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) not in own_objects
    ]
    assert trespasses == []
