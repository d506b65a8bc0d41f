"""What is kept about one model's teaching: `lessons.json`, in the folder NAME.lessons beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import msgspec

from streamer.errors import NewerError, StreamerError
from streamer.teaching.lessons import Lesson
from streamer.training.comparison import Comparison
from streamer.userfiles import editing, file_errors, replacing
from streamer.video.folders import LESSONS_FILE

VERSION = 1


class Correction(msgspec.Struct, frozen=True, omit_defaults=True):
    """A change to one of the user's own clips, whose file and index are never touched."""

    label: str | None = None
    is_removed: bool = False


class Version(msgspec.Struct, frozen=True, omit_defaults=True):
    """A model file that was trained here, or that was found in use before it was replaced."""

    number: int
    made: float
    fingerprint: str
    classes: list[str]
    accuracy: float | None
    covers: str | None
    clips: int | None = None
    """How many it was given. It is None for a model that was trained elsewhere."""
    comparison: Comparison | None = None
    against: int | None = None
    """The version that it was compared with."""
    held_back: str | None = None
    """Why it was not put to use. It is cleared once the user has chosen."""
    skipped: list[str] = []
    """Why clips could not be read, in whole or in part."""
    notes: list[str] = []


class Book(msgspec.Struct, eq=False):
    version: int = VERSION
    task: str | None = None
    """For a model that was begun here, and so may have no file yet."""
    clips: str | None = None
    """The folder of footage that such a model was begun with."""
    classes: dict[str, bool] = {}
    """Classes that the user has added (true), or has told the model to forget (false)."""
    lessons: list[Lesson] = []
    corrections: dict[str, Correction] = {}
    versions: list[Version] = []
    chosen: int | None = None
    """The version that was last put to use, which tells apart versions that are equal."""


class _Heading(msgspec.Struct):
    version: int


def read_book(folder: Path) -> Book:
    """Give the book to read. It is the same object until its file changes, and must not be changed."""
    with file_errors(path := folder / LESSONS_FILE):
        status = path.stat() if path.exists() else None
    return _read_once(folder, status and (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(16)
def _read_once(folder: Path, stamp: object) -> Book:
    return _read(folder)


def _read(folder: Path) -> Book:
    if not (path := folder / LESSONS_FILE).exists():
        return Book()
    with file_errors(path):
        content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Heading).version > VERSION:
            raise NewerError(f"{path}: made by a newer streamer; upgrade")
        return msgspec.json.decode(content, type=Book)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StreamerError(f"{path}: damaged, so it is left as it is: {error}") from None


@contextmanager
def editing_book(folder: Path) -> Iterator[Book]:
    """Give the book to change. `watch` and `review` may share it, so others wait meanwhile."""
    with file_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with editing(folder):
        yield (book := _read(folder))
        with replacing(folder / LESSONS_FILE) as file:
            file.write(msgspec.json.format(msgspec.json.encode(book), indent=1))
