"""The names that the manual shows can be reached as it says."""

import re
from functools import reduce
from pathlib import Path

import pytest

import tdaxai as tx

ROOT = Path(__file__).parents[1]
REFERENCE = re.findall(r"^::: tdaxai\.(\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)


def reach(path):
    return reduce(getattr, path.split("."), tx)


@pytest.mark.parametrize("path", REFERENCE)
def test_each_name_in_the_reference_is_public(path):
    package, _, name = path.rpartition(".")
    assert package in ("", "widgets")
    assert name in (reach(package) if package else tx).__all__
    assert reach(path).__doc__


def test_each_public_name_is_in_the_reference():
    assert set(tx.__all__) - set(REFERENCE) == {"widgets"}


def test_each_name_that_the_pages_and_lessons_show_exists():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    pattern = r"\btx\.((?:(?:widgets|plots|datasets)\.)?\w+)|`(plots\.\w+)\("
    found = {"".join(hit) for page in pages for hit in re.findall(pattern, page.read_text())}
    assert {"explore", "plots.heat_map", "widgets.PathExplorer"} <= found
    for path in found:
        reach(path)
