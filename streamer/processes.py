"""How streamer's child processes behave."""

import atexit
import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


class Vitals(ctypes.Structure):
    """What a child keeps where its supervisor, and any successor, can read it."""

    _fields_ = (
        ("deadline", ctypes.c_double),  # the time.monotonic() after which it counts as hung
        ("epoch", ctypes.c_double),  # the time.monotonic() of media time 0; 0 before any frame
        ("reached", ctypes.c_double),  # the latest media time
        ("frames", ctypes.c_uint64),
        ("behind", ctypes.c_double),  # the last time.monotonic() at which it trailed its camera
        ("started", ctypes.c_bool),
        ("stopped", ctypes.c_bool),  # it has sent its last, and now only answers requests
    )

    def allow(self, seconds: float) -> None:
        """Promise to be heard from again within this time."""
        self.deadline = time.monotonic() + seconds


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def use_one_blas_thread() -> None:
    """Call before NumPy is imported: idle BLAS threads spin, from the moment they are made."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def collect_garbage_seldom() -> None:
    """numba and SciPy make a million lasting objects, which the collector would walk again and again."""
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """Spare a loop the page faults of returning its buffers to the system and taking them again.

    glibc keeps as much free memory as twice the largest block that has been freed.
    """
    bytes(3 << 20)


def retitle(role: str) -> None:
    """Change what the process list shows."""
    os.environ.setdefault("SPT_NOENV", "1")  # leave /proc's copy of the environment whole
    from setproctitle import setproctitle

    setproctitle(f"streamer {role}")


def adopt_orphans(is_on: bool) -> None:
    """On Linux, become the parent of any descendant whose own parent ends."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(is_on))


def become_child(parent: int | None = None) -> None:
    """Leave Ctrl-C and SIGHUP to the parent, and never outlive it.

    A child that `multiprocessing` did not start must be told its parent's process number.
    """
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    use_one_blas_thread()
    collect_garbage_seldom()
    parent = parent or getattr(multiprocessing.parent_process(), "pid", None)
    if sys.platform == "linux":  # this works even on a child that is stopped or hung
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_without, args=[parent], daemon=True).start()


def _exit_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
