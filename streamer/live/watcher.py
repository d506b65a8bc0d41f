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
from streamer.events.types import Alert, Event, Numbering, Status, Window, topic_prefix
from streamer.history.queries import open_history
from streamer.live.cameras import Camera, prepare
from streamer.live.config import Config
from streamer.live.coverage import Coverage
from streamer.live.evidence import EvidenceKeeper
from streamer.live.supervisor import Supervisor, WatchedCamera
from streamer.sinks.history import HistorySink
from streamer.sinks.journal import Journal
from streamer.sinks.mqtt import MqttBridge
from streamer.sinks.publisher import Publisher
from streamer.sinks.sink import Sink
from streamer.sinks.webhooks import Webhooks

log = logging.getLogger(__name__)

_HEARTBEAT, _GREETING = 5.0, 0.1
"""Seconds between heartbeats, and between the extra ones that greet new subscribers."""
_REMEMBERED = 86400
"""Seconds of the history from which budgets learn at the start."""
_CLOCK_STEP = 0.5
"""A change of so many seconds between the two clocks means that the wall clock has been set."""


class Watcher:
    """Adds segments, alerts and heartbeats to the cameras' events, numbers them, and tells every sink.

    The sinks are those given and those that the config asks for. The watcher closes them all, after
    its last event. Call `step` until it is `done`, or until it should stop.
    """

    def __init__(self, config: Config, cameras: list[Camera], sinks: Sequence[Sink] = ()) -> None:
        self._numbering, self._smoother = Numbering(), Smoother()
        self._sinks: list[Sink] = list(sinks)
        self._alerters: dict[str, Alerter] = {}
        self._origins: dict[str, float] = {}
        self.met_damaged_file, self.last_step = False, time.monotonic()
        self._next_heartbeat = time.monotonic() + _HEARTBEAT
        self._next_greeting = 0.0
        self._newcomers: set[bytes] = set()
        self._journal: Journal | None = None
        self._history: HistorySink | None = None
        self._evidence: EvidenceKeeper | None = None
        self._mqtt: MqttBridge | None = None
        self._webhooks = Webhooks()
        self._faults: dict[str, str | None] = {}
        keeps_recent = bool(config.web or config.history)
        with ExitStack() as stack:
            stack.callback(self._close_sinks)
            self._open_sinks(config, cameras)
            self._take_on(cameras)
            prepare(cameras)
            self._supervisor = stack.enter_context(
                closing(Supervisor(cameras, self._announce, keeps_recent))
            )
            if self._history:
                self._remember(self._history, cameras)
                self._evidence = EvidenceKeeper(self._history.folder, self._supervisor, self._send)
            stack.callback(self._end_alerts)  # while their clips can still be fetched
            stack.callback(self._supervisor.finish)
            self._resources = stack.pop_all()
        self._supervisor.wake_for(self._publisher.socket)
        self.endpoint = self._publisher.endpoint

    def _open_sinks(self, config: Config, cameras: list[Camera]) -> None:
        self.add_sink(self._webhooks)
        self._route_alerts(cameras)
        if settings := config.history_settings:
            self._history = HistorySink(settings, self._origin_of, self._webhooks.serves)
            self._webhooks.on_settled = self._history.delivered
            self._sinks.insert(0, self._history)  # an alert is kept before anyone hears of it
        keys = Path(config.keys) if config.keys else None
        self._publisher = Publisher(config.publish, keys, config.insecure)
        self.add_sink(self._publisher)
        if config.journal:
            most_bytes = config.journal_megabytes << 20
            self._journal = Journal(Path(config.journal), most_bytes, self._publisher)
            self.add_sink(self._journal)
        if config.mqtt:
            self._mqtt = MqttBridge(config.mqtt)
            self.add_sink(self._mqtt)

    def _route_alerts(self, cameras: list[Camera]) -> None:
        self._webhooks.route(each.rule for camera in cameras for each in camera.bindings)

    def _remember(self, history: HistorySink, cameras: list[Camera]) -> None:
        """Let each budget carry on from the last day's windows."""
        budgeted = {
            camera.name: labels
            for camera in cameras
            if (labels := {each.label for each in camera.bindings if each.rule.per_day})
        }
        if budgeted and history.leftovers:  # otherwise its disk is too full for it to be read
            with open_history(history.folder.path) as past:
                for name, labels in budgeted.items():
                    self._alerters[name].remember(
                        past.runs(name, time.time() - _REMEMBERED, labels)
                    )

    def _origin_of(self, source: str) -> float:
        """The Unix time at which a camera's media time began, or at which it was first missed."""
        known, watched = self._origins.setdefault(source, time.time()), self.find(source)
        if watched and (epoch := watched.capture.vitals.epoch):
            origin = time.time() - time.monotonic() + epoch
            if abs(origin - known) > _CLOCK_STEP:
                known = self._origins[source] = round(origin, 3)
        return known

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
        self._route_alerts(cameras)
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
            self._raise(alerter.rebind(wanted.get(name, [])))
            if self._mqtt:
                self._mqtt.add_rules(name, [each.rule.title for each in wanted.get(name, [])])
        log_thresholds(each for bindings in wanted.values() for each in bindings)

    def step(self) -> None:
        """Do what is due. Returns within a twentieth of a second."""
        self._finish_earlier_run()
        self._supervisor.step()
        if self._evidence:
            self._evidence.step()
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
        self._report_disk_faults()

    def _finish_earlier_run(self) -> None:
        if self._history and self._history.leftovers:
            undelivered, endings = self._history.leftovers.pop()
            for alert in undelivered:
                self._webhooks.send(alert)
            self._send(*endings)

    def _report_disk_faults(self) -> None:
        for name, sink in ("journal", self._journal), ("history", self._history):
            if sink and (fault := sink.fault) != self._faults.get(name):
                self._faults[name] = fault
                for watched in self.cameras if fault else ():
                    self._announce(watched.coverage.status("damaged", f"the {name}: {fault}"))

    def _send_heartbeat(self, coverage: Coverage) -> None:
        alerter = self._alerters[coverage.source]
        self._send(*self._smoother.expire(coverage.source, coverage.seen_until))
        self._raise(alerter.expire(coverage.seen_until))
        heartbeat = coverage.status("heartbeat", coverage.health)
        heartbeat.current = self._smoother.current(coverage.source)
        self._send(heartbeat)
        self._raise(alerter.follow(heartbeat))

    def _announce(self, event: Event) -> None:
        segments = list(self._smoother.follow(event))
        ordered: list[Event] = (
            [*segments, event] if isinstance(event, Status) else [event, *segments]
        )
        self._send(*ordered)
        self._raise(self._alerters[event.source].follow(event), event)
        if self._evidence and isinstance(event, Window):
            self._evidence.follow(event)
        if isinstance(event, Status):
            self.met_damaged_file |= event.state == "damaged" and event.source in self._files
            log.info("%s: %s", event.source, ": ".join(filter(None, [event.state, event.detail])))

    def _end_alerts(self) -> None:
        for alerter in self._alerters.values():
            self._raise(alerter.finish())
        if self._evidence:
            self._evidence.close()

    def _raise(self, alerts: list[Alert], cause: Event | None = None) -> None:
        for alert in alerts:
            if self._evidence:
                self._evidence.take(alert, cause)
            else:
                self._send(alert)

    def _send(self, *events: Event) -> None:
        for event in map(self._numbering.stamp, events):
            for sink in self._sinks:
                sink.send(event)
