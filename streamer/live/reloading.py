"""Reading the config and models again, without holding up the labels."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from msgspec.structs import replace

from streamer.history.queries import note_models
from streamer.jobs.runtime import Runtime
from streamer.live.cameras import Camera, load_cameras, prepare
from streamer.live.config import Config

log = logging.getLogger(__name__)

_RELOADED = "cameras", "models", "alerts"


class Reloader:
    """Loads in a thread. `request` may be called from any thread, or from a signal handler."""

    def __init__(self, running: Config, read: Callable[[], Config], runtime: Runtime) -> None:
        self._running, self._read, self._runtime = running, read, runtime
        self._requests: deque[Future[None]] = deque()
        self._thread = threading.Thread()
        self._loaded: deque[tuple[list[Camera], list[Future[None]]]] = deque()

    def request(self) -> Future[None]:
        """The future ends when the new cameras run, or with the error that refused them."""
        future = Future[None]()
        future.set_running_or_notify_cancel()
        self._requests.append(future)
        return future

    def step(self, assign: Callable[[list[Camera]], None]) -> None:
        """Begin any loading that was requested, and assign the cameras of any that has ended."""
        if self._requests and not self._thread.is_alive():
            requests = [self._requests.popleft() for _ in range(len(self._requests))]
            self._thread = threading.Thread(target=self._load, args=[requests], daemon=True)
            self._thread.start()
        while self._loaded:
            cameras, requests = self._loaded.popleft()
            assign(cameras)
            for request in requests:
                request.set_result(None)

    def note_models(self, cameras: list[Camera]) -> None:
        if history := self._running.history:
            note_models(Path(history), {model.path for each in cameras for model in each.models})

    def _load(self, requests: list[Future[None]]) -> None:
        try:
            config = self._read()
            prepare(cameras := load_cameras(config, self._runtime))
        except Exception as error:  # whatever went wrong, nobody may be left waiting
            log.error("Not reloaded, and the old settings still run: %s", error)
            for request in requests:
                request.set_exception(error)
            return
        if (
            replace(config, **{key: getattr(self._running, key) for key in _RELOADED})
            != self._running
        ):
            log.warning("Only cameras, models and alerts are reloaded; the rest needs a restart")
        self.note_models(cameras)
        self._loaded.append((cameras, requests))
        log.info("Reloaded %d cameras", len(cameras))
