"""A process that has imported capture's modules, and forks a copy of itself for each camera.

A copy starts in milliseconds, and shares most of its memory with the others. The supervisor adopts it,
which only Linux allows, so it does not depend on the server once it runs. With the standard library's
fork server it would, and the supervisor would hang whenever the server did.
"""

import contextlib
import ctypes
import gc
import os
import pickle
import signal
import socket
import time
import weakref
from collections import deque
from importlib import import_module
from itertools import count

from streamer.live.children import SPAWN, Child, Job, Launcher, Process
from streamer.processes import Vitals, adopt_orphans

_MOST_VITALS = 4096
"""Room for the most cameras that a config may have, and for those that they replace."""
_LONGEST_MESSAGE = 1 << 18
_WAIT, _ALLOWANCE = 1.0, 4.0


def serve(vitals: Vitals, module: str, table: "ctypes.Array[Vitals]", link: socket.socket) -> None:
    """Fork for each request. This process has a single thread, which makes that safe."""
    import_module(module)
    gc.freeze()  # collecting would write to every object, and so unshare its page
    supervisor, vitals.started = os.getppid(), True
    link.settimeout(_WAIT)
    while True:
        vitals.allow(_ALLOWANCE)
        with contextlib.suppress(TimeoutError):
            ticket, place, job = pickle.loads(link.recv(_LONGEST_MESSAGE))
            if _fork_orphan():
                link.send(pickle.dumps((ticket, os.getpid())))
                link.close()
                job.run(table[place], supervisor)


def _fork_orphan() -> bool:
    """Fork through a process that ends at once. Return whether this is the new one."""
    if between := os.fork():
        os.waitpid(between, 0)
        return False
    between = os.getpid()
    if os.fork():
        os._exit(0)
    while os.getppid() == between:
        time.sleep(0.001)
    return True


class _Copy:
    """A forked process. Its number is 0 until it has reported."""

    def __init__(self) -> None:
        self.pid = self.last_signal = 0
        self._exitcode: int | None = None

    @property
    def exitcode(self) -> int | None:
        if self.pid and self._exitcode is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self._exitcode = os.waitstatus_to_exitcode(ended[1])
        return self._exitcode

    def terminate(self) -> None:
        self.signal(signal.SIGTERM)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)

    def signal(self, number: int) -> None:
        self.last_signal = number
        if self.pid and self._exitcode is None:
            os.kill(self.pid, number)


class Forks(Launcher):
    """Launches children from a fork server, which is itself a child that is replaced when it fails."""

    start_allowance = 10.0

    def __init__(self, module: str) -> None:
        self._table, self._free = SPAWN.RawArray(Vitals, _MOST_VITALS), deque(range(_MOST_VITALS))
        self._link, self._far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._server = Child("forks", f"{__name__}:serve", module, self._table, self._far_end)
        self._tickets, self._awaited, self._copies = count(), dict[int, _Copy](), list[_Copy]()

    @property
    def most_starting(self) -> int:
        return 8 if self._server.ready else 0

    def new_vitals(self) -> Vitals:
        """Shared memory cannot be handed to a running process, so this is a place in one table."""
        place = self._free.popleft()
        self._table[place] = Vitals()
        vitals: Vitals = self._table[place]
        weakref.finalize(vitals, self._free.append, place)
        return vitals

    def launch(self, job: Job, vitals: Vitals) -> Process:
        place = (ctypes.addressof(vitals) - ctypes.addressof(self._table)) // ctypes.sizeof(Vitals)
        copy = self._awaited[ticket := next(self._tickets)] = _Copy()
        adopt_orphans(True)
        self._link.send(pickle.dumps((ticket, place, job)))
        return copy

    def tend(self) -> None:
        self._take_reports()
        self._copies = [
            copy for copy in self._copies if not copy.last_signal or copy.exitcode is None
        ]
        self._server.check()
        if self._server.due:
            self._server.start()

    def _take_reports(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._awaited and (data := self._link.recv(100, socket.MSG_DONTWAIT)):
                ticket, pid = pickle.loads(data)
                self._copies.append(copy := self._awaited.pop(ticket))
                copy.pid = pid
                copy.signal(copy.last_signal)  # it may have been told to end already
                adopt_orphans(bool(self._awaited))  # nothing here would reap any others

    def close(self) -> None:
        self._server.kill()
        self._link.shutdown(socket.SHUT_RD)  # a copy that has yet to report fails to, and ends
        self._take_reports()
        adopt_orphans(False)
        self._link.close()
        self._far_end.close()
