"""What the dashboard and the metrics know of each camera, gathered from its events."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamer.events.types import Event, Status, Window
from streamer.live.supervisor import WatchedCamera
from streamer.live.watcher import Watcher

_TIMELINE_SECONDS = 60


@dataclass
class _Record:
    timeline: deque[tuple[float, float, str]] = field(default_factory=lambda: deque(maxlen=600))
    latest: dict[tuple[str, object], Window] = field(default_factory=dict)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    frames: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=2))
    delay: float | None = None
    dropped: float = 0
    detail: str = ""


class CameraStates(Collector):
    """The supervisor's thread writes, and the server's reads copies."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._records: defaultdict[str, _Record] = defaultdict(_Record)

    def send(self, event: Event) -> None:
        record = self._records[event.source]
        if isinstance(event, Window):
            record.counts[event.task, event.label] += 1
            record.delay = (
                time.time() - datetime.fromisoformat(event.time).timestamp() if event.time else None
            )
            fresh = {
                key: each for key, each in record.latest.items() if each.end > event.start + 1e-3
            }
            record.latest = fresh | {(event.model, event.track): event}
            if (
                not record.timeline or event.end > record.timeline[-1][1]
            ):  # the first model's, or face's
                record.timeline.append((event.start, event.end, event.label))
        elif isinstance(event, Status):
            if event.state == "dropped" and event.start is not None and event.end is not None:
                record.dropped += event.end - event.start
            if event.state == "offline":
                record.latest, record.detail = {}, event.detail
            is_due = not record.frames or time.monotonic() > record.frames[-1][0] + 2
            if is_due and (post := self._watcher.post(event.source)):
                record.frames.append((time.monotonic(), post.capture.vitals.frames))

    def _frame_rate(self, post: WatchedCamera) -> float:
        if not (post.coverage.online and (marks := list(self._records[post.camera.name].frames))):
            return 0
        return float(post.capture.vitals.frames - marks[0][1]) / max(
            time.monotonic() - marks[0][0], 0.5
        )

    def cameras(self, shown: set[str]) -> list[dict[str, Any]]:
        """With timelines for those that are `shown`."""
        return [self._camera(post, post.camera.name in shown) for post in self._watcher.watched]

    def _camera(self, post: WatchedCamera, is_shown: bool) -> dict[str, Any]:
        record, epoch = self._records[post.camera.name], post.capture.vitals.epoch
        now = (
            post.coverage.seen_until
            if post.coverage.online or not epoch
            else time.monotonic() - epoch
        )
        windows = [
            w
            for w in record.latest.values()
            if not w.track or w.end >= post.coverage.seen_until - 1e-3
        ]
        return {
            "name": post.camera.name,
            "online": post.coverage.online,
            "detail": "" if post.coverage.online else record.detail or "connecting",
            "rate": round(self._frame_rate(post), 1),
            "delay": record.delay,
            "dropped": round(record.dropped),
            "crop": post.camera.crop,
            "now": now,
            "windows": [
                {key: getattr(w, key) or None for key in ("task", "label", "score", "track", "box")}
                for w in windows
            ],
            "timeline": [
                each
                for each in list(record.timeline)
                if is_shown and each[1] > now - _TIMELINE_SECONDS
            ],
            "classes": next(
                (model.classes for model in post.camera.models if model.task == "scene"), None
            ),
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
        windows = CounterMetricFamily(
            "streamer_windows", "Windows labelled.", labels=["camera", "task", "label"]
        )
        for post in self._watcher.watched:
            name, record = post.camera.name, self._records[post.camera.name]
            online.add_metric([name], post.coverage.online)
            frames.add_metric([name], post.capture.vitals.frames)
            dropped.add_metric([name], record.dropped)
            if record.delay is not None:
                delay.add_metric([name], record.delay)
            for key, count in list(record.counts.items()):
                windows.add_metric([name, *key], count)
        return iter([online, delay, frames, dropped, windows])
