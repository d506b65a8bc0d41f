"""A watcher, with its web app if the config asks for one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from streamer.live.cameras import Camera
from streamer.live.config import Config
from streamer.live.drawn_zones import zones_file
from streamer.live.watcher import Watcher
from streamer.sinks.sink import Sink

log = logging.getLogger(__name__)


@contextmanager
def open_watcher(
    config: Config,
    cameras: list[Camera],
    sinks: Sequence[Sink],
    reload: Callable[[], Future[None]],
    config_file: Path | None,
) -> Iterator[Watcher]:
    if not config.web:
        with Watcher(config, cameras, sinks) as watcher:
            yield watcher
        return
    from streamer.web.server import listen, serve
    from streamer.web.site import Site, workspace_of

    listener, token = listen(config.web)
    history = Path(config.history).absolute() if config.history else None
    subject = history or config_file or " ".join(camera.name for camera in cameras)
    workspace = workspace_of(subject, cameras[0].state)
    with Watcher(config, cameras, sinks) as watcher:
        site = Site(
            name=config_file.stem if config_file else "",
            workspace=workspace,
            training_folder=Path(config.training_folder) if config.training_folder else None,
            runtime=cameras[0].runtime,
            history=history,
            watcher=watcher,
            reload=reload,
            zones_file=zones_file(config, config_file),
        )
        with serve(site, listener, token) as url:
            log.info("The web app is at %s", url)
            yield watcher
