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
    """Compile a function with numba on first use, keep its code on disk, and release the GIL."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # With no folder to write to, numba refuses to cache. Then each process compiles anew.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


class _CompilationNotice(event.Listener):
    """Logs once that a kernel is being compiled. In a notebook, `progress` shows the message."""

    was_logged = False

    def on_start(self, compilation: event.Event) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__module__.startswith("tdaxai.") and not self.was_logged:
            self.was_logged = True
            logging.getLogger("tdaxai").warning(
                "tdaxai is compiling its fast loops, which takes a few seconds on first use."
            )

    def on_end(self, compilation: event.Event) -> None:
        """numba requires this method, but there is nothing more to say."""


event.register("numba:compile", _CompilationNotice())
