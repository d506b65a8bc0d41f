"""What the web app and the metrics know of each camera, gathered from its events."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import Literal, TypeAlias

from streamer.events.types import Alert, Event, Status, Window
from streamer.history.writing import seconds_of
from streamer.live.supervisor import WatchedCamera
from streamer.live.watcher import Watcher
from streamer.video.freezes import FROZEN
from streamer.web.site import Site

REMEMBERED = 3600
"""Seconds of labels that are kept in memory."""
_LATE = 2.5
"""Labels or frames that are so many seconds overdue have stopped."""

Health: TypeAlias = Literal["online", "offline", "frozen", "stalled", "waiting", "unlabelled"]
Place: TypeAlias = tuple[str, str | None]
"""A model's id and a zone."""


class _Progress:
    """Knows when a number was last seen to move."""

    def __init__(self) -> None:
        self._value, self._moved = 0.0, time.monotonic()

    def idle_seconds(self, value: float) -> float:
        if value != self._value:
            self._value, self._moved = value, time.monotonic()
        return time.monotonic() - self._moved


class CameraRecord:
    """The watcher's thread adds to it, and the server's threads read copies. Times are media times."""

    def __init__(self, watched: WatchedCamera) -> None:
        self.watched = watched
        self.counts = Counter[tuple[str, str, str]]()
        """Windows by task, label and zone."""
        self.open_alerts: dict[str, Alert] = {}
        self.delay: float | None = None
        self.dropped, self.has_frozen, self.detail = 0.0, False, "connecting"
        self._latest: dict[Place, list[Window]] = {}
        self._runs: dict[tuple[Place, str], deque[list[float]]] = {}
        self._gaps: deque[tuple[float, float, str]] = deque(maxlen=1000)
        self._labelling, self._decoding = _Progress(), _Progress()
        self._frames: deque[tuple[float, int]] = deque(maxlen=2)
        self._added = time.monotonic()
        self._online_at = 0.0
        """How far the labels had come when the camera last came online."""

    def take(self, event: Event) -> None:
        if isinstance(event, Window):
            self._take_window(event)
        elif isinstance(event, Status):
            self._take_status(event)
        elif isinstance(event, Alert) and event.end is None:
            self.open_alerts[event.id] = event
        elif isinstance(event, Alert):
            self.open_alerts.pop(event.id, None)

    def _take_window(self, window: Window) -> None:
        self.counts[window.task, window.label, window.zone or ""] += 1
        arrived = seconds_of(window.time)
        self.delay = arrived and time.time() - arrived
        self._labelling.idle_seconds(self.watched.coverage.seen_until)
        place = window.model, window.zone or None
        before = self._latest.get(place, [])
        # Those of the step before stay, to tell where the time of this step's windows begins.
        kept = [each for each in before if each.end > window.start + 1e-3 and each.track]
        self._latest[place] = [*kept, window]
        start = max([window.start, *(each.end for each in before if each.track == window.track)])
        runs = self._runs.get((place, window.label))
        if runs and start <= runs[-1][1] + 0.05:
            runs[-1][1] = max(window.end, runs[-1][1])
        else:
            self._runs.setdefault((place, window.label), deque()).append([start, window.end])

    def _take_status(self, status: Status) -> None:
        self.has_frozen |= status.detail == FROZEN
        if status.state == "dropped" and status.start is not None and status.end is not None:
            self.dropped += status.end - status.start
            self._gaps.append((status.start, status.end, status.detail))
        elif status.state == "offline":
            self.detail = status.detail
        elif status.state == "online":
            self._online_at = self.watched.coverage.seen_until
            self._frames.clear()
        elif status.state == "heartbeat":
            self._forget(self.watched.coverage.seen_until - REMEMBERED)
            self.health()  # so that a page that opens later knows at once what has stopped
            vitals = self.watched.capture.vitals
            if vitals.frames and self.watched.coverage.online:
                self._frames.append((vitals.reached, vitals.frames))

    def _forget(self, moment: float) -> None:
        for key, runs in list(self._runs.items()):
            while runs and runs[0][1] < moment:
                runs.popleft()
            if not runs:
                del self._runs[key]
        self._latest = {key: each for key, each in self._latest.items() if each[-1].end >= moment}

    @property
    def origin(self) -> float:
        """The Unix time at which the camera's media time began, or at which it was first missed."""
        return (
            time.time() - time.monotonic() + float(self.watched.capture.vitals.epoch or self._added)
        )

    def health(self) -> Health:
        watched, coverage = self.watched, self.watched.coverage
        patience = min(part.model.labeller.recipe.hop for part in watched.camera.parts) + _LATE
        is_stalled = self._decoding.idle_seconds(watched.capture.vitals.frames) > patience
        is_unlabelled = self._labelling.idle_seconds(coverage.seen_until) > patience
        if not coverage.online or coverage.frozen:
            return "frozen" if coverage.online else "offline"
        if is_stalled:
            return "stalled"
        if coverage.seen_until == self._online_at and (is_unlabelled or not self._latest):
            return "waiting"
        return "unlabelled" if is_unlabelled else "online"

    def frame_rate(self) -> float | None:
        """Frames come in bursts, so they are counted against media time and not the clock."""
        vitals, marks = self.watched.capture.vitals, list(self._frames)
        if not marks or (seconds := vitals.reached - marks[0][0]) < 1:
            return None
        return round(float((vitals.frames - marks[0][1]) / seconds), 1)

    def current(self) -> Iterator[Window]:
        """The windows that are the latest word of the models that run now."""
        seen = self.watched.coverage.seen_until
        for part in self.watched.camera.parts:
            hop = part.model.labeller.recipe.hop
            for window in self._latest.get((part.model.id, part.zone), ()):
                # A person who has left gets no window that says so. Other windows may only be late.
                if seen < window.end + hop + (-1e-3 if window.track else _LATE):
                    yield window

    def runs(self, since: float) -> Iterator[tuple[Place, str, list[tuple[float, float]]]]:
        """For each model, zone and label, the stretches that have ended since a media time."""
        for (place, label), runs in list(self._runs.items()):
            if found := [(start, end) for start, end in list(runs) if end > since]:
                yield place, label, found

    def outages(self, since: float) -> list[tuple[float, float, str]]:
        found, coverage = [gap for gap in list(self._gaps) if gap[1] > since], self.watched.coverage
        if not coverage.online:
            found.append((coverage.seen_until, time.time() - self.origin, self.detail))
        return found


class CameraStates:
    """The sink that keeps a record of each camera. One that is removed and added again starts anew."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._records: dict[str, CameraRecord] = {}

    def send(self, event: Event) -> None:
        if record := self.find(event.source):
            record.take(event)

    def close(self) -> None:
        pass

    def find(self, name: str) -> CameraRecord | None:
        record, watched = self._records.get(name), self._watcher.find(name)
        if record and record.watched is not watched:
            self._records.pop(name, None)
        elif record:
            return record
        return self._records.setdefault(name, CameraRecord(watched)) if watched else None

    def records(self) -> list[CameraRecord]:
        return [record for each in self._watcher.cameras if (record := self.find(each.camera.name))]


def camera_states(site: Site) -> CameraStates:
    assert site.watcher
    site.watcher.add_sink(states := CameraStates(site.watcher))
    return states
