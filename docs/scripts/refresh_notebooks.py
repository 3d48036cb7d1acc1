"""Run notebooks and store their outputs, with a picture of each finished widget in its place.

Saved widget state shows nothing without a kernel. Usage: refresh_notebooks.py [notebook ...]
"""

import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
STILL_WIDGETS = """
get_ipython().display_formatter.mimebundle_formatter.for_type_by_name(
    "tdaxai.widgets.shared.view",
    "View",
    lambda view: {"image/png": view.wait().to_figure()._repr_png_(), "text/plain": repr(view)},
)
"""
PEAK_MEMORY = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"


def is_worth_keeping(output):
    """Not a warning, nor the empty place that a progress bar leaves."""
    return output.get("name") != "stderr" and output.get("data") != {}


def refresh(path):
    notebook, started = nbformat.read(path, as_version=4), time.monotonic()
    first, last = map(nbformat.v4.new_code_cell, (STILL_WIDGETS, PEAK_MEMORY))
    notebook.cells = [first, *notebook.cells, last]
    options = {"store_widget_state": False, "record_timing": False, "coalesce_streams": True}
    NotebookClient(notebook, **options).execute()
    notebook.cells = notebook.cells[1:-1]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.execution_count -= 1
            cell.outputs = list(filter(is_worth_keeping, cell.outputs))
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = cell.execution_count
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)
    print(f"{path.name}: {time.monotonic() - started:.0f} s, {last.outputs[0].text.strip()} MB")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(NOTEBOOKS.glob("0[1-8]*.ipynb")):
        refresh(Path(name))
