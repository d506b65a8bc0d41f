"""A whole `watch`: it takes the events of the supervised cameras, and sends them to the sinks."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from streamer.alerts.alerter import Alerter
from streamer.alerts.binding import log_thresholds
from streamer.alerts.rules import OFFLINE
from streamer.events.segments import Smoother
from streamer.events.types import Event, Numbering, Status, topic_prefix
from streamer.live.cameras import Camera, prepare
from streamer.live.config import Config
from streamer.live.coverage import Coverage
from streamer.live.supervisor import Supervisor, WatchedCamera
from streamer.sinks.journal import Journal
from streamer.sinks.mqtt import MqttBridge
from streamer.sinks.publisher import Publisher
from streamer.sinks.sink import Sink

log = logging.getLogger(__name__)

_HEARTBEAT, _GREETING = 5.0, 0.1
"""Seconds between heartbeats, and between the extra ones that greet new subscribers."""


class Watcher:
    """Adds segments, alerts and heartbeats to the cameras' events, numbers them, and tells every sink.

    The sinks are those given and those that the config asks for. The watcher closes them all, after
    its last event. Call `step` until it is `done`, or until it should stop.
    """

    def __init__(self, config: Config, cameras: list[Camera], sinks: Sequence[Sink] = ()) -> None:
        self._numbering, self._smoother = Numbering(), Smoother()
        self._sinks: list[Sink] = list(sinks)
        self._alerters: dict[str, Alerter] = {}
        self._take_on(cameras)
        self.met_damaged_file, self.last_step = False, time.monotonic()
        self._next_heartbeat = time.monotonic() + _HEARTBEAT
        self._next_greeting = 0.0
        self._newcomers: set[bytes] = set()
        self._journal: Journal | None = None
        self._journal_fault = ""
        with ExitStack() as stack:
            stack.callback(self._close_sinks)
            self._open_sinks(config)
            stack.callback(self._end_alerts)
            prepare(cameras)
            self._supervisor = stack.enter_context(
                closing(Supervisor(cameras, self._announce, bool(config.training_folder)))
            )
            self._resources = stack.pop_all()
        self._supervisor.wake_for(self._publisher.socket)
        self.endpoint = self._publisher.endpoint

    def _open_sinks(self, config: Config) -> None:
        keys = Path(config.keys) if config.keys else None
        self._publisher = Publisher(config.publish, keys, config.insecure)
        self.add_sink(self._publisher)
        if config.journal:
            most_bytes = config.journal_megabytes << 20
            self._journal = Journal(Path(config.journal), most_bytes, self._publisher)
            self.add_sink(self._journal)
        if config.mqtt:
            self.add_sink(MqttBridge(config.mqtt))

    def _close_sinks(self) -> None:
        with ExitStack() as stack:  # the last first, and all of them even if one fails
            for sink in self._sinks:
                stack.callback(sink.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    @property
    def done(self) -> bool:
        """Every source was a file, and has been played."""
        return self._supervisor.done

    @property
    def cameras(self) -> list[WatchedCamera]:
        """The cameras being watched. Safe to read from another thread."""
        return list(self._supervisor.cameras.values())

    def find(self, name: str) -> WatchedCamera | None:
        return self._supervisor.cameras.get(name)

    def preview_endpoint(self, watched: WatchedCamera) -> str:
        return self._supervisor.preview_endpoint(watched.camera.name)

    def add_sink(self, sink: Sink) -> None:
        """Send it every event from now on, and close it at the end."""
        self._sinks.append(sink)

    def assign(self, cameras: list[Camera]) -> None:
        """Watch these cameras from now on."""
        self._supervisor.assign(cameras)
        self._take_on(cameras)

    def _take_on(self, cameras: list[Camera]) -> None:
        self._files = {camera.name for camera in cameras if camera.address.path}
        # A file that has been played to its end is not a camera that has failed.
        wanted = {
            camera.name: [
                each
                for each in camera.bindings
                if each.thresholds or each.label != OFFLINE or not camera.address.path
            ]
            for camera in cameras
        }
        for name in wanted | self._alerters:
            alerter = self._alerters.setdefault(name, Alerter([]))
            self._send(*alerter.rebind(wanted.get(name, [])))
        log_thresholds(each for bindings in wanted.values() for each in bindings)

    def step(self) -> None:
        """Do what is due. Returns within a twentieth of a second."""
        self._supervisor.step()
        self._newcomers |= self._publisher.new_subscriptions()
        now = self.last_step = time.monotonic()
        if now >= self._next_heartbeat:
            self._next_heartbeat = now + _HEARTBEAT
            self._newcomers.add(b"")
        if self._newcomers and now >= self._next_greeting:
            prefixes = tuple(self._newcomers)
            self._newcomers = set()
            self._next_greeting = now + _GREETING
            for coverage in (watched.coverage for watched in self.cameras):
                if (topic_prefix(coverage.source) + b"status/").startswith(prefixes):
                    self._send_heartbeat(coverage)
        if self._journal and (fault := self._journal.fault or "") != self._journal_fault:
            self._journal_fault = fault
            for watched in self.cameras if fault else ():
                self._announce(watched.coverage.status("damaged", f"the journal: {fault}"))

    def _send_heartbeat(self, coverage: Coverage) -> None:
        alerter = self._alerters[coverage.source]
        self._send(*self._smoother.expire(coverage.source, coverage.seen_until))
        self._send(*alerter.expire(coverage.seen_until))
        heartbeat = coverage.status("heartbeat", coverage.health)
        heartbeat.current = self._smoother.current(coverage.source)
        self._send(heartbeat, *alerter.follow(heartbeat))

    def _announce(self, event: Event) -> None:
        segments = list(self._smoother.follow(event))
        ordered: list[Event] = (
            [*segments, event] if isinstance(event, Status) else [event, *segments]
        )
        self._send(*ordered, *self._alerters[event.source].follow(event))
        if isinstance(event, Status):
            self.met_damaged_file |= event.state == "damaged" and event.source in self._files
            log.info("%s: %s", event.source, ": ".join(filter(None, [event.state, event.detail])))

    def _end_alerts(self) -> None:
        for alerter in self._alerters.values():
            self._send(*alerter.finish())

    def _send(self, *events: Event) -> None:
        for event in map(self._numbering.stamp, events):
            for sink in self._sinks:
                sink.send(event)
