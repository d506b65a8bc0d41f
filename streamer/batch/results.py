"""A results file that an interrupted run can carry on.

Beside it lies a small database. It lists the files whose rows are complete, with where those rows
end, and it keeps the scored stretches of files that are not. Whatever follows the last complete
file is cut off and written again from those stretches, so no row is lost or repeated.
"""

import fcntl
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from streamer.batch.stretches import Outcome
from streamer.database import open_database, version_of
from streamer.errors import StreamerError
from streamer.events.types import Event, new_run
from streamer.events.writers import CsvFormat, json_line
from streamer.userfiles import file_errors

log = logging.getLogger(__name__)

_VERSION = 2
_CHECKED_BY_VERSION_1 = 512
"""A checksum covers all the rows so far. In version 1 it covered only this many of the last bytes."""
_TABLES = """
CREATE TABLE IF NOT EXISTS run (name, settings, finished);
CREATE TABLE IF NOT EXISTS files (source PRIMARY KEY, signature, end, rows, checksum, faults);
CREATE TABLE IF NOT EXISTS stretches (source, signature, number, outcome, PRIMARY KEY (source, number));
"""
_ADVICE = "add --overwrite to replace it, or name another file"


class Checkpoints:
    """What a run remembers of its own progress. This one remembers nothing, as suits a stream."""

    is_resumed = False

    def __init__(self) -> None:
        self.run = new_run()

    def faults_if_done(self, source: str, stamp: str) -> list[str] | None:
        """Give the faults of a file whose rows are complete, and None for one still to be scored."""
        return None

    def stretches_done(self, source: str, key: str) -> list[Outcome]:
        """Give the first stretches of a file, if they were kept under the same key."""
        return []

    def keep_stretch(self, source: str, key: str, number: int, outcome: Outcome) -> None:
        pass

    def finish_file(self, source: str, stamp: str, faults: list[str]) -> None:
        """Record that the events since the last finished file are all that this one has."""

    def abandon_file(self) -> None:
        """Take back the events since the last finished file, so that a later run can write them."""


