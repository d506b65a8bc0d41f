"""Filling a history from recordings, one whole file at a time."""

import hashlib
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from streamer.events.types import Alert, Event, Window
from streamer.history.evidence import ClipPlan, save_evidence
from streamer.history.folder import HistoryFolder
from streamer.history.retention import HistorySettings, Retention
from streamer.history.schema import Entry, connect
from streamer.history.writing import HistoryWriter, seconds_of


class RecordingHistory:
    """Call `begin`, then `take` with each of a file's events, and then `finish`.

    Without a `camera`, each file counts as a camera of its own.
    """

    def __init__(
        self,
        database: sqlite3.Connection,
        settings: HistorySettings,
        camera: str | None,
        rules: Collection[str],
    ) -> None:
        self._folder = HistoryFolder(settings.path)
        self._database, self._camera, self._rules = database, camera, rules
        self.retention = Retention(self._folder, database, settings)
        self.begin(Path(), is_video=False)

    def begin(self, path: Path, is_video: bool) -> None:
        self._path, self._is_video = path, is_video
        self._events: list[Event] = []
        self._plans: dict[str, ClipPlan] = {}
        self._window: Window | None = None

    def take(self, event: Event) -> Event:
        """Give the event back. An alert is given its lasting id, and at its end its evidence."""
        if isinstance(event, Alert):
            event = replace(event, id=self._id_of(event))
        if isinstance(event, Window):
            self._window = event
            for plan in self._plans.values():
                plan.follow(event)
        elif isinstance(event, Alert) and event.end is None:
            self._plans[event.id] = ClipPlan.of(event, self._window)
        elif isinstance(event, Alert):
            plan = self._plans.pop(event.id)
            plan.alert = event
            if self._is_video:
                save_evidence(self._folder, plan, self._path)
            event = self._folder.with_evidence(event)
        self._events.append(event)
        return event

    def _id_of(self, alert: Alert) -> str:
        """The same moment has the same id in every run, so it is stored once and keeps its marks."""
        identity = str(self._path.resolve()), alert.rule, alert.zone or None, alert.start
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]

    def finish(self, source: str) -> None:
        origin = self._origin()
        entries = [Entry(origin, event) for event in self._events]
        with self._database:
            writer = HistoryWriter(self._folder, self._database)
            gone = writer.put_recording(self._path, self._camera or source, entries, self._rules)
        self.retention.remove_files(gone)
        self.retention.enforce()

    def _origin(self) -> float:
        """A file that does not say when it began is taken to have ended when it was last changed."""
        last = self._window
        end = seconds_of(last.time) if last else None
        return (self._path.stat().st_mtime if end is None else end) - (last.end if last else 0)


@contextmanager
def open_for_recordings(
    settings: HistorySettings, camera: str | None, rules: Collection[str]
) -> Iterator[RecordingHistory]:
    with connect(HistoryFolder(settings.path), create=True) as database:
        history = RecordingHistory(database, settings, camera, rules)
        history.retention.sweep()
        yield history
