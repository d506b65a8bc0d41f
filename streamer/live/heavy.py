"""Running heavy networks on what time is left, so that they never make other models late."""

import math
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from streamer.live.wire import Captured
from streamer.video.hops import Break, Hop

T = TypeVar("T")

_NICENESS = 10
_CAMERAS_WAIT, _FILES_WAIT = 0.9, 3.0
"""Seconds in the queue, after which a hop makes way for newer ones."""
_REPORTED_EVERY = 10.0


class HeavyLane:
    """A thread of low priority, with a queue. All footage goes on through here, to keep its order.

    `forward` and `report` are called from either thread, but never from both at once. `report` is
    told the name of a camera whose heavy work has been passed over.
    """

    def __init__(self, forward: Callable[[Captured], None], report: Callable[[str], None]) -> None:
        self._forward, self._report = forward, report
        self._thread = ThreadPoolExecutor(1, "heavy", _give_way)
        self._lock = threading.Lock()
        self._queued, self._held = Counter[str](), Counter[str]()
        self._broken: dict[str, float] = {}
        self._reported: dict[str, float] = {}
        self._failure: BaseException | None = None

    def prepare(self, make: Callable[[], T]) -> T:
        """Make something in the thread, so that any threads which it starts give way too."""
        return self._thread.submit(make).result()

    def pass_on(self, message: Captured) -> None:
        """Forward a message that needs no heavy work, as a rule at once.

        No hop may come after the break that follows it. A camera's break therefore cancels its
        queued work, and a file's break waits for it, with all that comes later.
        """
        if self._failure:
            raise self._failure
        camera, is_hop = message.camera, isinstance(message.footage, Hop)
        with self._lock:
            if message.is_live and isinstance(message.footage, Break):
                self._broken[camera] = time.monotonic()
            if message.is_live or not (self._held if is_hop else self._queued)[camera]:
                self._forward(message)
            else:
                self._held[camera] += 1
                self._queue(camera, partial(self._release, message))

    def work_on(self, message: Captured, work: Callable[[], Captured]) -> None:
        """Forward what `work` makes of a hop, if there is time for it."""
        with self._lock:
            self._queue(message.camera, partial(self._work, message, work, time.monotonic()))

    def _queue(self, camera: str, job: Callable[[], None]) -> None:
        def finish(done: Future[None]) -> None:
            self._failure = self._failure or done.exception()

        def run() -> None:
            job()
            with self._lock:
                self._queued[camera] -= 1

        self._queued[camera] += 1
        self._thread.submit(run).add_done_callback(finish)

    def _release(self, message: Captured) -> None:
        with self._lock:
            self._forward(message)
            self._held[message.camera] -= 1

    def _work(self, message: Captured, work: Callable[[], Captured], queued: float) -> None:
        camera, patience = message.camera, _CAMERAS_WAIT if message.is_live else _FILES_WAIT
        done = work() if time.monotonic() < queued + patience else None
        with self._lock:
            if queued <= self._broken.get(camera, -1):
                return
            if done and not done.is_stale:
                self._forward(done)
            elif time.monotonic() > self._reported.get(camera, -math.inf) + _REPORTED_EVERY:
                self._reported[camera] = time.monotonic()
                self._report(camera)

    def close(self) -> None:
        self._thread.shutdown()


def _give_way() -> None:
    if sys.platform == "linux":  # elsewhere, this would slow the whole process
        os.nice(_NICENESS)
