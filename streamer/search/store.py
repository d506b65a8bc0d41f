"""An index's store of short window codes, and searching it. It loads no kernel, so it answers at once."""

import heapq
import math
import os
import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.database import open_database
from streamer.errors import StreamerError
from streamer.userfiles import file_stamp

VERSION = 2
"""Version 1 is the same, but never has the table `vocabulary`."""
CODE_LENGTH = 128
CODER_FILE, STORE_FILE = "coder.zip", "moments.sqlite"

_ROUNDING = 0.001
"""Keeping a code in bytes moves its cosines by up to about this much."""
_BLOCK = 1 << 18
"""So many numbers are widened at a time, inside the cache."""
_LAST = b"\xff" * 256
"""No file's name sorts after this."""
_APART = 10.0
"""Matches in one file lie at least this many seconds apart."""

_Rows: TypeAlias = list[tuple[bytes, float | None, bytes]]


class Vocabulary(NamedTuple):
    """The image-text network whose vectors an index for words holds."""

    backbone: str
    origin: str
    length: int


def window_record(vocabulary: Vocabulary | None = None) -> np.dtype[np.void]:
    """How an index stores one window: its times, its short code and that code's length."""
    size = vocabulary.length if vocabulary else CODE_LENGTH
    return np.dtype([("start", "<f8"), ("end", "<f8"), ("length", "<f4"), ("code", "i1", size)])


WINDOW_RECORD = window_record()


class Narrowing(NamedTuple):
    """Where to look. A window is in if any of it is."""

    sources: tuple[Path, ...] = ()
    """Files and folders."""
    since: float | None = None
    until: float | None = None
    """Unix times, which leave out the recordings whose start is not known."""
    start: float = 0
    end: float = math.inf
    """Seconds into each file."""

    def condition(self) -> tuple[str, list[bytes | float]]:
        """Give the SQL, and its values, that leaves out whole files without reading them."""
        paths = [os.fsencode(each.resolve()).rstrip(b"/") for each in self.sources]
        terms = [" OR ".join(["path = ? OR path BETWEEN ? AND ?"] * len(paths)) or "1"]
        values: list[bytes | float] = [e for p in paths for e in (p, p + b"/", p + b"/" + _LAST)]
        if (self.since, self.until) != (None, None):
            terms.append("recorded < ?")
            values.append(math.inf if self.until is None else self.until)
        return " AND ".join(f"({each})" for each in terms), values

    def cut(self, moments: Floats, recorded: float | None) -> Floats:
        start = self.start if self.since is None else max(self.start, self.since - (recorded or 0))
        end = self.end if self.until is None else min(self.end, self.until - (recorded or 0))
        return moments[bisect_right(moments["end"], start) : bisect_left(moments["start"], end)]


EVERYWHERE = Narrowing()


class Match(NamedTuple):
    similarity: float
    path: Path
    start: float
    end: float
    recorded: float | None


class IndexStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        has_table = database.execute("PRAGMA table_info(vocabulary)").fetchone()
        row = has_table and database.execute("SELECT * FROM vocabulary").fetchone()
        self.vocabulary = Vocabulary(os.fsdecode(row[0]), *row[1:]) if row else None
        self.record = window_record(self.vocabulary)

    def files(self, within: Narrowing = EVERYWHERE) -> list[Path]:
        condition, values = within.condition()
        rows = self._database.execute(f"SELECT path FROM files WHERE {condition}", values)
        return [Path(os.fsdecode(path)) for (path,) in rows]

    def remove(self, path: Path) -> None:
        with self._database:
            self._database.execute(
                "DELETE FROM files WHERE path = ?", [os.fsencode(path.resolve())]
            )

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
            np.frombuffer(row[1], self.record) if row and file_stamp(path) in {row[0], ""} else None
        )

    def search(
        self,
        like: Floats,
        count: int,
        own: tuple[Path, float, float] | None = None,
        within: Narrowing = EVERYWHERE,
    ) -> list[Match]:
        """List the moments most like the mean of the windows `like`, leaving out the span `own`."""
        query = (like["code"] / like["length"][:, None]).mean(axis=0, dtype=np.float32)
        return self.nearest(query / (np.linalg.norm(query) or 1), count, own, within, like)

    def nearest(
        self,
        query: Floats,
        count: int,
        own: tuple[Path, float, float] | None = None,
        within: Narrowing = EVERYWHERE,
        examples: Floats | None = None,
    ) -> list[Match]:
        """List the moments whose codes have the greatest cosine with a unit vector.

        A window that has the very code of one of the `examples` goes before any neighbour that is
        as good but for rounding, so that a copy of them is found at its own time.
        """
        best: list[tuple[float, bytes, float, float, float | None]] = []
        own_path = own and os.fsencode(own[0].resolve())
        for files, moments, likeness in self._compared(query, within):
            paths, recorded, records = zip(*files, strict=True)
            edges = [0, *accumulate(len(each) // self.record.itemsize for each in records)]
            if examples is not None:
                likeness[_copies(moments, likeness, examples, query)] += _ROUNDING
            if own and own_path in paths:
                file = paths.index(own_path)
                span = slice(edges[file], edges[file + 1])
                overlaps = (moments["end"][span] > own[1]) & (moments["start"][span] < own[2])
                likeness[span][overlaps] = -np.inf
            least = best[0][0] if len(best) == count else -np.inf
            for file, place in islice(_peaks(likeness, least, moments["start"], edges), count):
                start, end = moments[place].item()[:2]
                push = heapq.heappushpop if len(best) == count else heapq.heappush
                push(
                    best, (min(likeness[place].item(), 1), paths[file], start, end, recorded[file])
                )
        return [
            Match(each[0], Path(os.fsdecode(each[1])), *each[2:])
            for each in sorted(best, reverse=True)
        ]

    def _compared(self, query: Floats, within: Narrowing) -> Iterator[tuple[_Rows, Floats, Floats]]:
        """Give each batch with its windows and their likeness, found while the next batch is read."""

        def compare(files: _Rows) -> tuple[_Rows, Floats, Floats]:
            moments = np.frombuffer(b"".join([each[2] for each in files]), self.record)
            return files, moments, _likeness(moments, query)

        with ThreadPoolExecutor(1) as helper:
            started = (helper.submit(compare, files) for files in self._batches(within))
            yield from (job.result() for job, _ in pairwise(chain(started, [None])) if job)

    def _batches(self, within: Narrowing) -> Iterator[_Rows]:
        """Give the rows in batches, with short files together and a long one alone."""
        condition, values = within.condition()
        query = f"SELECT path, recorded, moments FROM files WHERE {condition}"
        files, size, is_timed = [], 0, within._replace(sources=()) != EVERYWHERE
        for row in self._database.execute(query, values):
            if is_timed:
                row = *row[:2], within.cut(np.frombuffer(row[2], self.record), row[1]).tobytes()
            files.append(row)
            if (size := size + len(row[2])) >= 4 * _BLOCK:
                yield files
                files, size = [], 0
        if files:
            yield files


def _copies(moments: Floats, likeness: Floats, examples: Floats, query: Floats) -> Integers:
    """Only windows that are as like the query as some example can be copies, and those are few."""
    close = np.flatnonzero(likeness >= _likeness(examples, query).min() - 1e-6)
    close = close[np.isin(moments["length"][close], examples["length"])]
    known = {code.tobytes() for code in examples["code"]}
    return close[[moments["code"][place].tobytes() in known for place in close]]


def _likeness(moments: Floats, query: Floats) -> Floats:
    likeness, step = np.empty(len(moments), np.float32), _BLOCK // len(query)
    for first in range(0, len(moments), step):
        block = slice(first, first + step)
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
def open_store(
    folder: Path, create: bool = False, vocabulary: Vocabulary | None = None
) -> Iterator[IndexStore]:
    if not (create or (folder / STORE_FILE).is_file()):
        raise StreamerError(f"{folder}: not an index; `streamer score --index` makes one")
    with open_database(folder / STORE_FILE, VERSION) as database:
        if create:
            database.execute(
                "CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, signature, recorded, moments)"
            )
        if vocabulary:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vocabulary AS SELECT ? AS backbone, ? AS origin, ? AS length",
                [os.fsencode(vocabulary.backbone), *vocabulary[1:]],
            )
        yield IndexStore(database)