class ResultsFile(Checkpoints):
    """A sink that keeps its place. Nothing in the file changes until there is something to write."""

    def __init__(
        self, path: Path, file: BinaryIO, table: CsvFormat | None, database: sqlite3.Connection
    ) -> None:
        super().__init__()
        self._path, self._file, self._database = path, file, database
        self._line, self._header = (table, table.header) if table else (json_line, b"")
        self._settings, self._has_begun = b"", False
        self._complete = 0, 0
        """Where the rows of the finished files end, and the checksum of all before that."""
        self._checksum, self._rows = 0, 0

    def check(self, settings: dict[str, object], overwrite: bool) -> None:
        """Decide whether this run carries an earlier one on, and refuse it if it cannot."""
        self._settings, size = msgspec.json.encode(settings), self._file.seek(0, os.SEEK_END)
        self._database.executescript(_TABLES)
        earlier = self._database.execute("SELECT * FROM run").fetchone()
        run, stored, was_finished = earlier or ("", b"{}", False)
        before, now = msgspec.json.decode(stored), msgspec.json.decode(self._settings)
        changed = [name for name in now if now[name] != before.get(name)]
        query = "SELECT end, checksum FROM files ORDER BY end DESC, rowid DESC"
        end, checksum = self._database.execute(query).fetchone() or (0, 0)
        # An empty file has nothing to lose, but may belong to a run whose files gave no rows.
        if overwrite or (not size and (changed or end)):
            return
        if changed:
            cause = f"holds the results of a run with other {changed[0]}"
            raise self._refusal(cause if earlier else "already exists")
        found = whole = self._checksum_of(0, end)
        if version_of(self._database) == 1:
            found = self._checksum_of(max(end - _CHECKED_BY_VERSION_1, 0), end)
        if size < end or found != checksum or (was_finished and size > end):
            raise self._refusal("has been edited since it was written")
        self.run, self.is_resumed, self._complete = run, True, (end, whole)

    def _refusal(self, cause: str) -> StreamerError:
        return StreamerError(f"{self._path}: {cause}; {_ADVICE}")

    def _checksum_of(self, start: int, end: int) -> int:
        checksum, step = 0, 1 << 20
        for place in range(start, end, step):
            block = os.pread(self._file.fileno(), min(step, end - place), place)
            checksum = zlib.crc32(block, checksum)
        return checksum

    def _begin(self) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        if self.is_resumed:
            log.info("%s: carrying on from where the last run stopped", self._path)
        else:
            self._file.truncate(
                0
            )  # first, since an empty file is begun afresh whatever the record says
        with self._database as database:
            for table in ("run",) if self.is_resumed else ("run", "files", "stretches"):
                database.execute(f"DELETE FROM {table}")
            database.execute("INSERT INTO run VALUES (?, ?, 0)", [self.run, self._settings])
            database.execute("UPDATE files SET checksum = ?2 WHERE end = ?1", self._complete)
            database.execute(f"PRAGMA user_version = {_VERSION}")
        self.abandon_file()
        if not self._complete[0]:
            self._write(self._header)
            self.finish_file("", "", [])

    def _write(self, data: bytes) -> None:
        with file_errors(self._path):
            self._file.write(data)
            self._file.flush()
        self._checksum = zlib.crc32(data, self._checksum)

    def send(self, event: Event) -> None:
        self._begin()
        self._write(self._line(event))
        self._rows += 1

    def faults_if_done(self, source: str, stamp: str) -> list[str] | None:
        query = "SELECT signature, rows, faults FROM files WHERE source = ?"
        if not (self.is_resumed and (row := self._database.execute(query, [source]).fetchone())):
            return None
        scored, rows, faults = row[0], row[1], msgspec.json.decode(row[2], type=list[str])
        has_changed = stamp not in {scored, ""}
        if has_changed and rows:
            raise self._refusal(f"{source} has changed since it was scored")
        # Version 1 listed unreadable files too, with a fault and no rows.
        return None if has_changed or (faults and not rows) else faults

    def stretches_done(self, source: str, key: str) -> list[Outcome]:
        query = "SELECT outcome FROM stretches WHERE source = ? AND signature = ? ORDER BY number"
        rows = self._database.execute(query, [source, key]) if self.is_resumed else ()
        return [msgspec.msgpack.decode(row[0], type=Outcome) for row in rows]

    def keep_stretch(self, source: str, key: str, number: int, outcome: Outcome) -> None:
        self._begin()
        with self._database as database:
            database.execute(
                "DELETE FROM stretches WHERE source = ? AND signature != ?", [source, key]
            )
            row = source, key, number, msgspec.msgpack.encode(outcome)
            database.execute("INSERT OR REPLACE INTO stretches VALUES (?, ?, ?, ?)", row)

    def finish_file(self, source: str, stamp: str, faults: list[str]) -> None:
        self._begin()
        end = self._file.tell()
        with self._database as database:
            row = source, stamp, end, self._rows, self._checksum, msgspec.json.encode(faults)
            database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
            database.execute("DELETE FROM stretches WHERE source = ?", [source])
        self._complete, self._rows = (end, self._checksum), 0

    def abandon_file(self) -> None:
        if self._has_begun:
            (end, self._checksum), self._rows = self._complete, 0
            self._file.truncate(self._file.seek(end))

    def close(self) -> None:
        """Mark the run as finished, after which anything added to the file counts as an edit."""
        if self.is_resumed or not self._file.seek(0, os.SEEK_END):
            self._begin()
        if self._has_begun:
            os.fsync(self._file.fileno())
            with self._database as database:
                database.execute("UPDATE run SET finished = 1")


@contextmanager
def open_results(
    path: Path, table: CsvFormat, settings: dict[str, object], overwrite: bool
) -> Iterator[ResultsFile]:
    """`settings` are all that shapes the rows, each under the name that a user would know it by."""
    if (suffix := path.suffix.lower()) not in {".csv", ".jsonl"}:
        raise StreamerError(f"{path}: results are written as .jsonl or .csv")
    record = path.with_name(f".{path.name}.progress")
    if path.is_file() and path.stat().st_size and not (overwrite or record.exists()):
        raise StreamerError(f"{path}: already exists; {_ADVICE}")
    with file_errors(path):
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b")
    with closing(file):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StreamerError(f"{path}: another run is writing to it") from None
        with open_database(record, _VERSION) as database:
            results = ResultsFile(path, file, table if suffix == ".csv" else None, database)
            results.check(settings, overwrite)
            yield results
            results.close()
