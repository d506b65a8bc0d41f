"""The tables of a history, and opening them."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from streamer.database import open_database
from streamer.errors import StreamerError
from streamer.events.types import Event, Window
from streamer.history.folder import HistoryFolder

VERSION = 1
OPEN = "9e999"
"""SQLite's infinity, which is the `until` of whatever has not ended."""
LOG_BYTES = 1 << 20
"""About the most that SQLite's write-ahead log takes."""

# `began` and `until` are the Unix times of the footage. `stored` is when the row was written, and
# is what ages. `recording` is null for a live camera. New windows wait in `fresh`, which is cheap
# to add to, until there are enough to make blocks of them.
_TABLES = """
CREATE TABLE IF NOT EXISTS settings (name PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recordings (id INTEGER PRIMARY KEY, path BLOB UNIQUE, origin);
CREATE TABLE IF NOT EXISTS fresh (camera, stored, entry);
CREATE TABLE IF NOT EXISTS blocks
    (camera, recording, began, until, stored, run, task, model, zone, windows);
CREATE TABLE IF NOT EXISTS segments
    (camera, recording, began, until, stored, task, model, zone, track, label, score);
CREATE TABLE IF NOT EXISTS outages (camera, recording, began, until, stored, cause);
CREATE TABLE IF NOT EXISTS alerts (camera, recording, began, until, stored, id UNIQUE, rule, label,
    bytes, event, kept DEFAULT 0, taught DEFAULT 0, reviewed DEFAULT 0);
CREATE TABLE IF NOT EXISTS undelivered (id, is_ending, stored, event, UNIQUE (id, is_ending));
CREATE INDEX IF NOT EXISTS newest_alerts ON alerts (began);
"""
_INDEXES = """
CREATE INDEX IF NOT EXISTS {0}_by_time ON {0} (camera, until, began);
CREATE INDEX IF NOT EXISTS {0}_by_age ON {0} (stored);
CREATE INDEX IF NOT EXISTS {0}_by_recording ON {0} (recording) WHERE recording IS NOT NULL;
"""
# These are added to a history that lacks them. A release that does not know of them can still use
# it: the triggers keep them tidy, and a block with no tally is counted when it is read.
_ADDITIONS = """
CREATE TABLE IF NOT EXISTS tallies (block INTEGER PRIMARY KEY, tally);
CREATE TRIGGER IF NOT EXISTS drop_tally AFTER DELETE ON blocks
    BEGIN DELETE FROM tallies WHERE block = old.rowid; END;
CREATE TABLE IF NOT EXISTS verdicts (id PRIMARY KEY, is_right) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS drop_verdict AFTER DELETE ON alerts
    BEGIN DELETE FROM verdicts WHERE id = old.id; END;
CREATE INDEX IF NOT EXISTS listed_alerts ON alerts (began, id, camera, rule, reviewed, kept);
CREATE INDEX IF NOT EXISTS counted_alerts ON alerts (camera, rule, label, reviewed);
CREATE TABLE IF NOT EXISTS models (name PRIMARY KEY, path) WITHOUT ROWID;
"""
TIMED_TABLES = "blocks", "segments", "outages", "alerts"


class Entry(NamedTuple):
    """An event, with what is needed to place it in the history."""

    origin: float
    """The Unix time at which its source's media time began."""
    event: Event
    is_owed: bool = False
    """Whether it is an alert that has yet to reach a webhook."""


decode_entry = msgspec.json.Decoder(Entry).decode
decode_window = msgspec.json.Decoder(tuple[float, Window]).decode


@contextmanager
def connect(folder: HistoryFolder, create: bool = False) -> Iterator[sqlite3.Connection]:
    if create:
        folder.make()
    elif not folder.database.is_file():
        advice = "`watch` and `score` make one with --history"
        raise StreamerError(f"{folder.path}: not a history; {advice}")
    with open_database(folder.database, VERSION) as database:
        database.execute(f"PRAGMA wal_autocheckpoint = {LOG_BYTES // 16384}")
        database.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            indexes = "".join(map(_INDEXES.format, TIMED_TABLES))
            database.executescript(f"BEGIN IMMEDIATE; {_TABLES} {indexes} COMMIT")
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'models'").fetchone():
            database.executescript(f"BEGIN IMMEDIATE; {_ADDITIONS} COMMIT")
        yield database


def setting(database: sqlite3.Connection, name: str, default: float) -> float:
    row = database.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return float(row[0]) if row else default


def put_setting(database: sqlite3.Connection, name: str, value: float) -> None:
    database.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, value])


def cameras_in(database: sqlite3.Connection, table: str) -> list[str]:
    """List a table's cameras, stepping through its index so as not to read every row."""
    names, query = [""], f"SELECT min(camera) FROM {table} WHERE camera > ?"
    while name := database.execute(query, names[-1:]).fetchone()[0]:
        names.append(name)
    return names[1:]
