"""One model's course: its classes, its lessons, and the user's own clips with their corrections."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.labels import BACKGROUND, UNKNOWN, clean_label, label_key
from streamer.tasks.model import Model
from streamer.tasks.task import Task
from streamer.teaching.book import Book, editing_book, read_book
from streamer.teaching.entries import GONE, Edit, Entry, apply, entries_of
from streamer.teaching.footage import keep
from streamer.teaching.lessons import Lesson, Origin
from streamer.teaching.own_clips import NO_CLIPS, OwnClips
from streamer.video.clips import Clip
from streamer.video.folders import LESSONS_SUFFIX
from streamer.video.hops import Crop

_LONGEST_LABEL = 60


def lessons_folder(model: Path) -> Path:
    return model.with_name(model.name.removesuffix(".model") + LESSONS_SUFFIX)


class Course:
    """It holds nothing that changes, so that threads and processes may teach one model at once."""

    def __init__(
        self,
        name: str,
        path: Path | None,
        model: Model | None,
        task: Task[Any, Any],
        own_clips: Callable[["Course"], OwnClips],
    ) -> None:
        self.name, self.path, self.model, self.task = name, path, model, task
        self._own_clips = own_clips

    @property
    def folder(self) -> Path:
        if not self.path or self.refusal:
            raise StreamerError(self.refusal)
        return lessons_folder(self.path)

    @property
    def refusal(self) -> str | None:
        """Say why this model cannot learn from lessons, or give None if it can."""
        if not self.task.labeller_type.is_teachable:
            return (
                f"A {self.task.name} model does not learn from clips of a whole scene, "
                "so it takes no lessons here. A verdict stays with its alert."
            )
        if not self.path:
            return (
                "This model learns each camera by itself as it watches, and takes no lessons. "
                "To teach one, train it first: streamer train FOOTAGE --task anomaly -o MODEL"
            )
        return None

    @property
    def crop(self) -> Crop | None:
        """The part of the picture that it sees in a clip that has no crop of its own."""
        return self.model.crop if self.model else None

    @property
    def descriptions(self) -> Mapping[str, list[str]]:
        return self.model.labeller.descriptions if self.model else {}

    def book(self) -> Book:
        return Book() if self.refusal else read_book(self.folder)

    def own_clips(self) -> OwnClips:
        return NO_CLIPS if self.refusal else self._own_clips(self)

    def lessons(self) -> list[Lesson]:
        """List the lessons that are neither removed nor replaced, oldest first."""
        return [each.lesson for each in self.entries()[::-1] if each.lesson and each.parts]

    def entries(self, book: Book | None = None) -> list[Entry]:
        """List the lessons and the user's own clips, including those that are removed."""
        return (
            [] if self.refusal else entries_of(self.folder, book or self.book(), self.own_clips())
        )

    def entry(self, key: str) -> Entry:
        if found := next((each for each in self.entries() if each.id == key), None):
            return found
        raise StreamerError(GONE)

    def counts(self, book: Book | None = None) -> dict[str, int]:
        """Count the clips of each class, including the classes that have none yet."""
        book = book or self.book()
        labels = [each.label for each in self.entries(book) if each.label and not each.is_removed]
        tally = Counter[str]()
        for label, count in (spellings := Counter(labels)).items():
            tally[label_key(label)] += count
        forgotten = {label_key(name) for name, is_kept in book.classes.items() if not is_kept}
        names: dict[str, str] = {}
        for name in *self._known_classes(), *spellings, *book.classes:
            names.setdefault(label_key(name), name)
        kept = sorted(key for key in names if tally[key] or key not in forgotten)
        return {names[key]: tally[key] for key in kept}

    def classes(self) -> list[str]:
        return list(self.counts())

    def _known_classes(self) -> list[str]:
        labeller = self.model.labeller if self.model else self.task.untrained()
        return labeller.classes if labeller else []

    def meaning(self, said: str, is_right: bool) -> str | None:
        """Give the label that a verdict on the model stands for, or None if it leaves a choice."""
        if is_right:
            return said
        others = [name for name in self.classes() if label_key(name) != label_key(said)]
        calm = {self.task.labeller_type.ordinary_class, BACKGROUND}
        choices = [name for name in others if label_key(name) in calm] or others
        return choices[0] if len(choices) == 1 else None

    def add(
        self,
        footage: Path | Clip,
        start: float,
        end: float,
        origin: Origin,
        label: str | None = None,
        *,
        said: str | None = None,
        is_right: bool = False,
    ) -> Lesson:
        """Keep a stretch of whole frames as a lesson. With no label or verdict, it waits for one."""
        if label is None and said:
            label = self.meaning(said, is_right)
        label = None if label is None else self._spelled(label, self.classes())
        key = secrets.token_hex(8)
        path, clip = keep(footage, start, end, self.folder / "clips" / key)
        first, last = max(start, clip.start), min(end, clip.end)
        source = origin.source.encode(errors="replace").decode()
        origin = replace(origin, source=source, time=origin.time + first - start)
        times = round(first - clip.start, 3), round(last - first, 3)
        lesson = Lesson(key, label, f"clips/{path.name}", *times, origin, time.time(), said)
        with editing_book(self.folder) as book:
            self._delete(book, _from_alert(book, origin.alert))
            book.lessons.append(lesson)
        return lesson

    def _spelled(self, label: str, classes: list[str]) -> str:
        label = clean_label(label)
        known = next((name for name in classes if label_key(name) == label_key(label)), None)
        if not known and self.task.labeller_type.ordinary_class:
            raise StreamerError(f"This model knows only {' and '.join(self._known_classes())}")
        if not known and len(label) > _LONGEST_LABEL:
            raise StreamerError(f"A class's name has at most {_LONGEST_LABEL} characters")
        return known or (UNKNOWN if label_key(label) == UNKNOWN else label)

    def edit(self, edit: Edit) -> Edit:
        """Make all of the changes or none, and give the edit that undoes them."""
        with editing_book(self.folder) as book:
            classes = [*self.classes(), *book.classes]
            spell = cache(lambda name: self._spelled(name, classes))
            labels = {key: spell(name) if name else None for key, name in edit.labels.items()}
            names = {spell(name): is_kept for name, is_kept in edit.classes.items()}
            return apply(Edit(labels, edit.removed, names), book, self.own_clips())

    def relabel(self, ids: Iterable[str], label: str) -> Edit:
        return self.edit(Edit(labels=dict.fromkeys(ids, clean_label(label))))

    def remove(self, ids: Iterable[str]) -> Edit:
        return self.edit(Edit(removed=dict.fromkeys(ids, True)))

    def rename_class(self, name: str, new: str) -> Edit:
        """Give a class another name. If a class has that name already, the two become one."""
        if label_key(name) == label_key(new):
            raise StreamerError("Names that differ only in case or spacing are one class")
        labels: dict[str, str | None] = dict.fromkeys(self._members(name), clean_label(new))
        return self.edit(Edit(labels, classes={name: False, new: True}))

    def remove_class(self, name: str) -> Edit:
        removed = dict.fromkeys(self._members(name), True)
        return self.edit(Edit(removed=removed, classes={name: False}))

    def _members(self, name: str) -> list[str]:
        if self.task.labeller_type.ordinary_class:
            raise StreamerError("The classes of this kind of model are fixed")
        if name in self.descriptions:
            raise StreamerError(f"{name} was described in words; change it with train --words")
        standing = (each for each in self.entries() if not each.is_removed)
        return [each.id for each in standing if label_key(each.label or "") == label_key(name)]

    def discard(self, *ids: str) -> None:
        """Delete lessons and their footage for good. The user's own clips cannot be deleted."""
        with editing_book(self.folder) as book:
            self._delete(book, set(ids))

    def withdraw(self, alert: str) -> None:
        """Delete the lesson that a verdict on an alert made, if there is one."""
        if ids := _from_alert(self.book(), alert):
            self.discard(*ids)

    def _delete(self, book: Book, ids: set[str]) -> None:
        for lesson in book.lessons:
            if lesson.id in ids:
                (self.folder / "clips" / Path(lesson.file).name).unlink(missing_ok=True)
        book.lessons = [lesson for lesson in book.lessons if lesson.id not in ids]


def _from_alert(book: Book, alert: str | None) -> set[str]:
    return {lesson.id for lesson in book.lessons if alert and lesson.origin.alert == alert}
