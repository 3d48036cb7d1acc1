"""The decorator for hot loops, and the array types they take."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # With no folder to write to, numba refuses to cache. Then each process compiles anew.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


class _Announcer(event.Listener):
    """Says once why the first call is slow."""

    has_spoken = False

    def on_start(self, compilation: event.Event) -> None:
        is_ours = compilation.data["dispatcher"].py_func.__module__.startswith("tdaxai.")
        if is_ours and not self.has_spoken:
            self.has_spoken = True
            logging.getLogger("tdaxai").warning(
                "tdaxai is compiling its fast loops, which takes a few seconds on first use."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
