"""The lists that the page shows, each from a query or two on the catalogue."""

import os
import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

from streamer.events.types import Box
from streamer.recordings.catalogue import WITHIN, Archive, Need, within

Order: TypeAlias = Literal["name", "newest", "unusual"]
_ORDERS = {"name": "name", "newest": "coalesce(recorded, changed) DESC", "unusual": "level DESC"}


class Recording(msgspec.Struct):
    id: int
    name: str
    """Its path inside the archive."""
    seconds: float | None
    recorded: float | None
    changed: float
    width: int | None
    height: int | None
    is_plain: bool
    """Whether a browser can play the file itself."""
    state: Literal["waiting", "read", "unreadable"]
    share: float
    level: float | None
    fault: str | None

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Recording":
        state = {0: "read", -1: "unreadable"}.get(row["needs"], "waiting")
        fields = dict(row) | {"state": state, "is_plain": bool(row["is_plain"])}
        return msgspec.convert(fields, cls)


class Moment(msgspec.Struct, omit_defaults=True):
    file: Recording
    start: float
    end: float
    peak: float
    """The time of its picture."""
    level: float | None = None
    reason: str | None = None
    box: Box | None = None
    similarity: float | None = None
    scores: dict[str, float] | None = None


class Totals(msgspec.Struct):
    files: int = 0
    seconds: float = 0
    seconds_read: float = 0
    files_read: int = 0
    unreadable: int = 0
    unseen: int = 0
    """The files whose length is not known yet."""
    unjudged: int = 0
    """The files that were read, but whose view has too little footage to say what is unusual."""


def totals(database: sqlite3.Connection, folder: str) -> Totals:
    query = f"""SELECT count(*), total(seconds * (needs IS NOT -1)),
        total(seconds * iif(needs = 0, 1, share * (needs > 0))),
        count(nullif(needs = 0, 0)), count(nullif(needs < 0, 0)), count(*) - count(coalesce(needs, seconds)),
        count(nullif(needs = 0 AND level IS NULL, 0)) FROM files WHERE {WITHIN}"""
    return Totals(*database.execute(query, within(folder)).fetchone())


def subfolders(database: sqlite3.Connection, folder: str) -> list[dict[str, Any]]:
    """List the folders directly inside that hold recordings at any depth."""
    bounds = within(folder)
    query = f"""SELECT folder, count(*), total(seconds) FROM files
        WHERE {WITHIN} AND folder != :folder GROUP BY folder"""
    sums = defaultdict[str, list[float]](lambda: [0, 0])
    for path, files, seconds in database.execute(query, bounds | {"folder": folder}):
        summed = sums[path.removeprefix(bounds["first"]).partition("/")[0]]
        summed[:] = summed[0] + files, summed[1] + seconds
    return [
        {"name": name, "path": bounds["first"] + name, "files": files, "seconds": seconds}
        for name, (files, seconds) in sorted(sums.items())
    ]


def recordings(
    database: sqlite3.Connection, folder: str, order: Order, named: str, skip: int, count: int
) -> list[Recording]:
    query = f"""SELECT * FROM files WHERE {WITHIN} AND instr(lower(name), lower(:named))
        ORDER BY {_ORDERS[order]}, name LIMIT :skip, :count"""
    rows = database.execute(query, within(folder) | {"named": named, "skip": skip, "count": count})
    return list(map(Recording.of, rows))


def unusual(database: sqlite3.Connection, folder: str, skip: int, count: int) -> list[Moment]:
    """List the most unusual moments first."""
    query = f"""SELECT files.*, start, end, peak, unusual.level AS own_level, reason, box
        FROM unusual CROSS JOIN files ON file = id WHERE {WITHIN}
        ORDER BY unusual.level DESC LIMIT :skip, :count"""
    rows = database.execute(query, within(folder) | {"skip": skip, "count": count})
    return [
        Moment(
            Recording.of(row),
            *(row[name] for name in ("start", "end", "peak", "own_level", "reason")),
            box=msgspec.json.decode(row["box"], type=Box | None),  # type: ignore[misc]
        )
        for row in rows
    ]


def doubts(database: sqlite3.Connection, folder: str, model: str) -> list[Moment]:
    """List the moments that a model has judged, with the least certain first."""
    query = f"""SELECT files.*, start, end, scores FROM doubts CROSS JOIN files ON file = id
        WHERE model = :model AND {WITHIN} ORDER BY margin, name, start"""
    return [
        Moment(
            Recording.of(row),
            row["start"],
            row["end"],
            (row["start"] + row["end"]) / 2,
            scores=msgspec.json.decode(row["scores"]),
        )
        for row in database.execute(query, within(folder) | {"model": model})
    ]


def files_with(database: sqlite3.Connection, folder: str, need: Need) -> int:
    """Count the files for which a need has been met."""
    query = f"SELECT count(*) FROM files WHERE {WITHIN} AND needs >= 0 AND NOT needs & {need:d}"
    return int(database.execute(query, within(folder)).fetchone()[0])


def row_at(archive: Archive, database: sqlite3.Connection, path: Path) -> sqlite3.Row | None:
    if not path.is_relative_to(archive.root):
        return None
    stored = os.fsencode(path.relative_to(archive.root))
    rows = database.execute("SELECT * FROM files WHERE path = ? AND gone IS NULL", [stored])
    return next(rows, None)


def folder_path(archive: Archive, database: sqlite3.Connection, folder: str) -> Path | None:
    """Find a folder through one of its files, so that no request's text is ever made into a path."""
    row = database.execute(f"SELECT path FROM files WHERE {WITHIN}", within(folder)).fetchone()
    depth = within(folder)["first"].count("/")
    return archive.root.joinpath(*Path(os.fsdecode(row[0])).parts[:depth]) if row else None
