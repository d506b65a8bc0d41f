"""Every model that a course has had, and putting any of them to use."""

import glob
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from streamer.errors import NewerError, StreamerError
from streamer.tasks.model import Model
from streamer.teaching.book import Book, Version, editing_book
from streamer.teaching.course import Course
from streamer.userfiles import file_errors, file_stamp, replacing

_DATE = f"{'[0-9]' * 8}-{'[0-9]' * 6}"


def version_file(course: Course, number: int) -> Path:
    return course.folder / "versions" / f"{number}.model"


def in_use(course: Course, book: Book) -> Version | None:
    """Find the version that the model's file now is."""
    return _matching(listed(course, book), book, course.model) if course.model else None


def _matching(versions: list[Version], book: Book, model: Model) -> Version | None:
    same = (each for each in versions if each.fingerprint == model.fingerprint)
    return max(same, key=lambda each: (each.number == book.chosen, each.number), default=None)


def describe(model: Model, number: int, made: float, **more: Any) -> Version:
    report = model.held_out
    figures = (report.accuracy, report.covers) if report else (None, None)
    return Version(number, made, model.fingerprint, model.classes, *figures, **more)


def store(course: Course, book: Book, source: Path, **more: Any) -> Version:
    """Copy a model file in as the next version."""
    number = len(book.versions) + 1
    with file_errors(path := version_file(course, number)):
        path.parent.mkdir(exist_ok=True)
        _copy(source, path)
        book.versions.append(describe(Model.load(path), number, source.stat().st_mtime, **more))
    return book.versions[-1]


def listed(course: Course, book: Book) -> list[Version]:
    """List the versions, with the files that `secure` would add, under the numbers it would give."""
    found = list(book.versions)
    for path in _dated_copies(course, book):
        found.append(_of_file(path, file_stamp(path), len(found) + 1))
    known = {each.fingerprint for each in found}
    if course.model and course.path and course.model.fingerprint not in known:
        made = course.path.stat().st_mtime if course.path.exists() else 0
        found.append(describe(course.model, len(found) + 1, made))
    return found


@lru_cache(256)
def _of_file(path: Path, stamp: str, number: int) -> Version:
    return describe(Model.load(path), number, path.stat().st_mtime)


def _dated_copies(course: Course, book: Book) -> list[Path]:
    """List the dated copies that 0.3.0 left beside a model, until they have become versions."""
    if book.versions or not course.path:
        return []
    found: list[Path] = []
    pattern = f"{glob.escape(course.path.stem)}-{_DATE}{glob.escape(course.path.suffix)}"
    for path in sorted(course.path.parent.glob(pattern)):
        with suppress(StreamerError):
            _of_file(path, file_stamp(path), len(found) + 1)
            found.append(path)
    return found


def secure(course: Course, book: Book) -> Version | None:
    """Make sure that the model's file is among the versions, before anything replaces it."""
    if not (course.path and course.path.exists()):
        return None
    for path in _dated_copies(course, book):
        store(course, book, path)
    found = _matching(book.versions, book, Model.load(course.path))
    book.chosen = (found := found or store(course, book, course.path)).number
    return found


def put_to_use(course: Course, number: int, reload: Callable[[], None] | None) -> None:
    """Make a version the model's file. If the cameras then cannot load it, the old file returns."""
    assert course.path
    with editing_book(course.folder) as book:
        old = secure(course, book) if _opens(course.path) else None
    if number not in {each.number for each in book.versions}:
        raise StreamerError(f"{course.name} has no version {number}")
    Model.load(source := version_file(course, number))  # a damaged file must replace nothing
    _copy(source, course.path)
    try:
        if reload:
            reload()
    except StreamerError as error:
        if old:
            _copy(version_file(course, old.number), course.path)
        raise StreamerError(
            f"The cameras could not load it, and still run the model that they had: {error}"
        ) from None
    with editing_book(course.folder) as book:
        book.chosen = number
    hold_back(course, None)


def _opens(path: Path) -> bool:
    """A damaged file is not worth keeping, and must not bar the way back. A newer one is."""
    try:
        return bool(Model.load(path))
    except NewerError:
        raise
    except StreamerError:
        return False


def hold_back(course: Course, number: int | None, reason: str | None = None) -> None:
    """Have this version wait for the user's choice, and no other."""
    with editing_book(course.folder) as book:
        book.versions = [
            replace(each, held_back=reason if each.number == number else None)
            for each in book.versions
        ]


def _copy(source: Path, destination: Path) -> None:
    with file_errors(source), source.open("rb") as original, replacing(destination) as file:
        shutil.copyfileobj(original, file)
