"""`watch`, `subscribe` and `keys`."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import Alerts, ConfigFile, CropOption, Device, HistoryOption, Models, Web
from streamer.errors import StreamerError
from streamer.tasks.registry import check_task

if TYPE_CHECKING:
    from streamer.jobs.runtime import Runtime
    from streamer.live.config import Config

log = logging.getLogger(__name__)

_DEFAULT = "[default: tcp://127.0.0.1:5556]"

Keys = Annotated[
    str | None, typer.Option(metavar="FOLDER", help="Encrypt, with the CURVE keys in this folder.")
]


def watch(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE...]", help="A URL, a webcam's number, or a file to play."),
    ] = None,
    model: Models = None,
    alert: Alerts = None,
    crop: CropOption = None,
    config: ConfigFile = None,
    publish: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help=f"Where to publish events. {_DEFAULT}")
    ] = None,
    journal: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Keep every event, for `subscribe --since`."),
    ] = None,
    history: HistoryOption = None,
    keys: Keys = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Allow other machines in without keys.")
    ] = False,
    web: Web = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="URL", help="Also keep state on this MQTT broker.")
    ] = None,
    device: Device = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Publish events without printing them.")
    ] = False,
) -> None:
    """Label cameras live, and publish the labels over ZeroMQ. SIGHUP reloads cameras and models."""
    from streamer.processes import retitle
    from streamer.video.addresses import may_hold_secret

    if any(map(may_hold_secret, [*(sources or ()), mqtt or ""])):
        retitle("watch")  # the process list would show the password
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sources and config:
        raise StreamerError("Give sources or --config, not both")

    def read() -> "Config":
        from msgspec.structs import replace

        from streamer.alerts.rules import with_default_rules
        from streamer.live.config import config_of, read_config
        from streamer.sinks.mqtt import MqttConfig
        from streamer.video.crops import crop_option

        options = {
            "models": tuple(model or ()),
            "publish": publish,
            "journal": journal,
            "history": history,
            "keys": keys,
            "insecure": insecure,
            "web": web,
            "mqtt": mqtt and MqttConfig(mqtt),
        }
        given = read_config(config) if config else config_of(sources or [])
        given = replace(given, alerts=with_default_rules(given.alerts, alert or []))
        if part := crop_option(crop):
            given = replace(given, cameras=tuple(replace(c, crop=part) for c in given.cameras))
        return replace(given, **{name: value for name, value in options.items() if value})

    with contextlib.suppress(KeyboardInterrupt):  # while still starting
        from streamer.jobs.runtime import Runtime

        raise typer.Exit(run_watcher(read, Runtime.of_user(device), quiet, config))


def run_watcher(
    read: "Callable[[], Config]", runtime: "Runtime", quiet: bool, config_file: Path | None = None
) -> int:
    """Watch until a signal comes or the files end, and return the exit code."""
    from streamer.cli.display import Echo
    from streamer.live.cameras import load_cameras
    from streamer.live.drawn_zones import with_drawn_zones
    from streamer.live.reloading import Reloader
    from streamer.web.serving import open_watcher

    def read_all() -> "Config":
        return with_drawn_zones(read(), config_file)

    config, stopping = read_all(), threading.Event()
    cameras = load_cameras(config, runtime)
    reloader = Reloader(config, read_all, runtime)
    sinks = [] if quiet else [Echo()]
    with open_watcher(config, cameras, sinks, reloader.request, config_file) as watcher:
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: stopping.set())
        signal.signal(signal.SIGHUP, lambda *_: reloader.request())
        reloader.note_models(cameras)
        log.info("Publishing on %s", watcher.endpoint)
        while not (stopping.is_set() or watcher.done):
            watcher.step()
            reloader.step(watcher.assign)
    return int(watcher.met_damaged_file)


def subscribe(
    endpoints: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENDPOINT...]", help=f"Where `watch` publishes. {_DEFAULT}"),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera.")] = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Only this task's labels.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Replay the journal first: from 2027-01-02T13:00, or 10m ago."
        ),
    ] = None,
    keys: Keys = None,
) -> None:
    """Print the events of a running `watch`: a table on a terminal, else JSON Lines."""
    from streamer.cli.display import print_event
    from streamer.events import subscriber

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    moment = parse_since(since) if since else None
    events = subscriber.subscribe(
        *endpoints or (), source=source, task=check_task(task), since=moment, keys=keys
    )
    with contextlib.suppress(KeyboardInterrupt), events:
        for event in events:
            print_event(event)


def parse_since(text: str) -> datetime:
    from streamer.tables import parse_seconds

    try:
        if "-" in text:
            return datetime.fromisoformat(text.upper()).astimezone()
        if not text.removesuffix("ago").strip()[-1:].isalpha():
            raise ValueError("a bare number or clock could be a moment or a length")
        return datetime.now().astimezone() - timedelta(
            seconds=parse_seconds(text.removesuffix("ago"))
        )
    except (ValueError, OverflowError):
        raise StreamerError(
            f"--since {text}: write a moment as 2027-01-02T13:00, or a length as 90s, 10m or 2h"
        ) from None


def keys(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Make the CURVE keys that publishing to other machines needs."""
    from streamer.events.endpoints import make_keys

    make_keys(folder)
    print(f"Run `streamer watch --keys {folder}` here. A subscriber needs a folder with")
    print("server.key and client.key_secret from it, and the same option.")
