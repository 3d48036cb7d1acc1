"""Long calls into compiled code, made so that a keyboard interrupt ends them.

Python handles an interrupt only between calls into C++, and a thread cannot be stopped, so such a
call runs in a helper process that can be killed. The helper is a fresh interpreter that runs this
module: it neither forks nor imports the user's script.
"""

import atexit
import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

# A call that cannot take longer than this is simply made.
BRIEF_SECONDS = 1.5
# After a longer call the helper ends: that gives its memory back, and a new start costs little.
RETIRE_AFTER_SECONDS = 10.0
POLL_SECONDS = 0.05

_is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


def call_interruptibly(function: Callable[..., Result], *arguments: Any, seconds: float) -> Result:
    """Return ``function(*arguments)``, or stop its work at once on a keyboard interrupt.

    Parameters
    ----------
    function : callable
        A function without side effects. If the call may be long, it runs in another process, so
        it must be importable there, and it, its arguments and its result must pickle.
    *arguments
        What it is given.
    seconds : float
        A generous guess at the longest time for which the call stays inside compiled code, such as
        `topology.gudhi_steps` makes. Up to `BRIEF_SECONDS` the call is an ordinary one, as it is in
        a worker process, which its owner stops.

    Raises
    ------
    ChildProcessError
        If the call crashes its process. The function's own errors are raised as they are.

    Examples
    --------
    >>> call_interruptibly(sorted, [3, 1, 2], seconds=60)
    [1, 2, 3]
    """
    if seconds <= BRIEF_SECONDS or is_worker_process():
        return function(*arguments)
    helper = _take_helper()
    began = time.monotonic()
    try:
        _busy.add(helper)
        result, error = helper.call(function, arguments)
    except BaseException:
        helper.stop()
        raise
    finally:
        _busy.discard(helper)
    if error is not None or time.monotonic() - began > RETIRE_AFTER_SECONDS:
        helper.stop()
    else:
        _idle[os.getpid()].append(helper)
    if error is not None:
        raise error
    return result


def is_worker_process() -> bool:
    """Whether joblib, Dask or `multiprocessing` started this process."""
    return multiprocessing.parent_process() is not None


@contextmanager
def abandoned_when(condition: Callable[[], bool]) -> Iterator[None]:
    """In this block, end a long call with `InterruptedError` once a condition holds.

    It is for worker threads, since a keyboard interrupt only reaches the main one.
    """
    token = _is_abandoned.set(condition)
    try:
        yield
    finally:
        _is_abandoned.reset(token)


class _Helper:
    """A process that makes one call at a time, sent and answered through its standard streams."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        """The call's result and None, or None and its error."""
        answers: list[tuple[Any, Any]] = []
        # Windows cannot interrupt a wait on a pipe, so a thread does the waiting.
        courier = threading.Thread(
            target=lambda: answers.append(self._exchange(function, arguments)), daemon=True
        )
        courier.start()
        while courier.is_alive():
            if _is_abandoned.get()():
                raise InterruptedError("Nobody waits for this result.")
            courier.join(POLL_SECONDS)
        return answers[0]

    def stop(self) -> None:
        """Kill the process and close its pipes."""
        self.process.kill()
        with suppress(OSError), self.process:
            pass

    def _exchange(
        self, function: Callable[..., Any], arguments: tuple[Any, ...]
    ) -> tuple[Any, Any]:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((function, arguments), self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None, ChildProcessError(
                "The process that did this computation ended without a result, most likely for "
                "lack of memory. Use a smaller sample."
            )
        except Exception as error:
            return None, error


# By process id, since a fork must not share its parent's helpers.
_idle: defaultdict[int, list[_Helper]] = defaultdict(list)
_busy: set[_Helper] = set()


def _take_helper() -> _Helper:
    """An idle helper that is still alive, or else a new one."""
    while True:
        try:
            helper = _idle[os.getpid()].pop()
        except IndexError:
            return _Helper()
        if helper.process.poll() is None:
            return helper
        helper.stop()


@atexit.register
def _stop_all() -> None:
    for helper in [*_idle.pop(os.getpid(), []), *_busy]:
        helper.stop()


def _serve() -> None:
    """The helper's main loop, which ends when its parent closes the pipe."""
    # A terminal and Jupyter signal the whole process group, but the parent decides.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The parent shows progress, and a notebook would show a message from here in red.
    logging.getLogger("tdaxai").addHandler(logging.NullHandler())
    with os.fdopen(os.dup(1), "wb") as answers, suppress(EOFError):
        # What a library prints must not end up among the answers.
        os.dup2(2, 1)
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error
