"""Starts the processes of a `watch`, replaces those that fail, and collects their events."""

import hashlib
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import zmq

from streamer.errors import StreamerError
from streamer.events.types import Event
from streamer.live.cameras import Camera
from streamer.live.capture import CaptureSettings
from streamer.live.children import Child, Launcher
from streamer.live.coverage import Coverage
from streamer.live.forks import Forks
from streamer.live.plans import Plan
from streamer.live.wire import Analyzed, Receiver, Sender
from streamer.processes import usable_cores
from streamer.video.pace import LATE

log = logging.getLogger(__name__)

_GOLDEN_RATIO = 0.618034
_LONGEST_SOCKET_NAME = 13
_TICK, _ROUND = 0.05, 0.1
"""The longest wait for events, and the time between looks at the processes, in seconds."""
_CAPTURE_FLUSH, _STAGE_FLUSH = 0.7, 0.4
_LAST_WORDS = 5.0
"""How long the final events of a file may take to come through, after its capture has ended."""


class _Slot:
    """An encoder or inference process, and the plan that it or its successor is to follow."""

    def __init__(self, role: str, stem: str, supervisor: str) -> None:
        self.role, self.inbox, self._plans = role, f"{stem}-inbox", f"{stem}-plans"
        self.child = Child(role, f"streamer.live.{role}:run", self._plans, self.inbox, supervisor)
        self._sender: Sender | None = None

    def send_plan(self, cameras: list["WatchedCamera"]) -> None:
        self.discard_plans()
        self._sender = Sender(self._plans, backlog=1)
        self._sender.send(Plan.of([(each.camera, each.route[-1].inbox) for each in cameras]))

    def discard_plans(self) -> None:
        if self._sender:
            self._sender.discard()


@dataclass
class WatchedCamera:
    """A camera being watched."""

    camera: Camera
    route: list[_Slot]
    """The processes that its footage passes through, the encoder last."""
    capture: Child
    coverage: Coverage
    ended: float | None = None


