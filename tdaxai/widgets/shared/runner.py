"""Background work in which the newest request wins."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from functools import partial

import sklearn

Job = Iterator[Callable[[], None]]


class Runner:
    """Runs one job at a time, on a thread that exists only while there is work.

    A job computes between its yields, and yields functions that show what it found. Those are
    called with `lock` held, and never once the job is stale.
    """

    def __init__(self, lock: "threading.RLock", on_error: Callable[[Exception], None]) -> None:
        self._changed = threading.Condition(lock)
        self._on_error = on_error
        self._job: Job | None = None
        self._current: Job | None = None
        self._ticket = 0
        self._n_waiting = 0
        # Each thread has its own, and it can change what a pipeline predicts.
        self._sklearn_config = sklearn.get_config()
        self._has_thread = False

    def start(self, job: Job | None, overlap: bool = False) -> None:
        """Replace the job. With `overlap`, the step under way is still shown, as a drag needs."""
        with self._changed:
            self._job = job
            self._ticket = self._ticket + (not overlap)
            self._changed.notify_all()
            if job is not None and not self._has_thread:
                self._has_thread = True
                # Without the caller's context, ipykernel does not know where updates go.
                work = partial(contextvars.copy_context().run, self._work)
                threading.Thread(target=work, name="tdaxai", daemon=True).start()

    def rest(self, seconds: float) -> None:
        """Let a job pause, unless it is replaced or somebody waits for its end."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._job is not self._current or self._n_waiting, max(seconds, 0)
            )

    def wait(self, until: Callable[[], bool] | None = None) -> None:
        """Block until all work is done, which hurries it, or until a condition holds."""
        with self._changed:
            self._n_waiting += until is None
            self._changed.notify_all()
            try:
                self._changed.wait_for(lambda: not self._has_thread or (until and until()))
            finally:
                self._n_waiting -= until is None

    def _work(self) -> None:
        sklearn.set_config(**self._sklearn_config)
        while True:
            with self._changed:
                job = self._job
                ticket = self._ticket
                self._current = job
                self._has_thread = job is not None
                self._changed.notify_all()
                if job is None:
                    return
            try:
                show = next(job, None)
            except Exception as error:
                show = partial(self._on_error, error)
            with self._changed:
                if show is not None and ticket == self._ticket:
                    try:
                        show()
                        continue
                    except Exception as error:
                        self._on_error(error)
                if self._job is job:
                    self._job = None
