"""Reading a history, and marking its alerts. It needs no camera, and works while one is watched.

All times here are Unix times. The `end` of something that still lasts is infinity.
"""

import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET

from streamer.arrays import Floats
from streamer.errors import StreamerError
from streamer.events.types import Alert, Window, timestamp
from streamer.history import blocks
from streamer.history.folder import HistoryFolder
from streamer.history.schema import TIMED_TABLES, cameras_in, connect, decode_window
from streamer.labels import label_key

OVERLAPPING = "camera = ? AND until > ? AND began < ?"


class StoredAlert(NamedTuple):
    camera: str
    start: float
    end: float
    event: Alert
    """Its latest event, with the `clip` and `picture` that exist now."""
    kept: bool
    taught: bool
    reviewed: bool


class Series(NamedTuple):
    """The windows of one model in one zone, from one run of `watch` or from one recording."""

    run: str
    task: str
    model: str
    zone: str | None
    recording: int | None
    names: list[blocks.Name]
    windows: Floats
    """An array of `blocks.WINDOW_RECORD`, in the order of their ends."""


class StoredSegment(NamedTuple):
    start: float
    end: float
    task: str
    model: str
    zone: str | None
    track: int | None
    label: str
    score: float | None


class Outage(NamedTuple):
    start: float
    end: float
    cause: str


class Timeline(NamedTuple):
    series: list[Series]
    segments: list[StoredSegment]
    outages: list[Outage]
    alerts: list[StoredAlert]


