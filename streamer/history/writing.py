"""Putting events into a history. The caller decides what makes one transaction."""

import math
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from streamer.events.types import Alert, Segment, Status, Window, encode, timestamp
from streamer.history import blocks
from streamer.history.folder import HistoryFolder
from streamer.history.retention import DISPOSABLE
from streamer.history.schema import (
    OPEN,
    TIMED_TABLES,
    Entry,
    cameras_in,
    decode_window,
    put_setting,
    setting,
)

_BLOCK_SECONDS = 300
_INTERRUPTED = "watch was interrupted"
_STILL_OPEN = f"camera = ? AND until = {OPEN}"


class HistoryWriter:
    def __init__(self, folder: HistoryFolder, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    def add_live(self, entries: Iterable[Entry]) -> None:
        """Add events of the cameras, and note that `watch` was running until now."""
        now = time.time()
        for entry in entries:
            origin, event, _ = entry
            if isinstance(event, Window):
                window = replace(event, scores={}, heat=UNSET)
                self._insert("fresh", event.source, now, encode((origin, window)))
            else:
                self._add(entry, event.source, None, now)
        put_setting(self._database, "alive", now)
        oldest = self._database.execute("SELECT stored FROM fresh LIMIT 1").fetchone()
        if oldest and abs(now - oldest[0]) > _BLOCK_SECONDS:
            self.pack_fresh()

    def pack_fresh(self) -> None:
        """Turn the windows that wait into blocks."""
        cameras = defaultdict[str, list[tuple[float, Window]]](list)
        for camera, entry in self._database.execute("SELECT camera, entry FROM fresh"):
            cameras[camera].append(decode_window(entry))
        (newest,) = self._database.execute("SELECT max(stored) FROM fresh").fetchone()
        for camera, windows in cameras.items():
            self._add_windows(windows, camera, None, newest)
        self._database.execute("DELETE FROM fresh")

    def put_recording(
        self, path: Path, camera: str, entries: list[Entry], rules: Collection[str]
    ) -> list[str]:
        """Store a file's events, in place of what the same models and rules gave for it before.

        The result is the ids of the earlier alerts that are now gone.
        """
        execute, now, name = self._database.execute, time.time(), os.fsencode(path.resolve())
        origin = entries[0].origin if entries else 0
        execute("INSERT OR IGNORE INTO recordings VALUES (NULL, ?, ?)", [name, origin])
        query = "SELECT id, origin FROM recordings WHERE path = ?"
        recording, before = execute(query, [name]).fetchone()
        windows = [(origin, each.event) for each in entries if isinstance(each.event, Window)]
        # A model that was trained again has the same name and another fingerprint.
        for model in {window.model.rpartition("@")[0] + "@" for _, window in windows}:
            for table in "blocks", "segments":
                where = "recording = ? AND instr(model, ?) = 1"
                execute(f"DELETE FROM {table} WHERE {where}", [recording, model])
        execute("DELETE FROM outages WHERE recording = ?", [recording])
        raised = {each.event.id for each in entries if isinstance(each.event, Alert)}
        query = f"SELECT id, rule FROM alerts WHERE recording = ? AND {DISPOSABLE}"
        earlier = execute(query, [recording]).fetchall()
        gone = [alert for alert, rule in earlier if rule in rules and alert not in raised]
        self._database.executemany("DELETE FROM alerts WHERE id = ?", zip(gone))
        if entries:
            execute("UPDATE recordings SET origin = ? WHERE id = ?", [origin, recording])
            for table in TIMED_TABLES:
                moved = "camera = ?1, began = began + ?2, until = until + ?2"
                values = camera, origin - before, recording
                execute(f"UPDATE {table} SET {moved} WHERE recording = ?3", values)
        self._add_windows(windows, camera, recording, now)
        for entry in entries:
            if entry.event.end is not None or isinstance(entry.event, Status):
                self._add(entry, camera, recording, now)
        return gone

    def _insert(self, table: str, *values: Any) -> int | None:
        query = f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})"
        return self._database.execute(query, values).lastrowid

    def _add_windows(
        self, windows: list[tuple[float, Window]], camera: str, recording: int | None, now: float
    ) -> None:
        groups = defaultdict[tuple[Any, ...], list[tuple[float, Window]]](list)
        first = windows[0][1].start if windows else 0
        for origin, each in windows:
            # What waited in `fresh` is a little longer than a block, and stays in one piece.
            part = abs(each.start - first) // (2 * _BLOCK_SECONDS)
            groups[each.run, each.task, each.model, each.zone or None, part].append((origin, each))
        for (*series, _), group in groups.items():
            began = min(origin + window.start for origin, window in group)
            until = max(origin + window.end for origin, window in group)
            block = blocks.pack(group)
            row = self._insert("blocks", camera, recording, began, until, now, *series, block)
            self._insert("tallies", row, blocks.tally(series[2], series[3], block))

    def _add(self, entry: Entry, camera: str, recording: int | None, now: float) -> None:
        origin, event, is_owed = entry
        began = now if event.start is None else origin + event.start
        until = math.inf if event.end is None else origin + event.end
        if isinstance(event, Segment):
            series = event.model, event.zone or None, event.track or None
            if recording is None:
                where = f"{_STILL_OPEN} AND model = ? AND zone IS ? AND track IS ?"
                self._database.execute(f"DELETE FROM segments WHERE {where}", [camera, *series])
            place = camera, recording, began, until, now
            self._insert("segments", *place, event.task, *series, event.label, event.score)
        elif isinstance(event, Alert):
            self._add_alert(event, (camera, recording, began, until, now), is_owed)
        elif isinstance(event, Status) and recording is None:
            self._follow_health(event, began, until, now)
        elif isinstance(event, Status) and event.start is not None:
            end = began if event.end is None else until
            self._insert("outages", camera, recording, began, end, now, event.detail)

    def _add_alert(self, alert: Alert, place: tuple[Any, ...], is_owed: bool) -> None:
        """An alert that is given again changes nothing, and its beginning never undoes its end."""
        size = sum(path.stat().st_size for path in self._folder.files_of(alert.id))
        event = encode(replace(alert, clip=UNSET, picture=UNSET))  # the folder may be moved
        self._database.execute(
            "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0) ON CONFLICT (id) DO "
            "UPDATE SET until = began + excluded.until - excluded.began, stored = excluded.stored, "
            f"bytes = excluded.bytes, event = excluded.event WHERE excluded.until < {OPEN}",
            [*place, alert.id, alert.rule, alert.label, size, event],
        )
        if is_owed:
            self._insert("undelivered", alert.id, alert.end is not None, place[-1], encode(alert))

    def _follow_health(self, status: Status, began: float, until: float, now: float) -> None:
        camera, execute = status.source, self._database.execute
        told = seconds_of(status.time) or now
        if status.state == "online":
            ended = "until = max(began, ?), stored = ?"
            execute(f"UPDATE outages SET {ended} WHERE {_STILL_OPEN}", [told, now, camera])
        elif status.start is None or (status.state == "dropped" and status.end is None):
            return
        elif status.end is None:
            if not execute(f"SELECT 1 FROM outages WHERE {_STILL_OPEN}", [camera]).fetchone():
                self._insert("outages", camera, None, min(began, told), until, now, status.detail)
        elif not status.detail.startswith("offline"):  # which has had its row since it began
            self._insert("outages", camera, None, began, until, now, status.detail)

    def undelivered(self) -> list[Alert]:
        """The events that have yet to reach a webhook, oldest first."""
        rows = self._database.execute("SELECT event FROM undelivered ORDER BY is_ending, rowid")
        alerts = [msgspec.json.decode(event, type=Alert) for (event,) in rows]
        return sorted(alerts, key=lambda alert: alert.time or "")

    def note_delivered(self, alert: Alert) -> None:
        where = "id = ? AND is_ending = ?"
        self._database.execute(
            f"DELETE FROM undelivered WHERE {where}", [alert.id, alert.end is not None]
        )

    def close_interrupted(
        self, pending: Iterable[Entry], has_webhook: Callable[[str], bool]
    ) -> list[Alert]:
        """Take in what a killed `watch` had yet to store, and end all that it left open.

        The result is the ending events of its alerts.
        """
        execute, now = self._database.execute, time.time()
        alive = setting(self._database, "alive", 0)
        for entry in pending:
            self._add(entry, entry.event.source, None, now)
        watched = {camera for (camera,) in execute("SELECT DISTINCT camera FROM fresh")}
        for camera in cameras_in(self._database, "segments"):
            ended = f"UPDATE segments SET until = max(began, ?) WHERE {_STILL_OPEN}"
            if execute(ended, [alive, camera]).rowcount:
                watched.add(camera)
        for camera in watched:
            stop = Status(source=camera, state="offline", detail=_INTERRUPTED, start=0)
            self._follow_health(stop, alive, math.inf, now)
        self.pack_fresh()
        endings = list(self._endings(alive))
        for alert in endings:
            self._add(Entry(0, alert, has_webhook(alert.rule)), alert.source, None, now)
        return endings

    def _endings(self, alive: float) -> Iterator[Alert]:
        query = f"SELECT began, event FROM alerts WHERE until = {OPEN}"
        for began, event in self._database.execute(query):
            alert = msgspec.json.decode(event, type=Alert)
            until = max(alive, began, seconds_of(alert.time) or 0)
            end = round(alert.start + until - began, 3)
            yield self._folder.with_evidence(replace(alert, end=end, time=timestamp(until)))


def seconds_of(time: str | None) -> float | None:
    """An event's `time` as a Unix time."""
    return datetime.fromisoformat(time).timestamp() if time else None
