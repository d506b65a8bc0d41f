"""Storing what was read of a file a stretch at a time, so that a restart loses little."""

import sqlite3
from collections.abc import Iterable, Mapping

import msgspec

from streamer.recordings.catalogue import Archive, Need
from streamer.recordings.reading import Reading
from streamer.recordings.surveying import Survey
from streamer.recordings.unusual import JOINED, Unusual, by_second
from streamer.search.store import IndexStore


def keep_survey(database: sqlite3.Connection, file: int, found: Survey) -> None:
    database.execute(
        """UPDATE files SET seconds = :seconds, recorded = :recorded, width = :width,
        height = :height, is_plain = :is_plain, fault = NULL WHERE id = :file""",
        found._asdict() | {"file": file},
    )
    database.execute("INSERT OR REPLACE INTO details VALUES (?, ?, NULL)", [file, found.marks])
    keep_pictures(database, file, [(0, found.poster)])


def stretches_kept(database: sqlite3.Connection, file: sqlite3.Row) -> int:
    """Count the stretches that need not be read again."""
    query = "SELECT count(*) FROM stretches WHERE file = ? AND needs = ?"
    return int(database.execute(query, [file["id"], file["needs"]]).fetchone()[0])


def keep_pictures(
    database: sqlite3.Connection, file: int, pictures: Iterable[tuple[float, bytes]]
) -> None:
    rows = ((file, round(time, 3), jpeg) for time, jpeg in pictures)
    database.executemany("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?)", rows)


def keep_stretch(
    database: sqlite3.Connection, file: sqlite3.Row, number: int, count: int, reading: Reading
) -> None:
    """The caller commits, so that the last stretch is stored together with the whole."""
    if number == 0:
        database.execute("DELETE FROM stretches WHERE file = ?", [file["id"]])
        if file["needs"] & Need.LEVELS:
            database.execute("DELETE FROM unusual WHERE file = ?", [file["id"]])
    keep_pictures(database, file["id"], reading.pictures.items())
    for moment in reading.moments:
        _keep_moment(database, file["id"], moment)
    rest = msgspec.msgpack.encode(msgspec.structs.replace(reading, moments=[], pictures={}))
    row = file["id"], number, file["needs"], rest
    database.execute("INSERT INTO stretches VALUES (?, ?, ?, ?)", row)
    database.execute("UPDATE files SET share = ? WHERE id = ?", [(number + 1) / count, file["id"]])


def _keep_moment(database: sqlite3.Connection, file: int, moment: Unusual) -> None:
    """A moment that the end of a stretch has cut in two becomes one again."""
    query = "SELECT rowid, * FROM unusual WHERE file = ? ORDER BY start DESC LIMIT 1"
    last = database.execute(query, [file]).fetchone()
    start, end, peak, level, reason, box = msgspec.structs.astuple(moment)
    if last and start <= last["end"] + JOINED:
        if level <= last["level"]:
            end = end if level > 1 else last["end"]
            database.execute("UPDATE unusual SET end = ? WHERE rowid = ?", [end, last["rowid"]])
            return
        start = last["start"] if last["level"] > 1 else start
        database.execute("DELETE FROM unusual WHERE rowid = ?", [last["rowid"]])
    row = file, start, end, round(peak, 3), level, reason, msgspec.json.encode(box).decode()
    database.execute("INSERT INTO unusual VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def finish_file(
    archive: Archive,
    database: sqlite3.Connection,
    file: sqlite3.Row,
    stores: Mapping[Need, IndexStore],
) -> None:
    query = "SELECT reading FROM stretches WHERE file = ? ORDER BY number"
    rows = database.execute(query, [file["id"]])
    readings = [msgspec.msgpack.decode(row[0], type=Reading) for row in rows]
    seconds, fault = file["seconds"], file["fault"]
    for need, store in stores.items():
        if file["needs"] & need:
            records = b"".join(each.records[need] for each in readings)
            store.put(archive.locate(file["path"]), file["stamp"], file["recorded"], records)
    if file["needs"] & Need.CODES:  # a file that is cut short declares more than it has
        seconds = max(each.end for each in readings) or seconds
        fault = next((damage for each in readings for damage in each.damage), None)
    if levels := [pair for each in readings for pair in each.levels]:
        row = by_second(levels, seconds), file["id"]
        database.execute("UPDATE details SET levels = ? WHERE file = ?", row)
    database.execute("DELETE FROM stretches WHERE file = ?", [file["id"]])
    database.execute(
        """UPDATE files SET needs = 0, share = 0, seconds = ?, fault = ?, crashes = 0,
        level = (SELECT max(level) FROM unusual WHERE file = id) WHERE id = ?""",
        [seconds, fault, file["id"]],
    )