class History:
    """It belongs to the thread that opened it."""

    def __init__(self, folder: HistoryFolder, database: sqlite3.Connection) -> None:
        self.folder, self.database = folder, database

    def cameras(self) -> list[str]:
        tables = "fresh", *TIMED_TABLES
        return sorted({name for table in tables for name in cameras_in(self.database, table)})

    def recording(self, number: int) -> tuple[Path, float]:
        """Give the path of a series' recording, and the time at which that begins."""
        query = "SELECT path, origin FROM recordings WHERE id = ?"
        path, origin = self.database.execute(query, [number]).fetchone()
        return Path(os.fsdecode(path)), origin

    def timeline(self, camera: str, start: float, end: float) -> Timeline:
        """All that is known of one camera between two times."""
        span, execute = (camera, start, end), self.database.execute
        rest = f"WHERE {OVERLAPPING} ORDER BY began"
        columns = "began, until, task, model, zone, track, label, score"
        segments = map(StoredSegment._make, execute(f"SELECT {columns} FROM segments {rest}", span))
        outages = map(
            Outage._make, execute(f"SELECT began, until, cause FROM outages {rest}", span)
        )
        return Timeline(
            self.series(*span), list(segments), list(outages), self.alerts_where(rest, *span)
        )

    def series(
        self, camera: str, start: float, end: float, is_fresh_only: bool = False
    ) -> list[Series]:
        """The fresh windows are those of the last minutes, which are not yet in blocks."""
        packed = defaultdict[tuple[Any, ...], list[bytes]](list)
        fresh = defaultdict[tuple[Any, ...], list[tuple[float, Window]]](list)
        query = f"SELECT run, task, model, zone, recording, windows FROM blocks WHERE {OVERLAPPING}"
        with self.database as database:
            database.execute("BEGIN")  # windows move from one table to the other
            stored = database.execute(f"{query} ORDER BY until", [camera, start, end])
            for *key, block in () if is_fresh_only else stored:
                packed[tuple(key)].append(block)
            for (entry,) in database.execute("SELECT entry FROM fresh WHERE camera = ?", [camera]):
                _, each = placed = decode_window(entry)
                fresh[each.run, each.task, each.model, each.zone or None, None].append(placed)
        for series, windows in fresh.items():
            packed[series].append(blocks.pack(windows))
        found = []
        for (run, task, model, zone, recording), parts in packed.items():
            names, rows = blocks.unpack(parts)
            if len(rows := rows[(rows["end"] > start) & (rows["start"] < end)]):
                found.append(Series(run, task, model, zone, recording, names, rows))
        return found

    def alerts(
        self,
        camera: str | None = None,
        rule: str | None = None,
        since: float = -math.inf,
        before: float = math.inf,
        limit: int = 100,
    ) -> list[StoredAlert]:
        """List the alerts that began from `since` on and before `before`, newest first."""
        where = "began >= ?1 AND began < ?2 AND (?3 IS NULL OR camera = ?3)"
        rest = f"WHERE {where} AND (?4 IS NULL OR rule = ?4) ORDER BY began DESC LIMIT ?5"
        return self.alerts_where(rest, since, before, camera, rule, limit)

    def alert(self, alert_id: str) -> StoredAlert:
        if not (found := self.alerts_where("WHERE id = ?", alert_id)):
            raise StreamerError(f"{self.folder.path}: no alert has the id {alert_id}")
        return found[0]

    def alerts_where(self, rest: str, *values: Any) -> list[StoredAlert]:
        """`rest` is the SQL that follows `FROM alerts`."""
        query = f"SELECT camera, began, until, event, kept, taught, reviewed FROM alerts {rest}"
        return [
            StoredAlert(camera, start, end, self._event(event), *map(bool, marks))
            for camera, start, end, event, *marks in self.database.execute(query, values)
        ]

    def _event(self, stored: bytes) -> Alert:
        return self.folder.with_evidence(msgspec.json.decode(stored, type=Alert))

    def mark(
        self, alert_id: str, mark: Literal["kept", "taught", "reviewed"], value: bool = True
    ) -> None:
        """An alert that is kept or taught is never dropped."""
        if mark not in StoredAlert._fields[-3:]:
            raise ValueError(f"no such mark: {mark}")
        with self.database:
            self.database.execute(f"UPDATE alerts SET {mark} = ? WHERE id = ?", [value, alert_id])
        self.alert(alert_id)

    def model_files(self) -> list[Path]:
        """The files of the models that have added to it, as `note_models` was told of them."""
        return [
            Path(os.fsdecode(path)) for (path,) in self.database.execute("SELECT path FROM models")
        ]

    def runs(self, camera: str, since: float, labels: Collection[str]) -> Iterator[list[Window]]:
        """Give a live camera's windows that have these labels, for each run of `watch` in turn.

        Each run's last window is given too, since it tells how much footage was seen.
        """
        runs, keys = defaultdict[str, list[Series]](list), set(map(label_key, labels))
        for series in self.series(camera, since, math.inf):
            if series.recording is None:
                runs[series.run].append(series)
        for run in runs.values():
            origin = min(float(series.windows["start"][0]) for series in run)
            windows = (each for series in run for each in _events(series, camera, origin, keys))
            yield sorted(windows, key=lambda window: window.end)


def _events(series: Series, camera: str, origin: float, keys: set[str]) -> Iterator[Window]:
    is_wanted = np.array([label_key(label) in keys for label, _ in series.names])
    chosen = is_wanted[series.windows["label"]]
    chosen[-1] = True
    columns = (series.windows[name][chosen].tolist() for name in blocks.WINDOW_RECORD.names or ())
    for start, end, label, score, level, *_ in zip(*columns, strict=True):
        yield Window(
            source=camera,
            task=series.task,
            model=series.model,
            zone=series.zone or UNSET,
            start=start - origin,
            end=end - origin,
            time=timestamp(end),
            label=series.names[label][0],
            score=None if math.isnan(score) else round(score, 6),
            scores={},
            level=UNSET if math.isnan(level) else round(level, 6),
        )


@contextmanager
def open_history(path: Path) -> Iterator[History]:
    folder = HistoryFolder(path)
    with connect(folder) as database:
        yield History(folder, database)


def note_models(path: Path, files: Iterable[Path | None]) -> None:
    """Remember where a history's models are, so that a verdict can later become a lesson for one.

    A history that cannot be written is passed over, since whatever stores its events says so.
    """
    rows = [(os.fsencode(each.stem), os.fsencode(each.absolute())) for each in files if each]
    with suppress(StreamerError), connect(HistoryFolder(path)) as database, database:
        database.executemany("INSERT OR REPLACE INTO models VALUES (?, ?)", rows)
