"""The stored form of the notebooks. nbval runs them."""

import re
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(FOLDER.glob("0[1-8]*.ipynb"))


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_reads_without_a_kernel(path):
    cells, stored = nbformat.read(path, 4).cells, path.read_text()
    assert "image/png" in stored
    assert "jupyter.widget" not in stored, "Run docs/scripts/refresh_notebooks.py."
    assert "You will learn" in cells[0].source
    assert path.name in (FOLDER / "00_index.ipynb").read_text()
    assert all((FOLDER / link).exists() for link in re.findall(r"\]\((\w+\.ipynb)\)", stored))
    solutions = [cell for cell in cells if cell.source.startswith("# Solution")]
    assert solutions
    assert all(c.metadata.jupyter.source_hidden and "assert" in c.source for c in solutions)
