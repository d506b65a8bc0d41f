"""A whole `watch`: supervised cameras on one side, numbered and published events on the other."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from streamer.events.segments import Smoother
from streamer.events.types import Event, Numbering, Segment, Status, topic_prefix
from streamer.live.cameras import Camera, prepare
from streamer.live.config import Config
from streamer.live.coverage import Coverage
from streamer.live.supervisor import Supervisor, WatchedCamera
from streamer.sinks.journal import Journal
from streamer.sinks.mqtt import MqttBridge
from streamer.sinks.publisher import Publisher

log = logging.getLogger(__name__)

_HEARTBEAT, _GREETING = 5.0, 0.1
"""Seconds between heartbeats, and between the extra ones that greet new subscribers."""


class Watcher:
    def __init__(
        self,
        config: Config,
        cameras: list[Camera],
        listeners: Sequence[Callable[[Event], None]] = (),
    ) -> None:
        self._numbering = Numbering()
        self._smoother = Smoother()
        self._listeners = list(listeners)
        self._files = {camera.name for camera in cameras if camera.address.path}
        self.met_damaged_file, self.last_step = False, time.monotonic()
        self._mqtt = None
        self._next_heartbeat = time.monotonic() + _HEARTBEAT
        self._next_greeting = 0.0
        self._newcomers: set[bytes] = set()
        self._journal, self._journal_fault = None, ""
        with ExitStack() as stack:
            keys = Path(config.keys) if config.keys else None
            self._publisher = stack.enter_context(Publisher(config.publish, keys, config.insecure))
            if config.journal:
                self._journal = Journal(
                    Path(config.journal), config.journal_megabytes << 20, self._publisher
                )
                self._listeners.append(stack.enter_context(closing(self._journal)).send)
            if config.mqtt:
                self._mqtt = stack.enter_context(closing(MqttBridge(config.mqtt)))
                self._listeners.append(self._mqtt.send)
            prepare(cameras)
            self._supervisor = stack.enter_context(
                closing(Supervisor(cameras, self._announce, bool(config.training_folder)))
            )
            self._resources = stack.pop_all()
        self._supervisor.wake_for(self._publisher.socket)
        self.endpoint = self._publisher.endpoint

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    @property
    def done(self) -> bool:
        """Every source was a file, and has been played."""
        return self._supervisor.done

    @property
    def watched(self) -> list[WatchedCamera]:
        """The cameras being watched. Safe to read from another thread."""
        return list(self._supervisor.watched.values())

    def post(self, name: str) -> WatchedCamera | None:
        return self._supervisor.watched.get(name)

    def preview_endpoint(self, post: WatchedCamera) -> str:
        return self._supervisor.preview_endpoint(post.camera.name)

    def listen(self, listener: Callable[[Event], None]) -> None:
        """It is called with every event, and must not block."""
        self._listeners.append(listener)

    def assign(self, cameras: list[Camera]) -> None:
        self._files = {camera.name for camera in cameras if camera.address.path}
        self._supervisor.assign(cameras)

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
            for coverage in (post.coverage for post in self.watched):
                if (topic_prefix(coverage.source) + b"status/").startswith(prefixes):
                    self._send_heartbeat(coverage)
        if self._journal and (fault := self._journal.fault or "") != self._journal_fault:
            self._journal_fault = fault
            for post in self.watched if fault else ():
                self._announce(post.coverage.status("damaged", f"the journal: {fault}"))

    def _send_heartbeat(self, coverage: Coverage) -> None:
        for segment in self._smoother.expire(coverage.source, coverage.seen_until):
            self._send(segment)
        heartbeat = coverage.status("heartbeat", "online" if coverage.online else "offline")
        heartbeat.current = self._smoother.current(coverage.source)
        self._send(heartbeat)

    def _announce(self, event: Event) -> None:
        segments = list(self._smoother.follow(event))
        ordered: list[Event] = (
            [*segments, event] if isinstance(event, Status) else [event, *segments]
        )
        for each in ordered:
            self._send(each)
        if isinstance(event, Status):
            self.met_damaged_file |= event.state == "damaged" and event.source in self._files
            log.info("%s: %s", event.source, ": ".join(filter(None, [event.state, event.detail])))

    def _send(self, event: Event) -> None:
        self._publisher.send(self._numbering.stamp(event))
        for listener in self._listeners:
            listener(event)
        if self._mqtt and isinstance(event, Segment):
            self._mqtt.show(event.source, self._smoother.current(event.source))
