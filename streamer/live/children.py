"""Child processes that are watched for death and for hanging, and restarted at a limited rate."""

import multiprocessing
import os
import sys
import time
import traceback
from collections import deque
from importlib import import_module
from multiprocessing.process import BaseProcess
from typing import Any

from streamer.errors import StreamerError
from streamer.processes import Vitals, become_child, retitle

_SPAWN = multiprocessing.get_context("spawn")  # a fork after numba or ZeroMQ is not safe
_START_ALLOWANCE = 60.0
_QUICK_STARTS, _PER_SECONDS = 5, 60.0


def _run(title: str, target: str, vitals: Vitals, arguments: tuple[Any, ...]) -> None:
    become_child()
    retitle(title)
    module, _, function = target.partition(":")
    try:
        getattr(import_module(module), function)(vitals, *arguments)
    except Exception as error:
        # An exception's own text may hold a URL, and so a password.
        place = traceback.extract_tb(error.__traceback__)[-1]
        text = (
            error
            if isinstance(error, StreamerError)
            else f"{type(error).__name__} at {place.filename}:{place.lineno}"
        )
        print(f"streamer {title}: {text}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # all is sent, and tidying up the interpreter would only delay the parent


class Child:
    """Runs `module:callable` with its vitals and `arguments`, which reach it by a private pipe."""

    def __init__(
        self, title: str, target: str, *arguments: Any, vitals: Vitals | None = None
    ) -> None:
        self.vitals: Vitals = vitals or _SPAWN.RawValue(Vitals)
        self._title, self._target, self._arguments = title, target, arguments
        self._process: BaseProcess | None = None
        self._starts: deque[float] = deque(maxlen=_QUICK_STARTS)
        self._deadline_seen, self._last_heard = 0.0, 0.0
        self.finished = False

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.is_alive()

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
        self.vitals.started = False
        self.vitals.allow(_START_ALLOWANCE)
        self._starts.append(time.monotonic())
        process = _SPAWN.Process(
            target=_run, args=(self._title, self._target, self.vitals, self._arguments), daemon=True
        )
        process.start()
        self._process = process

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
        if code is None and time.monotonic() < self.vitals.deadline:
            return None
        self.kill()
        if code is None:
            return "hung"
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
            self._process.kill()  # not waited for: multiprocessing reaps it when it next starts one
            self._process = None
