"""What the dashboard and the metrics know of each camera, gathered from its events."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec import UNSET
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamer.events.types import Event, Status, Window
from streamer.live.supervisor import WatchedCamera
from streamer.live.watcher import Watcher
from streamer.video.freezes import FROZEN
from streamer.web.site import Site

_TIMELINE_SECONDS = 60
_SHOWN_FIELDS = "task", "label", "score", "track", "box", "zone", "level", "reason"


@dataclass
class _Record:
    timeline: deque[tuple[float, float, str]] = field(default_factory=lambda: deque(maxlen=600))
    latest: dict[tuple[object, ...], Window] = field(default_factory=dict)
    counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """Windows by task, label and zone."""
    frames: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=2))
    delay: float | None = None
    dropped: float = 0
    detail: str = ""
    has_frozen: bool = False


class CameraStates(Collector):
    """The sink behind the dashboard and the metrics.

    The watcher's thread sends it events, while the web server's thread reads copies of its records.
    """

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._records: defaultdict[str, _Record] = defaultdict(_Record)

    def send(self, event: Event) -> None:
        record = self._records[event.source]
        if isinstance(event, Window):
            record.counts[event.task, event.label, event.zone or ""] += 1
            record.delay = (
                time.time() - datetime.fromisoformat(event.time).timestamp() if event.time else None
            )
            fresh = {key: each for key, each in record.latest.items() if _lasts(each, event)}
            record.latest = fresh | {(event.zone, event.model, event.track): event}
            if (
                not record.timeline or event.end > record.timeline[-1][1]
            ):  # the first model's, or face's
                record.timeline.append((event.start, event.end, event.label))
        elif isinstance(event, Status):
            if event.state == "dropped" and event.start is not None and event.end is not None:
                record.dropped += event.end - event.start
            record.has_frozen |= event.detail == FROZEN
            if event.state == "offline":
                record.latest, record.detail = {}, event.detail
            is_due = not record.frames or time.monotonic() > record.frames[-1][0] + 2
            if is_due and (watched := self._watcher.find(event.source)):
                record.frames.append((time.monotonic(), watched.capture.vitals.frames))

    def close(self) -> None:
        pass

    def _frame_rate(self, watched: WatchedCamera) -> float:
        if not (
            watched.coverage.online and (marks := list(self._records[watched.camera.name].frames))
        ):
            return 0
        return float(watched.capture.vitals.frames - marks[0][1]) / max(
            time.monotonic() - marks[0][0], 0.5
        )

    def cameras(self, shown: set[str]) -> list[dict[str, Any]]:
        """Each camera as the page needs it. Only those that are `shown` get a timeline."""
        return [
            self._camera(watched, watched.camera.name in shown) for watched in self._watcher.cameras
        ]

    def _camera(self, watched: WatchedCamera, is_shown: bool) -> dict[str, Any]:
        record, epoch = self._records[watched.camera.name], watched.capture.vitals.epoch
        now = (
            watched.coverage.seen_until
            if watched.coverage.online or not epoch
            else time.monotonic() - epoch
        )
        windows = list(record.latest.values())
        return {
            "name": watched.camera.name,
            "online": watched.coverage.online,
            "frozen": watched.coverage.frozen,
            "detail": "" if watched.coverage.online else record.detail or "connecting",
            "rate": round(self._frame_rate(watched), 1),
            "delay": record.delay,
            "dropped": round(record.dropped),
            "crop": watched.camera.crop,
            "now": now,
            "windows": [
                {
                    key: None if (value := getattr(w, key)) is UNSET else value
                    for key in _SHOWN_FIELDS
                }
                for w in windows
                if not w.track or w.end >= watched.coverage.seen_until - 1e-3
            ],
            "timeline": [
                each
                for each in list(record.timeline)
                if is_shown and each[1] > now - _TIMELINE_SECONDS
            ],
            "classes": next((model.classes for model in watched.camera.teachable), None),
        }

    def collect(self) -> Iterator[Metric]:
        online = GaugeMetricFamily(
            "streamer_camera_online", "1 while frames arrive.", labels=["camera"]
        )
        delay = GaugeMetricFamily(
            "streamer_delay_seconds",
            "From the last window's last frame to its label.",
            labels=["camera"],
        )
        frames = CounterMetricFamily("streamer_frames", "Frames decoded.", labels=["camera"])
        dropped = CounterMetricFamily(
            "streamer_dropped_seconds", "Footage that got no window.", labels=["camera"]
        )
        windows = CounterMetricFamily("streamer_windows", "Windows labelled.")
        frozen = GaugeMetricFamily(
            "streamer_camera_frozen", "1 while the same picture repeats.", labels=["camera"]
        )
        for watched in self._watcher.cameras:
            name, record = watched.camera.name, self._records[watched.camera.name]
            online.add_metric([name], watched.coverage.online)
            frames.add_metric([name], watched.capture.vitals.frames)
            dropped.add_metric([name], record.dropped)
            if record.delay is not None:
                delay.add_metric([name], record.delay)
            if record.has_frozen:
                frozen.add_metric([name], watched.coverage.frozen)
            for (task, label, zone), count in list(record.counts.items()):
                labels = {"camera": name, "task": task, "label": label}
                windows.add_sample(
                    "streamer_windows_total", labels | ({"zone": zone} if zone else {}), count
                )
        return iter(
            [online, delay, frames, dropped, windows, *([frozen] if frozen.samples else [])]
        )


def camera_states(site: Site) -> CameraStates:
    assert site.watcher
    site.watcher.add_sink(states := CameraStates(site.watcher))
    return states


def _lasts(window: Window, newest: Window) -> bool:
    """Whether a window is still its model's latest word. A model with long hops speaks seldom."""
    if (window.zone, window.model) == (newest.zone, newest.model):
        return window.end > newest.start + 1e-3
    return 2 * window.end - window.start > newest.end - 1e-3
