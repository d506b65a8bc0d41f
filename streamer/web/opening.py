"""A station, with its dashboard if the config asks for one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from streamer.events.types import Event
from streamer.live.config import Config
from streamer.live.station import Station
from streamer.live.supervisor import Camera

log = logging.getLogger(__name__)


@contextmanager
def open_station(
    config: Config,
    cameras: list[Camera],
    listeners: Sequence[Callable[[Event], None]],
    reload: Callable[[], None],
) -> Iterator[Station]:
    if not config.web:
        with Station(config, cameras, listeners) as station:
            yield station
        return
    from streamer.web.server import Dashboard, listen
    from streamer.web.teaching import Classroom

    listener, token = listen(config.web)
    classroom = Classroom(Path(config.training_folder), reload) if config.training_folder else None
    with (
        Station(config, cameras, listeners) as station,
        closing(Dashboard(station, listener, token, classroom)) as page,
    ):
        log.info("Dashboard at %s", page.url)
        yield station
