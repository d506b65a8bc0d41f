"""A process that has imported capture's modules, and forks a copy of itself for each camera.

A copy starts in a millisecond, and shares most of its memory with the others. The standard library's
fork server is not used, because its caller hangs when it does, and it outlives a parent that is killed.
"""

import contextlib
import ctypes
import gc
import os
import signal
import weakref
from collections import deque
from importlib import import_module
from itertools import count
from multiprocessing.connection import Connection
from typing import Any

from streamer.live.children import SPAWN, Child, Job, Launcher, Process
from streamer.processes import Vitals

_MOST_VITALS = 4096
"""Room for the most cameras that a config may have, and for those that they replace."""
_REAPING, _ALLOWANCE = 0.1, 4.0


def serve(vitals: Vitals, module: str, table: "ctypes.Array[Vitals]", pipe: Connection) -> None:
    """Fork for each request, and report each copy's number and its end. It has a single thread."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the copies would die with it, unfinished
    import_module(module)
    gc.freeze()  # collecting would write to every object, and so unshare its page
    tickets: dict[int, int] = {}
    own_pid, vitals.started = os.getpid(), True
    while True:
        vitals.allow(_ALLOWANCE)
        if pipe.poll(_REAPING):
            ticket, place, job = pipe.recv()
            if not (pid := os.fork()):
                pipe.close()
                job.run(table[place], own_pid)
            tickets[pid] = ticket
            pipe.send((ticket, pid, None))
        while tickets and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pipe.send((tickets.pop(ended[0]), ended[0], os.waitstatus_to_exitcode(ended[1])))


class _Copy:
    """A forked process, as the fork server has reported it."""

    def __init__(self) -> None:
        self.exitcode: int | None = None
        self._pid, self._signal = 0, 0

    def terminate(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def note(self, pid: int, exitcode: int | None) -> None:
        self._pid, self.exitcode = pid, exitcode
        if self._signal:  # it was sent before the number was known
            self._send(self._signal)

    def _send(self, number: int) -> None:
        self._signal = number
        if self._pid and self.exitcode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, number)


class Forks(Launcher):
    """Launches children from a fork server, which is itself a child that is replaced when it fails."""

    def __init__(self, module: str) -> None:
        self._module, self._table = module, SPAWN.RawArray(Vitals, _MOST_VITALS)
        self._free, self._tickets = deque(range(_MOST_VITALS)), count()
        self._copies: dict[int, _Copy] = {}
        self._pipe: Any = None
        self._server = Child("forks", "streamer.live.forks:serve")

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
        copy = self._copies[ticket := next(self._tickets)] = _Copy()
        with contextlib.suppress(ConnectionError):  # the server has died, as `tend` will find
            self._pipe.send((ticket, place, job))
        return copy

    def tend(self) -> None:
        with contextlib.suppress(EOFError, ConnectionError):
            while self._pipe and self._pipe.poll():
                ticket, pid, exitcode = self._pipe.recv()
                self._copies[ticket].note(pid, exitcode)
                if exitcode is not None:
                    del self._copies[ticket]
        if self._server.check():
            self._pipe = None
            while self._copies:
                self._copies.popitem()[1].exitcode = -signal.SIGKILL  # as their parent died
        if self._server.due:
            self._pipe, theirs = SPAWN.Pipe()
            with theirs:
                self._server.start(self._module, self._table, theirs)

    def close(self) -> None:
        self._server.kill()
