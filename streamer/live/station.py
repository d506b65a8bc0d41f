"""A whole `watch`: supervised cameras on one side, numbered and published events on the other."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from streamer.deep.devices import use_device
from streamer.errors import StreamerError
from streamer.events.journal import Journal
from streamer.events.mqtt import MqttBridge
from streamer.events.publisher import Publisher
from streamer.events.segments import Smoother
from streamer.events.types import Event, Numbering, Segment, Status, topic_prefix
from streamer.live.config import Config
from streamer.live.ledger import Ledger
from streamer.live.supervisor import Camera, Post, Supervisor
from streamer.tasks.analyzer import Analyzer
from streamer.tasks.model import Model
from streamer.video.files import VideoFile

log = logging.getLogger(__name__)

_HEARTBEAT, _GREETING = 5.0, 0.1
"""Seconds between heartbeats, and between the extra ones that greet new subscribers."""


def load_cameras(config: Config, device: str | None = None) -> list[Camera]:
    """Everything that can be refused is refused here, before any running camera is touched."""
    names = dict.fromkeys(name for camera in config.cameras for name in config.models_of(camera))
    models = {name: Model.load(name) for name in names}
    use_device(device, any(model.video_labeller.network for model in models.values()))
    cameras = []
    for camera in config.cameras:
        if not (chosen := {models[name].id: models[name] for name in config.models_of(camera)}):
            raise StreamerError(
                f"{camera.name}: has no model; name one with --model, or `models` in a config"
            )
        if camera.address.path:
            with VideoFile(camera.address.path):
                pass
        cameras.append(Camera(camera.name, camera.address, tuple(chosen.values()), camera.crop))
    return cameras


def prepare(cameras: list[Camera]) -> None:
    """Compiled here, with a word to the user, the kernels only have to load in the encoders."""
    Analyzer(list({model for camera in cameras for model in camera.models}), "").warm_up()


class Station:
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
    def posts(self) -> list[Post]:
        """The cameras being watched. Safe to read from another thread."""
        return list(self._supervisor.posts.values())

    def post(self, name: str) -> Post | None:
        return self._supervisor.posts.get(name)

    def booth_of(self, post: Post) -> str:
        return self._supervisor.booth_of(post.camera.name)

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
            for ledger in (post.ledger for post in self.posts):
                if (topic_prefix(ledger.source) + b"status/").startswith(prefixes):
                    self._send_heartbeat(ledger)
        if self._journal and (fault := self._journal.fault or "") != self._journal_fault:
            self._journal_fault = fault
            for post in self.posts if fault else ():
                self._announce(post.ledger.status("damaged", f"the journal: {fault}"))

    def _send_heartbeat(self, ledger: Ledger) -> None:
        for segment in self._smoother.expire(ledger.source, ledger.seen_until):
            self._send(segment)
        heartbeat = ledger.status("heartbeat", "online" if ledger.online else "offline")
        heartbeat.current = self._smoother.current(ledger.source)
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
