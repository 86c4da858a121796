"""What the machine offers."""

import ctypes
import gc
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h

_sharers = 1
_thread = threading.local()


def cpu_count() -> int:
    """The caller's share of the cores that this process may run on."""
    if hasattr(_thread, "has_one_core"):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(cores // _sharers, 1)


def share_cores(sharers: int) -> None:
    """From now on, count on one of so many equal shares of the cores."""
    import cv2

    global _sharers
    if sharers != _sharers:
        _sharers = sharers
        cv2.setNumThreads(cpu_count())


def take_one_core() -> None:
    """From now on, count on one core in this thread, as others like it use the rest."""
    _thread.has_one_core = True


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Handing each back and faulting it in again takes a tenth of a step or a tile."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(M_TRIM_THRESHOLD, 1 << 30)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For imports. The garbage collector would search all that they make again and again, and once more at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
