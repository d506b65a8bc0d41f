"""Keeping a history within its size and its age, by dropping what was stored first."""

import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from streamer.history.folder import HistoryFolder
from streamer.history.pending import PENDING_BYTES
from streamer.history.schema import LOG_BYTES, OPEN, TIMED_TABLES, put_setting, setting

DISPOSABLE = "NOT kept AND NOT taught"
_DEFAULTS = {"megabytes": 10_240, "days": 30}
_DAY = 86400
_STEPS = {"blocks": 64, "segments": 1000, "outages": 1000, "alerts": 1}
"""The most rows of each table that are dropped before the size is measured again."""


class HistorySettings(NamedTuple):
    """A limit that is not given stays as the history last had it."""

    path: Path
    megabytes: int | None = None
    days: float | None = None


def _droppable(table: str) -> str:
    return f"until < {OPEN}" + f" AND {DISPOSABLE}" * (table == "alerts")


class Retention:
    """Each of its methods commits what it has changed."""

    def __init__(
        self, folder: HistoryFolder, database: sqlite3.Connection, settings: HistorySettings
    ) -> None:
        self._folder, self._database = folder, database
        with database:
            for name in _DEFAULTS:
                if limit := getattr(settings, name):
                    put_setting(database, name, limit)

    def enforce(self) -> bool:
        """Drop what is too old, and then the oldest until the rest fits. Tell whether it does."""
        megabytes, days = (setting(self._database, *each) for each in _DEFAULTS.items())
        expired = time.time() - days * _DAY
        with self._database:
            self._database.execute("DELETE FROM undelivered WHERE stored < ?", [expired])
        query = "SELECT total(bytes) FROM alerts"
        room = megabytes * 2**20 - LOG_BYTES - PENDING_BYTES
        room -= self._database.execute(query).fetchone()[0]
        while (oldest := self._next_step()) is not None and self._database_bytes() > room:
            room += self._drop_until(oldest)
        room += self._drop_until(expired)
        self._database.executescript("PRAGMA incremental_vacuum")
        return bool(self._database_bytes() <= room)

    def _database_bytes(self) -> int:
        pages, free, size = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _next_step(self) -> float | None:
        query = "SELECT max(stored) FROM (SELECT stored FROM {} WHERE {} ORDER BY stored LIMIT {})"
        ends = (
            self._database.execute(query.format(table, _droppable(table), rows)).fetchone()[0]
            for table, rows in _STEPS.items()
        )
        return min((end for end in ends if end is not None), default=None)

    def _drop_until(self, stored: float) -> int:
        """Give the bytes of the files that went. Rows go first, so none names a missing file."""
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")  # no alert may be marked between the two steps
            query = f"SELECT id, bytes FROM alerts WHERE stored <= ? AND {_droppable('alerts')}"
            alerts = dict(database.execute(query, [stored]))
            for table in TIMED_TABLES:
                where = f"stored <= ? AND {_droppable(table)}"
                database.execute(f"DELETE FROM {table} WHERE {where}", [stored])
        self.remove_files(alerts)
        return sum(alerts.values())

    def remove_files(self, alert_ids: Iterable[str]) -> None:
        for alert_id in alert_ids:
            for path in self._folder.files_of(alert_id):
                path.unlink(missing_ok=True)

    def sweep(self) -> None:
        """Remove the files that a kill left without an alert, and recordings that have no rows."""
        known = {alert_id for (alert_id,) in self._database.execute("SELECT id FROM alerts")}
        for path in self._folder.evidence.iterdir():
            # A newer one may belong to a file that is still being scored.
            is_stray = path.stem not in known and path.is_file()
            if is_stray and path.stat().st_mtime < time.time() - _DAY:
                path.unlink(missing_ok=True)
        unused = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} WHERE recording = recordings.id)"
            for table in TIMED_TABLES
        )
        with self._database:
            self._database.execute(f"DELETE FROM recordings WHERE {unused}")
