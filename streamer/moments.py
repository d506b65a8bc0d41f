"""An index's store of short window codes, and searching it. It loads no kernel, so it answers at once."""

import heapq
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats
from streamer.errors import StreamerError

VERSION = 1
CODE_LENGTH = 128
MOMENT = np.dtype(
    [("start", "<f8"), ("end", "<f8"), ("length", "<f4"), ("code", "i1", CODE_LENGTH)]
)
CODER_FILE, _STORE_FILE = "coder.zip", "moments.sqlite"

_BLOCK = 2048
_APART = 10.0
"""Matches in one file lie at least this many seconds apart."""


class Match(NamedTuple):
    similarity: float
    path: Path
    start: float
    end: float
    recorded: float | None


def signature(path: Path) -> str:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"


class MomentStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def put(self, path: Path, stamp: str, recorded: float | None, records: bytes) -> None:
        """Replaces what was kept of the file."""
        with self._database:
            row = os.fsencode(path.resolve()), stamp, recorded, records
            self._database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)

    def moments_of(self, path: Path) -> Floats | None:
        """None unless the file is in the index, and is unchanged or gone."""
        query = "SELECT signature, moments FROM files WHERE path = ?"
        row = self._database.execute(query, [os.fsencode(path.resolve())]).fetchone()
        return np.frombuffer(row[1], MOMENT) if row and signature(path) in {row[0], ""} else None

    def search(
        self, like: Floats, count: int, own: tuple[Path, float, float] | None = None
    ) -> list[Match]:
        """The moments most like the mean of those in `like`, apart from `own`, where they came from."""
        query = (like["code"] / like["length"][:, None]).mean(axis=0, dtype=np.float32)
        query /= np.linalg.norm(query) or 1
        own_path = own and os.fsencode(own[0].resolve())
        best: list[tuple[float, bytes, float, float, float | None]] = []
        for path, recorded, records in self._database.execute(
            "SELECT path, recorded, moments FROM files"
        ):
            moments = np.frombuffer(records, MOMENT)
            codes = moments["code"]
            likeness = np.empty(len(moments), np.float32)
            for first in range(
                0, len(moments), _BLOCK
            ):  # widened a block at a time, inside the cache
                np.dot(
                    codes[first : first + _BLOCK].astype(np.float32),
                    query,
                    out=likeness[first : first + _BLOCK],
                )
            likeness /= moments["length"]
            if own and path == own_path:
                likeness[(moments["end"] > own[1]) & (moments["start"] < own[2])] = -np.inf
            while len(moments) and likeness[place := likeness.argmax()] > (
                best[0][0] if len(best) == count else -np.inf
            ):
                start = moments["start"][place].item()
                end = moments["end"][place].item()
                push = heapq.heappushpop if len(best) == count else heapq.heappush
                push(best, (likeness[place].item(), path, start, end, recorded))
                likeness[np.abs(moments["start"] - start) < _APART] = -np.inf
        return [
            Match(each[0], Path(os.fsdecode(each[1])), *each[2:])
            for each in sorted(best, reverse=True)
        ]


@contextmanager
def open_moments(folder: Path, create: bool = False) -> Iterator[MomentStore]:
    if not (create or (folder / _STORE_FILE).is_file()):
        raise StreamerError(f"{folder}: not an index; `streamer score --index` makes one")
    with open_database(folder / _STORE_FILE, VERSION) as database:
        if create:
            database.execute(
                "CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, signature, recorded, moments)"
            )
        yield MomentStore(database)


@contextmanager
def open_database(path: Path, version: int) -> Iterator[sqlite3.Connection]:
    try:
        database = sqlite3.connect(path, timeout=60)
        try:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > version:
                raise StreamerError(f"{path}: made by a newer streamer; upgrade")
            if not found:
                database.executescript(
                    f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA user_version = {version}"
                )
            database.execute("PRAGMA synchronous = NORMAL")
            yield database
        finally:
            database.close()
    except sqlite3.Error as error:
        raise StreamerError(f"{path}: {error}") from None
