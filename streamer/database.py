"""Opening the SQLite files in which streamer keeps things."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamer.errors import NewerError, StreamerError


@contextmanager
def open_database(path: Path, version: int) -> Iterator[sqlite3.Connection]:
    """Open a file of at most `version`, or make one. SQLite's errors become one line about it."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            if (found := version_of(database)) > version:
                raise NewerError(f"{path}: made by a newer streamer; upgrade")
            if not found:
                settings = "page_size = 16384", "journal_mode = WAL", f"user_version = {version}"
                database.executescript("".join(f"PRAGMA {each};" for each in settings))
            database.execute("PRAGMA synchronous = NORMAL")
            yield database
    except sqlite3.Error as error:
        raise StreamerError(f"{path}: {error}") from None


def version_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
