"""An index's store of short window codes, and searching it. It loads no kernel, so it answers at once."""

import heapq
import os
import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats
from streamer.database import open_database
from streamer.errors import StreamerError
from streamer.userfiles import file_stamp

VERSION = 1
CODE_LENGTH = 128
WINDOW_RECORD = np.dtype(
    [("start", "<f8"), ("end", "<f8"), ("length", "<f4"), ("code", "i1", CODE_LENGTH)]
)
"""How an index stores one window: its times, its short code and that code's length."""
CODER_FILE, STORE_FILE = "coder.zip", "moments.sqlite"

_BLOCK = 2048
_APART = 10.0
"""Matches in one file lie at least this many seconds apart."""


class Match(NamedTuple):
    similarity: float
    path: Path
    start: float
    end: float
    recorded: float | None


class IndexStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def put(self, path: Path, stamp: str, recorded: float | None, records: bytes) -> None:
        """Store a file's windows, in place of any that were kept of it."""
        with self._database:
            row = os.fsencode(path.resolve()), stamp, recorded, records
            self._database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)

    def windows_of(self, path: Path) -> Floats | None:
        """Give a file's windows, or None if it is not in the index or has changed since."""
        query = "SELECT signature, moments FROM files WHERE path = ?"
        row = self._database.execute(query, [os.fsencode(path.resolve())]).fetchone()
        return (
            np.frombuffer(row[1], WINDOW_RECORD)
            if row and file_stamp(path) in {row[0], ""}
            else None
        )

    def search(
        self, like: Floats, count: int, own: tuple[Path, float, float] | None = None
    ) -> list[Match]:
        """List the moments most like the mean of the windows `like`, leaving out the span `own`."""
        query = (like["code"] / like["length"][:, None]).mean(axis=0, dtype=np.float32)
        query /= np.linalg.norm(query) or 1
        best: list[tuple[float, bytes, float, float, float | None]] = []
        own_path = own and os.fsencode(own[0].resolve())
        for files in self._batches():
            paths, recorded, records = zip(*files, strict=True)
            moments = np.frombuffer(b"".join(records), WINDOW_RECORD)
            edges = [0, *accumulate(len(each) // WINDOW_RECORD.itemsize for each in records)]
            likeness = _likeness(moments, query)
            if own and own_path in paths:
                file = paths.index(own_path)
                span = slice(edges[file], edges[file + 1])
                overlaps = (moments["end"][span] > own[1]) & (moments["start"][span] < own[2])
                likeness[span][overlaps] = -np.inf
            least = best[0][0] if len(best) == count else -np.inf
            for file, place in islice(_peaks(likeness, least, moments["start"], edges), count):
                start, end = moments[place].item()[:2]
                push = heapq.heappushpop if len(best) == count else heapq.heappush
                push(best, (likeness[place].item(), paths[file], start, end, recorded[file]))
        return [
            Match(each[0], Path(os.fsdecode(each[1])), *each[2:])
            for each in sorted(best, reverse=True)
        ]

    def _batches(self) -> Iterator[list[tuple[bytes, float | None, bytes]]]:
        """Give the rows in batches, with short files together and a long one alone."""
        files, size = [], 0
        for row in self._database.execute("SELECT path, recorded, moments FROM files"):
            files.append(row)
            if (size := size + len(row[2])) >= _BLOCK * WINDOW_RECORD.itemsize:
                yield files
                files, size = [], 0
        if files:
            yield files


def _likeness(moments: Floats, query: Floats) -> Floats:
    likeness = np.empty(len(moments), np.float32)
    for first in range(0, len(moments), _BLOCK):
        block = slice(first, first + _BLOCK)  # widened a block at a time, inside the cache
        np.dot(moments["code"][block].astype(np.float32), query, out=likeness[block])
    return likeness / moments["length"]  # type: ignore[no-any-return]


def _peaks(
    likeness: Floats, least: float, starts: Floats, edges: list[int]
) -> Iterator[tuple[int, int]]:
    """Give the file and place of each moment above `least`, best first, unless it is near a better one."""
    above, is_near = np.flatnonzero(likeness > least), np.zeros(len(likeness), bool)
    for place in above[np.argsort(-likeness[above], kind="stable")].tolist():
        if not is_near[place]:
            file = bisect_right(edges, place) - 1
            yield file, place
            first = bisect_right(starts, starts[place] - _APART, edges[file], place)
            is_near[first : bisect_left(starts, starts[place] + _APART, place, edges[file + 1])] = (
                True
            )


@contextmanager
def open_store(folder: Path, create: bool = False) -> Iterator[IndexStore]:
    if not (create or (folder / STORE_FILE).is_file()):
        raise StreamerError(f"{folder}: not an index; `streamer score --index` makes one")
    with open_database(folder / STORE_FILE, VERSION) as database:
        if create:
            database.execute(
                "CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, signature, recorded, moments)"
            )
        yield IndexStore(database)
