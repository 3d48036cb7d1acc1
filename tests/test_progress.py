"""Long calls show one display, which is gone afterwards, and short calls show nothing."""

import threading
import time

import joblib
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import tdaxai as tx
from tdaxai import progress as module
from tdaxai.progress import progress

ROWS = np.random.default_rng(0).normal(size=(3, 4))


@pytest.fixture
def screen(monkeypatch):
    """What is drawn, with no delay before it."""
    events = []

    class Recorder:
        def __init__(self):
            events.append("open")

        def draw(self, text, share):
            events.append(text)

        def close(self):
            events.append("close")

    monkeypatch.setattr(module, "DELAY_SECONDS", 0)
    monkeypatch.setattr(module, "REDRAW_SECONDS", 0.01)
    monkeypatch.setattr(module, "_Line", Recorder)
    return events


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_short_calls_show_nothing_and_share_one_thread(screen, monkeypatch):
    monkeypatch.setattr(module, "DELAY_SECONDS", 60)
    for _ in range(20):
        with progress("Quick"):
            time.sleep(0.02)
    assert not screen
    assert sum(thread.name == "tdaxai-progress" for thread in threading.enumerate()) == 1


def test_nested_tasks_share_a_display_that_an_error_closes(screen):
    with pytest.raises(KeyboardInterrupt), progress("Outer", 4, "rows") as task:
        task.advance()
        with progress("Inner"):
            wait_until(lambda: any("Outer: 1 of 4 rows > Inner" in text for text in screen))
        raise KeyboardInterrupt
    assert screen.count("open") == screen.count("close") == 1 and screen[-1] == "close"


@pytest.mark.parametrize(
    "call",
    [
        lambda explainer: explainer.explain(ROWS[0]),
        lambda explainer: explainer.explain_many(ROWS),
        lambda explainer: list(explainer.stream(ROWS[0])),
    ],
)
def test_an_exact_explanation_is_shown_before_it_yields_anything(screen, call):
    is_slow = False

    def model(rows):
        if is_slow:
            wait_until(lambda: any(text.startswith("Explaining") for text in screen))
        return rows.prod(axis=1)

    explainer = tx.TopShapExplainer(model, ROWS, method="exact")
    screen.clear()
    is_slow = True
    call(explainer)
    assert screen[0] == "open" and screen[-1] == "close"


def test_persistence_counts_its_samples(screen):
    def clouds():
        yield from (ROWS, ROWS)
        wait_until(lambda: any("persistence: 2 samples" in text for text in screen))

    assert len(tx.Persistence("rips").fit_transform(clouds())) == 2


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_show_nothing(backend):
    def n_watched():
        from tdaxai.progress import _watcher, progress

        with progress("Working"):
            return len(_watcher.tasks)

    assert n_watched() == 1
    calls = (joblib.delayed(n_watched)() for _ in range(2))
    assert joblib.Parallel(2, backend=backend)(calls) == [0, 0]


def test_a_terminal_gets_a_line_that_is_wiped(monkeypatch, capsys):
    monkeypatch.setattr(module, "DELAY_SECONDS", 0)
    written = []
    with progress("Counting", 2, "sheep"):
        wait_until(lambda: written.append(capsys.readouterr().err) or "sheep" in "".join(written))
    *_, line, blank, rest = "".join([*written, capsys.readouterr().err]).split("\r")
    assert line.startswith("Counting: 0 of 2 sheep") and blank == " " * len(line) and not rest


CELL = """
import contextlib, logging, time
from tdaxai import progress

with contextlib.suppress(KeyboardInterrupt), progress.progress("<b>Work</b>", 5) as task:
    task.advance()
    logging.getLogger("tdaxai").warning("Compiling.")
    progress.DELAY_SECONDS = 0
    while progress._watcher._display is None:
        time.sleep(0.05)
    raise KeyboardInterrupt
"""


def test_a_notebook_gets_a_widget_and_keeps_nothing():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    NotebookClient(notebook, timeout=120).execute()
    [output] = notebook.cells[0].outputs
    assert output.output_type == "display_data" and not output.data
    [states] = notebook.metadata.widgets.values()
    widgets = [widget["state"] for widget in states["state"].values()]
    [label] = [state["value"] for state in widgets if "Work" in str(state.get("value"))]
    assert label.startswith("&lt;b&gt;Work&lt;/b&gt;: 1 of 5") and label.endswith("Compiling.")
    assert not any(state.get("bar_style") for state in widgets)
