"""A whole `watch`: supervised cameras on one side, numbered and published events on the other."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Self

from streamer.errors import StreamerError
from streamer.events.publisher import Publisher
from streamer.events.types import Event, Numbering, Status
from streamer.live.supervisor import Camera, Supervisor
from streamer.tasks.analyzer import Analyzer
from streamer.tasks.model import Model
from streamer.video.addresses import Address
from streamer.video.files import VideoFile

log = logging.getLogger(__name__)


def cameras_at(sources: list[str], models: list[Model]) -> list[Camera]:
    """Cameras that are named by their addresses."""
    cameras: dict[str, Camera] = {}
    for address in map(Address, sources):
        if address.name in cameras:
            raise StreamerError(
                f"{address.name}: two sources have this name; name them in a --config file"
            )
        if address.path:
            with VideoFile(address.path):
                pass
        cameras[address.name] = Camera(address.name, address, tuple(models))
    return list(cameras.values())


class Station:
    def __init__(
        self,
        cameras: list[Camera],
        endpoint: str,
        listeners: Sequence[Callable[[Event], None]] = (),
    ) -> None:
        self._numbering, self._listeners = Numbering(), listeners
        self._files = {camera.name for camera in cameras if camera.address.path}
        self.met_damaged_file = False
        with ExitStack() as stack:
            self._publisher = stack.enter_context(Publisher(endpoint))
            # Compiled here, with a word to the user, the kernels only load in the encoders.
            Analyzer(list({model for camera in cameras for model in camera.models}), "").warm_up()
            self._supervisor = stack.enter_context(closing(Supervisor(cameras, self._announce)))
            self._resources = stack.pop_all()
        self.endpoint = self._publisher.endpoint

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def run(self, stopping: threading.Event) -> None:
        """Until told to stop, or until every source has ended."""
        while not (stopping.is_set() or self._supervisor.done):
            self._supervisor.step()

    def _announce(self, event: Event) -> None:
        self._publisher.send(self._numbering.stamp(event))
        for listener in self._listeners:
            listener(event)
        if isinstance(event, Status):
            self.met_damaged_file |= event.state == "damaged" and event.source in self._files
            log.info("%s: %s", event.source, ": ".join(filter(None, [event.state, event.detail])))
