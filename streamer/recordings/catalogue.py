"""What is known of a folder of recordings. The reading process writes it, and requests read it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from streamer.database import open_database
from streamer.errors import InputError
from streamer.userfiles import file_errors

VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, -- a digest of the path and the stamp, so a changed file is a new one
    path BLOB UNIQUE, name TEXT, folder TEXT, stamp TEXT, changed REAL,
    gone REAL, -- since when it has not been found
    seconds REAL, recorded REAL, width INTEGER, height INTEGER, is_plain INTEGER, view INTEGER,
    needs INTEGER, -- null before its survey, and -1 if it cannot be read
    share REAL DEFAULT 0, level REAL, fault TEXT, crashes INTEGER DEFAULT 0
);
CREATE INDEX IF NOT EXISTS files_for_totals ON files (name, gone, folder, needs, seconds, share, level);
CREATE INDEX IF NOT EXISTS files_by_view ON files (view);
CREATE INDEX IF NOT EXISTS files_to_read ON files (name) WHERE needs > 0;
CREATE TABLE IF NOT EXISTS details (
    file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, marks BLOB, levels BLOB
);
CREATE TABLE IF NOT EXISTS pictures (
    file INTEGER REFERENCES files ON DELETE CASCADE, time REAL, jpeg BLOB, UNIQUE (file, time)
);
CREATE TABLE IF NOT EXISTS stretches ( -- of files that are partly read
    file INTEGER REFERENCES files ON DELETE CASCADE, number INTEGER, needs INTEGER, reading BLOB,
    UNIQUE (file, number)
);
CREATE TABLE IF NOT EXISTS unusual (
    file INTEGER REFERENCES files ON DELETE CASCADE,
    start REAL, end REAL, peak REAL, level REAL, reason TEXT, box TEXT
);
CREATE INDEX IF NOT EXISTS unusual_by_file ON unusual (file, start);
CREATE INDEX IF NOT EXISTS unusual_by_level ON unusual (level);
CREATE TABLE IF NOT EXISTS doubts (
    file INTEGER REFERENCES files ON DELETE CASCADE, cell INTEGER,
    model TEXT, start REAL, end REAL, margin REAL, scores TEXT, UNIQUE (file, cell)
);
CREATE TABLE IF NOT EXISTS views (
    id INTEGER PRIMARY KEY, look BLOB, shape REAL, learned REAL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS notes (kind TEXT PRIMARY KEY, content TEXT);
"""

T = TypeVar("T")


class Need(IntFlag):
    """What is still to be made of a file. All of it comes from one decode."""

    CODES = 1
    """Its thumbnails, and its windows' codes for finding similar moments."""
    LEVELS = 2
    WORDS = 4


class Question(msgspec.Struct, frozen=True):
    """Which moments of a folder is a model least sure of?"""

    path: bytes
    model: str
    """The model file's path and stamp."""
    folder: str
    files: int
    """How many had been read, so that the question is a new one when more have."""


class Wishes(msgspec.Struct):
    """What the user has asked for."""

    folder: str = ""
    """This one is read first."""
    is_paused: bool = False
    words: bool = False
    question: Question | None = None


class Activity(msgspec.Struct):
    """What the reading process is doing."""

    title: str = "Looking for recordings"
    """It is empty when there is nothing to do."""
    share: float | None = None
    file: int | None = None
    trouble: str | None = None


class Findings(msgspec.Struct):
    """What the reading process has found out and finished."""

    left_out: list[str] = []
    """The links and folders that were not entered, each with the reason."""
    coder_seconds: float = 0
    """How much footage there was when the index's coder was learned."""
    has_words: bool = False
    words_refusal: str | None = None
    answered: Question | None = None
    question_refusal: str | None = None


@dataclass(frozen=True)
class Archive:
    """A folder of recordings, which is only ever read, and the folder for what is made of them."""

    root: Path
    """It has no link in it."""
    home: Path
    apart: tuple[Path, ...] = ()
    """Folders of streamer's own, which hold no recordings even if they lie in the root."""

    def index(self, need: Need) -> Path:
        return self.home / ("words" if need is Need.WORDS else "index")

    def model_of(self, view: int) -> Path:
        return self.home / "views" / f"{view}.model"

    def locate(self, stored: bytes) -> Path:
        """Give a file's whole path, unless a link has taken the place of any part of it."""
        path = self.root / os.fsdecode(stored)
        if Path(os.path.realpath(path)) != path:
            raise InputError(f"{path}: has become a link, and links are not followed")
        return path

    def create(self) -> None:
        with file_errors(self.home):
            self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self.opened() as database:
            database.executescript(_SCHEMA)

    @contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        with open_database(self.home / "catalogue.sqlite", VERSION) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA foreign_keys = ON")
            yield database


def note(database: sqlite3.Connection, kind: type[T]) -> T:
    """Give the stored wishes, activity or findings."""
    row = database.execute("SELECT content FROM notes WHERE kind = ?", [kind.__name__]).fetchone()
    return msgspec.json.decode(row[0] if row else "{}", type=kind)


def amend(database: sqlite3.Connection, kind: type, **changes: Any) -> None:
    """Change some fields of a note, in one step that no other writer can come between."""
    paths = [(f"$.{name}", msgspec.json.encode(each).decode()) for name, each in changes.items()]
    with database:
        database.execute("INSERT OR IGNORE INTO notes VALUES (?, '{}')", [kind.__name__])
        database.executemany(
            "UPDATE notes SET content = json_set(content, ?, json(?)) WHERE kind = ?",
            [(*each, kind.__name__) for each in paths],
        )


def refuse_file(archive: Archive, database: sqlite3.Connection, file: int, refusal: str) -> None:
    """It is tried again when it changes, and when the app next starts."""
    name = database.execute("SELECT name FROM files WHERE id = ?", [file]).fetchone()[0]
    plain = refusal.encode(errors="backslashreplace").decode()
    fault = plain.removeprefix(f"{archive.root}/").removeprefix(f"{name}: ")
    database.execute("UPDATE files SET needs = -1, fault = ? WHERE id = ?", [fault, file])


WITHIN = "gone IS NULL AND name >= :first AND name < :last"
"""The condition on files that goes with `within`."""


def within(folder: str) -> dict[str, Any]:
    """Give the bounds of the names in a folder, at any depth. The sign after `/` is `0`."""
    first, last = (f"{folder}/", f"{folder}0") if folder else ("", "\U0010ffff")
    return {"first": first, "last": last}
