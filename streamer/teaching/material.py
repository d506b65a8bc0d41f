"""What a course gives training to learn from, and what an earlier version was given."""

import math
import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamer.events.writers import csv_row
from streamer.labels import UNKNOWN, label_key
from streamer.teaching.book import Book
from streamer.teaching.course import Course
from streamer.teaching.footage import MARGIN
from streamer.teaching.lessons import occasions
from streamer.teaching.versions import in_use
from streamer.training.comparison import Example
from streamer.userfiles import file_errors, replacing

_NAME_THE_FOLDER = (
    "Name the folder that it was trained on, as training_folder in the config or with review "
    "--training-folder; or else teach each class afresh."
)
_CHANGES: dict[Path | None, tuple[object, int]] = {}
"""Each model's latest count of changes, since an open page keeps asking for it."""


class Taught(NamedTuple):
    """One stretch that a version was given: of a lesson's file, or all of one of the user's clips."""

    id: str
    label: str
    start: float = 0
    end: float = 0


def taught_now(course: Course, book: Book) -> list[Taught]:
    spellings = {label_key(name): name for name in course.counts(book)}
    found = []
    for entry in reversed(course.entries(book)):
        if entry.label and not entry.is_removed:
            label = spellings[label_key(entry.label)]
            if lesson := entry.lesson:
                shift = lesson.start - lesson.origin.time
                spans = ((round(a + shift, 3), round(b + shift, 3)) for a, b in entry.parts)
                found += [Taught(entry.id, label, max(start, 0), end) for start, end in spans]
            else:
                found.append(Taught(entry.id, label))
    order = {key: place for place, key in enumerate(course.own_clips().items)}
    return sorted(found, key=lambda each: order.get(each.id, math.inf))


def taught_before(course: Course, book: Book) -> list[Taught]:
    """Say what the model in use was given, or for one that was trained elsewhere, may have been.

    That is the user's clips, and the lessons of any `training.csv` that was there at the time.
    Clips that are newer than the model came later, unless all of some class are, as in a copy.
    """
    if not (course.model and (version := in_use(course, book))):
        return []
    if version.clips is not None:
        return _recorded(course, version.number)
    names = {label_key(name): name for name in (*course.model.classes, UNKNOWN)}
    own = course.own_clips().items
    known = {key: item for key, item in own.items() if label_key(item.label) in names}
    older = {key: item for key, item in known.items() if _changed(item.path) <= version.made}
    if {item.label for item in older.values()} == {item.label for item in known.values()}:
        known = older
    found = [Taught(key, names[label_key(item.label)]) for key, item in known.items()]
    if trained := [each for each in book.versions if each.clips and each.made < version.made]:
        given = _recorded(course, trained[-1].number)
        found += [each for each in given if each.id not in own and each.label in names.values()]
    return found


def _recorded(course: Course, number: int) -> list[Taught]:
    with file_errors(path := _record(course, number)):
        return msgspec.json.decode(path.read_bytes(), type=list[Taught]) if path.exists() else []


def _changed(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else 0


def record_taught(course: Course, number: int, taught: list[Taught]) -> None:
    with replacing(_record(course, number)) as file:
        file.write(msgspec.json.encode(taught))


def _record(course: Course, number: int) -> Path:
    return course.folder / "versions" / f"{number}.json"


def count_changes(course: Course, book: Book) -> int:
    """Count the clips that were added, relabelled or removed since the model in use was trained."""
    key = book, course.own_clips(), course.model
    if (known := _CHANGES.get(course.path)) is None or known[0] != key:
        differing = set(taught_now(course, book)) ^ set(taught_before(course, book))
        known = _CHANGES[course.path] = key, len({each.id for each in differing})
    return known[1]


def examples_of(course: Course, book: Book, *lists: list[Taught]) -> list[list[Example]]:
    """Find the footage of each list. What has been deleted since is left out."""
    own, wanted = course.own_clips().items, {each.id for some in lists for each in some}
    lessons = {each.id: each for each in book.lessons if each.id in wanted}
    groups, crop = occasions(list(lessons.values())), course.crop
    files = {os.path.realpath(item.path): str(item.path) for item in own.values()}
    groups |= {k: files[e.origin.source] for k, e in lessons.items() if e.origin.source in files}
    ordinary, window = course.task.labeller_type.ordinary_class, course.task.recipe.window

    def example(taught: Taught) -> Example:
        if item := own.get(taught.id):
            return Example(
                taught.id, item._replace(label=taught.label, crop=item.crop or crop), False
            )
        # A brief lesson is widened to a window, as it will be seen live. What surrounds a false
        # alarm is ordinary too, and such a model learns from longer stretches.
        shortfall = max(window - (taught.end - taught.start), 0)
        margin = MARGIN if taught.label == ordinary else min(shortfall / 2, MARGIN)
        item = lessons[taught.id].item(course.folder)
        item = item._replace(label=taught.label, group=groups[taught.id], crop=item.crop or crop)
        start, end = max(taught.start - margin, 0), taught.end + margin
        return Example(taught.id, item._replace(start=start, end=end), True)

    return [[example(t) for t in some if t.id in own or t.id in lessons] for some in lists]


def write_table(course: Course, examples: list[Example]) -> None:
    """Write what training was given as `training.csv`, which `train` and `evaluate` can read."""
    rows = [csv_row(["path", "label", "start", "end", "crop", "group", "split"])]
    for _, item, is_lesson in examples:
        path = item.path.relative_to(course.folder) if is_lesson else item.path
        times = item.start, item.end if item.end < math.inf else ""
        crop, split = " ".join(map(str, item.crop or ())), "test" if item.is_test else "train"
        name, group = (each.encode(errors="replace").decode() for each in (str(path), item.group))
        rows.append(csv_row([name, item.label, *times, crop, group, split]))
    with replacing(course.folder / "training.csv") as file:
        file.writelines(rows)


def lack(course: Course, book: Book) -> str | None:
    """Say what is missing before the model can be trained, or give None if nothing is."""
    if course.refusal or (own := course.own_clips()).fault:
        return course.refusal or own.fault
    counts = {name: n for name, n in course.counts(book).items() if name != UNKNOWN}
    if ordinary := course.task.labeller_type.ordinary_class:
        if course.model and not (own.items or book.task):
            return (
                "The ordinary footage that this model learned from is not here, and it would "
                f"forget it. Put it in a folder named {course.name} inside the training folder."
            )
        return None if counts[ordinary] else f"It needs footage that is {ordinary}."
    known = course.model.classes if course.model else []
    if empty := [
        name for name in known if counts.get(name) == 0 and name not in course.descriptions
    ]:
        remedy = "Teach some, or remove the class." if own.items or book.task else _NAME_THE_FOLDER
        return f"There is no clip of {', '.join(empty)}, which the model would forget. {remedy}"
    if course.descriptions:
        return None if any(counts.values()) else "It needs a lesson to correct its descriptions."
    if sum(map(bool, counts.values())) < course.task.least_classes:
        return "It needs clips of at least two classes, such as the event and ordinary footage."
    return None
