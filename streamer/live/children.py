"""Child processes that are watched for death and for hanging, and restarted at a limited rate."""

import multiprocessing
import os
import sys
import time
import traceback
from collections import deque
from importlib import import_module
from typing import Any, NamedTuple, NoReturn, Protocol

from streamer.errors import StreamerError
from streamer.processes import Vitals, become_child, retitle, usable_cores

SPAWN = multiprocessing.get_context("spawn")  # a fork after numba or ZeroMQ is not safe
_QUICK_STARTS, _PER_SECONDS = 5, 60.0


class Job(NamedTuple):
    """What a child does: it calls `module:callable` with its vitals and the arguments."""

    title: str
    target: str
    arguments: tuple[Any, ...]

    def run(self, vitals: Vitals, parent: int) -> NoReturn:
        become_child(parent)
        retitle(self.title)
        module, _, function = self.target.partition(":")
        try:
            getattr(import_module(module), function)(vitals, *self.arguments)
        except Exception as error:
            # An exception's own text may hold a URL, and so a password.
            place = traceback.extract_tb(error.__traceback__)[-1]
            text = (
                error
                if isinstance(error, StreamerError)
                else f"{type(error).__name__} at {place.filename}:{place.lineno}"
            )
            try:
                print(f"streamer {self.title}: {text}", file=sys.stderr, flush=True)
            finally:
                os._exit(1)
        os._exit(0)  # all is sent, and tidying up the interpreter would only delay the parent


class Process(Protocol):
    @property
    def exitcode(self) -> int | None: ...

    def terminate(self) -> None: ...

    def kill(self) -> None: ...


class Launcher:
    """Starts each child in a new interpreter. Its job reaches it by a private pipe."""

    start_allowance = 60.0

    @property
    def most_starting(self) -> int:
        """How many children may be starting at once, without harm to those that run."""
        return usable_cores()

    def new_vitals(self) -> Vitals:
        return SPAWN.RawValue(Vitals)

    def launch(self, job: Job, vitals: Vitals) -> Process:
        process = SPAWN.Process(target=job.run, args=(vitals, os.getpid()), daemon=True)
        process.start()
        return process

    def tend(self) -> None:
        """Call this before asking after its children."""

    def close(self) -> None:
        """Call this when its children have ended."""


class Child:
    """Runs `module:callable` with its vitals and `arguments`."""

    def __init__(
        self,
        title: str,
        target: str,
        *arguments: Any,
        launcher: Launcher | None = None,
        vitals: Vitals | None = None,
    ) -> None:
        self._job, self._launcher = Job(title, target, arguments), launcher or Launcher()
        self.vitals = vitals or self._launcher.new_vitals()
        self._process: Process | None = None
        self._starts: deque[float] = deque(maxlen=_QUICK_STARTS)
        self._deadline_seen, self._last_heard = 0.0, 0.0
        self.finished = False

    @property
    def running(self) -> bool:
        is_alive = self._process is not None and self._process.exitcode is None
        return is_alive and not self.vitals.stopped

    @property
    def ready(self) -> bool:
        return self._process is not None and self.vitals.started

    @property
    def starting(self) -> bool:
        return self._process is not None and not self.vitals.started

    @property
    def due(self) -> bool:
        """Whether it should be started now. One that keeps failing waits between tries."""
        if self._process or self.finished:
            return False
        now = time.monotonic()
        is_failing = len(self._starts) == _QUICK_STARTS and now - self._starts[0] < _PER_SECONDS
        return not is_failing or now - self._starts[-1] > _PER_SECONDS / _QUICK_STARTS

    def start(self) -> None:
        self.vitals.started = self.vitals.stopped = False
        self.vitals.allow(self._launcher.start_allowance)
        self._starts.append(time.monotonic())
        self._process = self._launcher.launch(self._job, self.vitals)

    def silence(self) -> float:
        """Seconds since the running child was last seen to renew its deadline. Ask often."""
        if not self.ready or self.vitals.deadline != self._deadline_seen:
            self._deadline_seen, self._last_heard = self.vitals.deadline, time.monotonic()
        return time.monotonic() - self._last_heard

    def check(self) -> str | None:
        """Say what has just gone wrong with the child, if anything. It is then due for a restart."""
        if self._process is None:
            return None
        code = self._process.exitcode
        if code is None and time.monotonic() < self.vitals.deadline and not self.vitals.stopped:
            return None
        self.kill()
        if code is None:
            return "was told to stop" if self.vitals.stopped else "hung"
        return f"died of signal {-code}" if code < 0 else f"ended with code {code}"

    @property
    def succeeded(self) -> bool:
        return self._process is not None and self._process.exitcode == 0

    def ask_to_stop(self) -> None:
        self.finished = True
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        if self._process:
            self._process.kill()  # not waited for: its launcher reaps it later
            self._process = None
