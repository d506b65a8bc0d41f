"""Reading the config and models again, without holding up the labels."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.jobs.runtime import Runtime
from streamer.live.cameras import Camera, load_cameras, prepare
from streamer.live.config import Config

log = logging.getLogger(__name__)

_RELOADED = "cameras", "models", "alerts"


class Reloader:
    """Loads in a thread. `request` may be called from a signal handler, and `result` is polled."""

    def __init__(self, running: Config, read: Callable[[], Config], runtime: Runtime) -> None:
        self._running, self._read, self._runtime = running, read, runtime
        self._requested = False
        self._thread = threading.Thread()
        self._results: deque[list[Camera]] = deque(maxlen=1)

    def request(self) -> None:
        self._requested = True

    def result(self) -> list[Camera] | None:
        if self._requested and not self._thread.is_alive():
            self._requested = False
            self._thread = threading.Thread(target=self._load, daemon=True)
            self._thread.start()
        return self._results.pop() if self._results else None

    def _load(self) -> None:
        try:
            config = self._read()
            prepare(cameras := load_cameras(config, self._runtime))
        except StreamerError as error:
            log.error("Not reloaded, and the old settings still run: %s", error)
            return
        if (
            replace(config, **{key: getattr(self._running, key) for key in _RELOADED})
            != self._running
        ):
            log.warning("Only cameras, models and alerts are reloaded; the rest needs a restart")
        self._results.append(cameras)
        log.info("Reloaded %d cameras", len(cameras))
