"""Noticing the recordings that have come, changed and gone."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from streamer.batch.inputs import source_name
from streamer.recordings.catalogue import Archive, Findings, amend
from streamer.video.folders import MEDIA_SUFFIXES, is_hidden

_SETTLED = 5.0
"""A file that changed less than this many seconds ago may still be being written."""
_GRACE = 24 * 3600
"""What was made of a missing file is kept for this many seconds, as its disk may come back."""
_MOST_NAMED = 20


def scan(archive: Archive, database: sqlite3.Connection) -> list[Path]:
    """Bring the list of files up to date, and give the paths of those that were dropped from it."""
    now, left_out = time.time(), list[str]()
    known = {row[0]: row for row in database.execute("SELECT path, stamp, gone FROM files")}
    new, back, dropped = [], [], []
    for path, status in _files(archive, left_out):
        stamp, row = f"{status.st_size}:{status.st_mtime_ns}", known.pop(path, None)
        if row and row["stamp"] == stamp:
            back += [(None, path)] if row["gone"] else []
        elif abs(now - status.st_mtime) >= _SETTLED:
            dropped += [path] if row else []
            name = source_name(Path(os.fsdecode(path)))
            number = _number(os.fsencode(archive.root), path, stamp.encode())
            new.append((number, path, name, name.rpartition("/")[0], stamp, status.st_mtime))
    missing = [(now, path) for path, row in known.items() if not row["gone"]]
    dropped += [path for path, row in known.items() if (row["gone"] or now) < now - _GRACE]
    with database:
        database.executemany("UPDATE files SET gone = ? WHERE path = ?", back + missing)
        database.executemany("DELETE FROM files WHERE path = ?", zip(dropped))
        database.executemany(
            "INSERT INTO files (id, path, name, folder, stamp, changed) VALUES (?, ?, ?, ?, ?, ?)",
            new,
        )
    amend(database, Findings, left_out=sorted(left_out)[:_MOST_NAMED])
    return [archive.root / os.fsdecode(path) for path in dropped]


def _number(*parts: bytes) -> int:
    """Fifty-two bits, which a browser's numbers hold exactly."""
    return int(hashlib.sha256(b"\0".join(parts)).hexdigest()[:13], 16)


def _files(archive: Archive, left_out: list[str]) -> Iterator[tuple[bytes, os.stat_result]]:
    """Follow no link: what lies inside is found under its own name, and the rest is not ours."""
    folders = [Path()]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(archive.root / folder))
        except OSError as error:
            left_out.append(f"{source_name(folder)}: {(error.strerror or '').lower()}")
            continue
        for entry in entries:
            if is_hidden(path := folder / entry.name):
                continue
            is_media = path.suffix.lower() in MEDIA_SUFFIXES
            with suppress(OSError):  # it went while the folder was being read
                if entry.is_symlink():
                    target = Path(os.path.realpath(entry.path))
                    if (is_media or entry.is_dir()) and not target.is_relative_to(archive.root):
                        left_out.append(f"{source_name(path)}: a link that leads out of the folder")
                elif entry.is_dir():
                    folders += [] if Path(entry.path) in archive.apart else [path]
                elif is_media and entry.is_file():
                    yield os.fsencode(path), entry.stat()
