"""`watch` and `subscribe`."""

import contextlib
import logging
import signal
import threading
from typing import Annotated

import typer

from streamer.cli.options import Device, Models, load_models
from streamer.labels import check_task

log = logging.getLogger(__name__)

_DEFAULT = "[default: tcp://127.0.0.1:5556]"


def watch(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="A URL, a webcam's number, or a file to play."),
    ],
    model: Models = None,
    device: Device = None,
    publish: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help=f"Where to publish events. {_DEFAULT}")
    ] = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Publish events without printing them.")
    ] = False,
) -> None:
    """Label cameras live, and publish the labels over ZeroMQ."""
    from streamer.cli.display import Echo
    from streamer.events.types import DEFAULT_ENDPOINT
    from streamer.live.station import Station, cameras_at

    stopping = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stopping.set())
    cameras = cameras_at(sources, load_models(model, device))
    with contextlib.ExitStack() as stack:
        listeners = [] if quiet else [stack.enter_context(contextlib.closing(Echo())).send]
        station = stack.enter_context(Station(cameras, publish or DEFAULT_ENDPOINT, listeners))
        log.info("Publishing on %s", station.endpoint)
        station.run(stopping)
    raise typer.Exit(int(station.met_damaged_file))


def subscribe(
    endpoints: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENDPOINT...]", help=f"Where `watch` publishes. {_DEFAULT}"),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera.")] = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Only this task's labels.")
    ] = None,
) -> None:
    """Print the events of a running `watch`: a table on a terminal, else JSON Lines."""
    from streamer.cli.display import print_event
    from streamer.events import subscriber

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        subscriber.subscribe(*endpoints or (), source=source, task=check_task(task)) as events,
    ):
        for event in events:
            print_event(event)
