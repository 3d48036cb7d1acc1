"""One display of progress for any call that takes over two seconds.

A call only notes what it is doing. One shared thread watches those notes and draws them, so a
short call costs microseconds, and a long one is shown even if it reports no steps.
"""

import contextvars
import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from typing import Protocol

from tqdm import tqdm

from tdaxai.interrupts import is_worker_process

DELAY_SECONDS = 2.0
REDRAW_SECONDS = 0.2


@dataclass
class Task:
    """Work in hand, of which `done` units are finished."""

    description: str
    total: int | None = None
    unit: str = ""
    done: int = 0
    began: float = field(default_factory=time.monotonic)

    def advance(self, count: int = 1) -> None:
        """Count more units as finished."""
        self.done += count

    def describe(self) -> str:
        """The description, with the count if that tells anything."""
        if self.total is not None and self.total > 1:
            return f"{self.description}: {self.done:,} of {self.total:,} {self.unit}".rstrip()
        if self.total is None and self.done:
            return f"{self.description}: {self.done:,} {self.unit}".rstrip()
        return self.description


@contextmanager
def progress(description: str, total: int | None = None, unit: str = "") -> Iterator[Task]:
    """Show that a block of code, or a decorated function, is at work once it takes two seconds.

    A notebook gets a widget and a terminal a line of text, and both are gone afterwards. Nested
    blocks share the outermost one's display. Workers and background threads show nothing.
    In a generator, do not yield from inside the block: the caller's time would count.

    Parameters
    ----------
    description : str
        What is being done, such as "Finding cycles".
    total : int or None
        The number of units of work, if it is known.
    unit : str
        Their name, in the plural.

    Examples
    --------
    >>> with progress("Reading trees", total=3, unit="trees") as task:
    ...     task.advance()
    >>> task.describe()
    'Reading trees: 1 of 3 trees'
    """
    task = Task(description, total, unit)
    if threading.current_thread() is not threading.main_thread() or is_worker_process():
        yield task
        return
    depth = len(_watcher.tasks)
    try:
        _watcher.enter(task)
        yield task
    finally:
        _watcher.leave(depth)


class _Display(Protocol):
    """Where progress is drawn."""

    def draw(self, text: str, share: float | None) -> None:
        """Show a text and, if it is known, the share of the work that is done."""

    def close(self) -> None:
        """Leave nothing behind."""


class _Line:
    """A line on standard error that is rewritten in place."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._write = tqdm.status_printer(self._stream)
        self._text = ""

    def draw(self, text: str, share: float | None) -> None:
        if text != self._text:
            self._text = text
            self._write(text)

    def close(self) -> None:
        self._write("")
        print(end="\r", file=self._stream, flush=True)


class _Widget:
    """tqdm's notebook bar, without its counter, which turns the bar red after an early stop."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle
        from tqdm.notebook import tqdm_notebook

        self._box = tqdm_notebook.status_printer(None, total=1)
        self._output = DisplayHandle()
        self._output.display(self._box)

    def draw(self, text: str, share: float | None) -> None:
        _, bar, label = self._box.children
        bar.layout.display = "none" if share is None else None
        bar.value = share or 0.0
        label.value = escape(text)

    def close(self) -> None:
        # A closed widget would stay in the saved notebook, as an output that cannot be shown.
        self._output.update({}, raw=True)
        for widget in (self._box, *self._box.children):
            widget.close()


class _Watcher:
    """The main thread's tasks, outermost first, and the thread that draws them."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.remark = ""
        self._context = contextvars.Context()
        self._display: _Display | None = None
        self._drawing = threading.Lock()
        self._has_work = threading.Event()
        self._thread: threading.Thread | None = None

    def enter(self, task: Task) -> None:
        """Start to watch a task."""
        if not self.tasks:
            # Jupyter knows from the context under which cell an output belongs.
            self._context = contextvars.copy_context()
            self.remark = ""
        self.tasks.append(task)
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, name="tdaxai-progress", daemon=True)
            self._thread.start()
        if not self._has_work.is_set():
            self._has_work.set()

    def leave(self, depth: int) -> None:
        """Drop all but the first `depth` tasks, and with the last of them the display."""
        del self.tasks[depth:]
        if self.tasks:
            return
        with self._drawing:
            display = self._display
            self._display = None
        if display is not None:
            display.close()

    def _watch(self) -> None:
        while self._has_work.wait():
            time.sleep(REDRAW_SECONDS)
            self._has_work.clear()
            if self.tasks:
                self._has_work.set()
                self._context.run(self._draw)

    def _draw(self) -> None:
        with self._drawing:
            tasks = list(self.tasks)
            if not tasks or time.monotonic() - tasks[0].began < DELAY_SECONDS:
                return
            if self._display is None:
                self._display = _Widget() if _is_notebook() else _Line()
            text, share = _summarise(tasks)
            self._display.draw(f"{text} {self.remark}".rstrip(), share)


def _summarise(tasks: list[Task]) -> tuple[str, float | None]:
    """A text for nested tasks, and the share done of the outermost one that has a total."""
    now = time.monotonic()
    # Inner tasks that come and go quickly would only flicker.
    lasting = [tasks[0], *(task for task in tasks[1:] if now - task.began > DELAY_SECONDS / 2)]
    text = " > ".join(dict.fromkeys(task.describe() for task in lasting))
    clock = tqdm.format_interval(now - tasks[0].began)
    for task in lasting:
        if task.total is not None and task.total > 1 and task.done:
            share = min(task.done / task.total, 1.0)
            left = tqdm.format_interval((now - task.began) * (1 - share) / share)
            return f"{text} [{clock}, about {left} left]", share
    return f"{text} [{clock}]", None


class _Remarks(logging.Handler):
    """Puts the `tdaxai` logger's messages beside the bar. Unhandled, a notebook shows them red."""

    def emit(self, record: logging.LogRecord) -> None:
        _watcher.remark = record.getMessage()


def _is_notebook() -> bool:
    """Whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


_watcher = _Watcher()

if _is_notebook():
    # Beside a busy main thread, importing the widgets would take the watcher seconds.
    import tqdm.notebook as _  # noqa: F401

    logging.getLogger("tdaxai").addHandler(_Remarks())
elif is_worker_process():
    # A worker's standard error is its parent's, which may be a notebook.
    logging.getLogger("tdaxai").addHandler(logging.NullHandler())