class Supervisor:
    """Call `step` until `done`, then `finish` and `close`. Every event goes to `announce`."""

    def __init__(
        self, cameras: Iterable[Camera], announce: Callable[[Event], None], keeps_recent: bool
    ) -> None:
        self._announce, self._keeps_recent = announce, keeps_recent
        self._folder = tempfile.TemporaryDirectory(prefix="streamer-")  # only its owner can enter
        if len(os.fsencode(self._folder.name)) + _LONGEST_SOCKET_NAME > zmq.IPC_PATH_MAX_LEN:
            self._folder.cleanup()
            raise StreamerError(
                f"{tempfile.gettempdir()}: too long a path for sockets; set TMPDIR to a shorter"
            )
        self._endpoint = f"ipc://{self._folder.name}/events"
        self._inbox: Receiver[Analyzed] = Receiver(self._endpoint, Analyzed, backlog=10_000)
        self._poller = zmq.Poller()
        self._poller.register(self._inbox.socket, zmq.POLLIN)
        self._inference = _Slot("inference", f"ipc://{self._folder.name}/deep", self._endpoint)
        self._encoders: list[_Slot] = []
        # On macOS, the system libraries that FFmpeg loads do not survive a fork.
        self._launcher = Forks("streamer.live.capture") if sys.platform == "linux" else Launcher()
        self.cameras: dict[str, WatchedCamera] = {}
        self._next_round = time.monotonic()
        self.assign(cameras)

    @property
    def done(self) -> bool:
        """Every source was a file, and has been played."""
        return all(
            watched.ended
            and (watched.coverage.closed or time.monotonic() > watched.ended + _LAST_WORDS)
            for watched in self.cameras.values()
        )

    def wake_for(self, socket: zmq.Socket[bytes]) -> None:
        """Let `step` return as soon as this socket has something to read."""
        self._poller.register(socket, zmq.POLLIN)

    def assign(self, cameras: Iterable[Camera]) -> None:
        """Watch these cameras from now on. One is interrupted only if its capture must change."""
        wanted = {camera.name: camera for camera in cameras}
        for name in self.cameras.keys() - wanted.keys():
            watched = self.cameras.pop(name)
            watched.capture.kill()
            self._report_offline(watched, "no longer watched")
        for number, (name, camera) in enumerate(wanted.items()):
            known = self.cameras.get(name)
            route = [self._inference] * camera.has_network
            route.append(known.route[-1] if known else self._least_busy_encoder())
            if known is None:
                self.cameras[name] = WatchedCamera(
                    camera, route, self._capture(camera, route[0], number), Coverage(name)
                )
                continue
            if not known.camera.captures_like(camera):
                known.capture.kill()
                known.capture = self._capture(camera, route[0], number, known.capture)
                known.ended = None
                self._report_offline(known, "its settings changed")
            known.camera, known.route = camera, route
        for slot in self._inference, *self._encoders:
            if slot.child.running:
                slot.send_plan(self._served_by(slot))

    def _served_by(self, slot: _Slot) -> list[WatchedCamera]:
        return [watched for watched in self.cameras.values() if slot in watched.route]

    def _least_busy_encoder(self) -> _Slot:
        if len(self._encoders) < usable_cores() and all(map(self._served_by, self._encoders)):
            stem = f"ipc://{self._folder.name}/{len(self._encoders)}"
            self._encoders.append(_Slot("encoder", stem, self._endpoint))
        return min(self._encoders, key=lambda encoder: len(self._served_by(encoder)))

    def step(self) -> None:
        """Wait briefly for events, announce them, and see to the processes."""
        self._poller.poll(int(1000 * _TICK))
        self._relay()
        if time.monotonic() >= self._next_round:
            self._look_for_overload()
            self._next_round = time.monotonic() + _ROUND
            self._tend_stages()
            self._tend_captures()

    def _look_for_overload(self) -> None:
        """A process that is held up, or a capture that trails its camera, is evidence of it."""
        last_round = self._next_round - _ROUND
        slots = self._inference, *self._encoders
        stalled = {slot for slot in slots if slot.child.silence() > LATE}
        is_late = time.monotonic() > last_round + LATE
        for watched in self.cameras.values():
            is_behind = watched.capture.vitals.behind >= last_round
            if is_late or is_behind or stalled.intersection(watched.route):
                watched.coverage.note_overload()

    def _relay(self) -> None:
        for _ in range(1000):
            if (message := self._inbox.receive(0)) is None:
                return
            if (watched := self.cameras.get(message.camera)) is None:
                continue
            if message.arrived and time.time() > message.arrived + LATE:
                # The queue that held this up is shared by all the cameras of its processes.
                for slot in watched.route:
                    for each in self._served_by(slot):
                        each.coverage.note_overload()
            if not message.is_stale:  # the coverage reports the gap that a stale one leaves
                for event in watched.coverage.enter(message.events, message.seen):
                    self._announce(event)

    def _tend_stages(self) -> None:
        for slot in self._inference, *self._encoders:
            if fault := slot.child.check():
                cause = f"the {slot.role} process {fault}"
                for watched in self._served_by(slot):
                    watched.coverage.expect_gap(cause)
                    self._announce(watched.coverage.status("dropped", cause))
            if slot.child.due and (cameras := self._served_by(slot)):
                slot.child.start()
                slot.send_plan(cameras)

    def _tend_captures(self) -> None:
        self._launcher.tend()
        room, due = self._launcher.most_starting, []
        for watched in self.cameras.values():
            if watched.camera.address.path and watched.capture.succeeded:
                watched.ended = watched.ended or time.monotonic()
            elif fault := watched.capture.check():
                self._report_offline(watched, f"the capture process {fault}")
            room -= watched.capture.starting
            if watched.capture.due and all(slot.child.ready for slot in watched.route):
                due.append(watched.capture)
        for capture in due[: max(room, 0)]:
            capture.start()

    def _report_offline(self, watched: WatchedCamera, cause: str) -> None:
        for event in watched.coverage.enter([watched.coverage.status("offline", cause)], None):
            self._announce(event)

    def finish(self) -> None:
        """Label what has been captured. The cameras' processes answer requests until `close`."""
        stopped = time.monotonic()
        self._stop([watched.capture for watched in self.cameras.values()], _CAPTURE_FLUSH)
        self._stop([self._inference.child], _STAGE_FLUSH)
        self._stop([encoder.child for encoder in self._encoders], _STAGE_FLUSH)
        for watched in self.cameras.values():
            if watched.capture.vitals.epoch and not watched.camera.address.path:
                watched.coverage.expect_gap("watch has stopped")
                reached = stopped - watched.capture.vitals.epoch
                for event in watched.coverage.gap_until(reached, least=0.25):
                    self._announce(event)
            if not watched.coverage.closed:
                self._report_offline(watched, "watch has stopped")

    def close(self) -> None:
        """End every process."""
        for watched in self.cameras.values():
            watched.capture.kill()
        self._launcher.close()
        for slot in self._inference, *self._encoders:
            slot.child.kill()
            slot.discard_plans()
        self._inbox.socket.close()
        self._folder.cleanup()

    def _stop(self, children: list[Child], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for child in children:
            child.ask_to_stop()
        while time.monotonic() < deadline and any(child.running for child in children):
            self._inbox.socket.poll(10)
            self._relay()
            self._launcher.tend()
        self._relay()

    def preview_endpoint(self, name: str) -> str:
        """Where a camera's capture process takes requests."""
        return f"ipc://{self._folder.name}/{hashlib.sha256(name.encode()).hexdigest()[:12]}"

    def _capture(
        self, camera: Camera, destination: _Slot, number: int, before: Child | None = None
    ) -> Child:
        needs, name = camera.needs, camera.name
        stagger = number * _GOLDEN_RATIO % 1  # evenly spread, however many there are
        settings = CaptureSettings(
            name,
            camera.address,
            needs,
            stagger,
            self._keeps_recent,
            destination.inbox,
            self.preview_endpoint(name),
        )
        return Child(
            f"capture {name}",
            "streamer.live.capture:capture",
            settings,
            launcher=self._launcher,
            vitals=before.vitals if before else None,
        )
