"""A model's lessons and the user's own clips as one list, and edits to it."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.teaching.book import Book, Correction
from streamer.teaching.lessons import Lesson, Span, standing_parts
from streamer.teaching.own_clips import OwnClips

GONE = "That clip is no longer there"


class Entry(NamedTuple):
    """A lesson or one of the user's own clips, as it now stands."""

    id: str
    label: str | None
    is_removed: bool
    item: Item
    lesson: Lesson | None
    parts: list[Span]
    """What stands of a lesson, in its origin's time."""


class Edit(msgspec.Struct, omit_defaults=True):
    """Changes to clips, by their ids, and to classes. Making one gives another that undoes it."""

    labels: dict[str, str | None] = {}
    removed: dict[str, bool] = {}
    classes: dict[str, bool | None] = {}
    """True adds a class, false lets the model forget it, and None takes either back."""


@lru_cache(16)
def entries_of(folder: Path, book: Book, own: OwnClips) -> list[Entry]:
    """List the lessons, newest first, and then the user's own clips. The book must change no more."""
    parts = standing_parts(book.lessons)
    found = [
        Entry(each.id, each.label, each.is_removed, each.item(folder), each, parts.get(each.id, []))
        for each in reversed(book.lessons)
        if each.is_removed or each.id in parts
    ]
    for key, item in own.items.items():
        change = book.corrections.get(key) or Correction()
        found.append(Entry(key, change.label or item.label, change.is_removed, item, None, []))
    return found


def apply(edit: Edit, book: Book, own: OwnClips) -> Edit:
    """Change the book, and give the edit that changes it back."""
    places, undo = {lesson.id: place for place, lesson in enumerate(book.lessons)}, Edit()
    for key in edit.labels.keys() | edit.removed.keys():
        if key not in places and key not in own.items:
            raise StreamerError(GONE)
        clip = book.lessons[places[key]] if key in places else book.corrections.pop(key, None)
        clip = clip or Correction()
        if key in edit.labels:
            undo.labels[key], clip = clip.label, replace(clip, label=edit.labels[key])
        if key in edit.removed:
            undo.removed[key], clip = clip.is_removed, replace(clip, is_removed=edit.removed[key])
        if isinstance(clip, Lesson):
            book.lessons[places[key]] = clip
        elif clip != Correction():
            book.corrections[key] = clip
    for name, is_kept in edit.classes.items():
        undo.classes[name] = book.classes.pop(name, None)
        if is_kept is not None:
            book.classes[name] = is_kept
    return undo
