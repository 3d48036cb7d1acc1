"""What a computation on a complex will take, and whether this process can afford it."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psutil

from tdaxai.interrupts import call_interruptibly

Result = TypeVar("Result")

# Less than this is not worth asking the operating system about.
NEGLIGIBLE_BYTES = 100e6
# Left over for a helper process, and for what follows the computation.
RESERVED_BYTES = 200e6
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Cost(NamedTuple):
    """A generous estimate for one computation, with the words in which to refuse it."""

    subject: str
    way_out: str
    n_bytes: float
    seconds: float = 0.0

    def check(self) -> None:
        """Refuse the computation unless it fits in the memory that is free."""
        if self.n_bytes <= NEGLIGIBLE_BYTES:
            return
        free = max(free_bytes() - RESERVED_BYTES, 0.0)
        if self.n_bytes > free:
            raise ValueError(
                f"{self.subject} would need about {self.n_bytes / 1e9:,.1f} GB of memory, "
                f"and {free / 1e9:,.1f} GB are free. {self.way_out}"
            )

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Do the computation if it fits, so that a keyboard interrupt ends it."""
        self.check()
        try:
            return call_interruptibly(function, *arguments, seconds=self.seconds)
        except (MemoryError, ChildProcessError) as error:
            raise ValueError(f"{self.subject} ran out of memory. {self.way_out}") from error


def free_bytes() -> float:
    """The memory that this process can still take from the machine, its container and its caps."""
    process = psutil.Process()
    used = process.memory_info()
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        rooms.append(_container_limit() - used.rss)
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            cap, _ = process.rlimit(resource)
            if cap != psutil.RLIM_INFINITY:
                rooms.append(cap - taken)
    return min(rooms)


def _container_limit() -> float:
    """The memory limit of the control group, which is how Docker and Binder set theirs."""
    texts = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists()]
    return min((int(text) for text in texts if text.isdigit()), default=math.inf)
