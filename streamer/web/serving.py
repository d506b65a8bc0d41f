"""A watcher, with its dashboard if the config asks for one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from streamer.live.cameras import Camera
from streamer.live.config import Config
from streamer.live.watcher import Watcher
from streamer.sinks.sink import Sink

log = logging.getLogger(__name__)


@contextmanager
def open_watcher(
    config: Config,
    cameras: list[Camera],
    sinks: Sequence[Sink],
    reload: Callable[[], None],
) -> Iterator[Watcher]:
    if not config.web:
        with Watcher(config, cameras, sinks) as watcher:
            yield watcher
        return
    from streamer.web.server import Dashboard, listen
    from streamer.web.teaching import TrainingFolder

    listener, token = listen(config.web)
    training_folder = (
        TrainingFolder(Path(config.training_folder), reload) if config.training_folder else None
    )
    with (
        Watcher(config, cameras, sinks) as watcher,
        closing(Dashboard(watcher, listener, token, training_folder)) as page,
    ):
        log.info("Dashboard at %s", page.url)
        yield watcher
