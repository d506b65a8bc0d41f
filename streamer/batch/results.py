"""A results file that an interrupted run can carry on.

Beside it lies a small database of the files whose rows are complete, with where those rows end,
and of the scored stretches of the file in hand. Whatever follows the last complete file is cut
off and written again from those, so no row is lost or repeated.
"""

import fcntl
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from streamer.batch.stretches import Outcome
from streamer.errors import StreamerError
from streamer.events.types import Event, new_run
from streamer.events.writers import CsvFormat, Format, json_line
from streamer.search.store import open_database
from streamer.userfiles import file_errors

log = logging.getLogger(__name__)

_VERSION, _CHECKED_BYTES = 1, 512
_TABLES = """
CREATE TABLE IF NOT EXISTS run (name, settings, finished);
CREATE TABLE IF NOT EXISTS files (source PRIMARY KEY, signature, end, rows, checksum, faults);
CREATE TABLE IF NOT EXISTS stretches (source, signature, number, outcome, PRIMARY KEY (source, number));
"""


class Results:
    """Keeps nothing, for events that go to a stream."""

    is_resumed = False

    def __init__(self, file: BinaryIO, line: Format) -> None:
        self._file, self._line, self.run = file, line, new_run()

    def faults_if_done(self, source: str, signature: str) -> list[str] | None:
        """None for a file that is still to be scored."""
        return None

    def stretches_done(self, source: str, signature: str) -> list[Outcome]:
        return []

    def keep_stretch(self, source: str, signature: str, number: int, outcome: Outcome) -> None:
        pass

    def write(self, events: list[Event]) -> None:
        self._file.write(b"".join(map(self._line, events)))
        self._file.flush()

    def finish_file(self, source: str, signature: str, faults: list[str]) -> None:
        pass


class _Resumable(Results):
    def __init__(
        self, path: Path, file: BinaryIO, line: Format, database: sqlite3.Connection
    ) -> None:
        super().__init__(file, line)
        self._path, self._database, self._rows = path, database, 0

    def begin(self, settings: dict[str, object], header: bytes, overwrite: bool) -> None:
        database, size = self._database, self._file.seek(0, os.SEEK_END)
        database.executescript(_TABLES)
        earlier = database.execute("SELECT * FROM run").fetchone()
        if overwrite or not size:
            self._file.truncate(self._file.seek(0))
            with database:
                for table in "run", "files", "stretches":
                    database.execute(f"DELETE FROM {table}")
                database.execute(
                    "INSERT INTO run VALUES (?, ?, 0)", [self.run, msgspec.json.encode(settings)]
                )
            self._file.write(header)
            self.finish_file("", "", [])
            return
        if not earlier:
            raise self._refusal("already exists")
        before = msgspec.json.decode(earlier[1])
        now = msgspec.json.decode(msgspec.json.encode(settings))
        if changed := [name for name in now if now[name] != before.get(name)]:
            raise self._refusal(f"holds the results of a run with other {changed[0]}")
        last = database.execute("SELECT end, checksum FROM files ORDER BY end DESC").fetchone()
        if last and (
            size < last[0] or self._checksum(last[0]) != last[1] or (earlier[2] and size > last[0])
        ):
            raise self._refusal("has been edited since it was written")
        self.run, self.is_resumed = earlier[0], True
        self._file.truncate(self._file.seek(last[0] if last else 0))
        with database:
            database.execute("UPDATE run SET finished = 0")
        if not last:
            self._file.write(header)
        log.info("%s: carrying on from where the last run stopped", self._path)

    def _refusal(self, cause: str) -> StreamerError:
        return StreamerError(
            f"{self._path}: {cause}; add --overwrite to replace it, or name another file"
        )

    def _checksum(self, end: int) -> int:
        return zlib.crc32(
            os.pread(self._file.fileno(), min(end, _CHECKED_BYTES), max(end - _CHECKED_BYTES, 0))
        )

    def faults_if_done(self, source: str, signature: str) -> list[str] | None:
        row = self._database.execute(
            "SELECT signature, rows, faults FROM files WHERE source = ?", [source]
        ).fetchone()
        if row and row[1] and signature not in {row[0], ""}:
            raise self._refusal(f"{source} has changed since it was scored")
        return msgspec.json.decode(row[2], type=list[str]) if row and row[1] else None

    def stretches_done(self, source: str, signature: str) -> list[Outcome]:
        query = "SELECT outcome FROM stretches WHERE source = ? AND signature = ? ORDER BY number"
        return [
            msgspec.msgpack.decode(row[0], type=Outcome)
            for row in self._database.execute(query, [source, signature])
        ]

    def keep_stretch(self, source: str, signature: str, number: int, outcome: Outcome) -> None:
        with self._database:
            row = source, signature, number, msgspec.msgpack.encode(outcome)
            self._database.execute("INSERT OR REPLACE INTO stretches VALUES (?, ?, ?, ?)", row)

    def write(self, events: list[Event]) -> None:
        self._rows += len(events)
        super().write(events)

    def finish_file(self, source: str, signature: str, faults: list[str]) -> None:
        self._file.flush()
        end = self._file.tell()
        with self._database:
            row = (
                source,
                signature,
                end,
                self._rows,
                self._checksum(end),
                msgspec.json.encode(faults),
            )
            self._database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
            self._database.execute("DELETE FROM stretches WHERE source = ?", [source])
        self._rows = 0

    def finish(self) -> None:
        os.fsync(self._file.fileno())
        with self._database:
            self._database.execute("UPDATE run SET finished = 1")


@contextmanager
def open_results(
    path: Path, classes: list[str], settings: dict[str, object], overwrite: bool
) -> Iterator[Results]:
    """`settings` are all that shapes the rows, each under the name that a user would know it by."""
    if path.suffix.lower() not in {".csv", ".jsonl"}:
        raise StreamerError(f"{path}: results are written as .jsonl or .csv")
    table = CsvFormat(classes) if path.suffix.lower() == ".csv" else None
    record = path.with_name(f".{path.name}.progress")
    if path.is_file() and path.stat().st_size and not (overwrite or record.exists()):
        raise StreamerError(
            f"{path}: already exists; add --overwrite to replace it, or name another file"
        )
    with file_errors(path):
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b")
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StreamerError(f"{path}: another run is writing to it") from None
        with open_database(record, _VERSION) as database:
            results = _Resumable(path, file, table or json_line, database)
            results.begin(settings, table.header if table else b"", overwrite)
            yield results
            results.finish()
