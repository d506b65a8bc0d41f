"""A course as its page shows it."""

import itertools
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamer.labels import label_key
from streamer.teaching import material, versions
from streamer.teaching.book import Book
from streamer.teaching.course import Course
from streamer.teaching.entries import Entry
from streamer.teaching.service import Teaching


def summary(teaching: Teaching, course: Course) -> dict[str, Any]:
    book, model = course.book(), course.model
    lessons, uses = course.lessons(), teaching.uses_of(course)
    current = None if course.refusal else versions.in_use(course, book)
    report = model.held_out if model else None
    return {
        "name": course.name,
        "task": course.task.name,
        "exists": bool(model),
        "refusal": course.refusal,
        "classes": list(counts := course.counts(book)),
        "counts": list(counts.values()),
        "lessons": sum(bool(each.label) for each in lessons),
        "waiting": sum(not each.label for each in lessons),
        "fresh": 0 if course.refusal else material.count_changes(course, book),
        "uses": [{"camera": use.camera, "zone": use.zone} for use in uses if use.camera],
        "version": current and current.number,
        "accuracy": report and report.accuracy,
        "tested": report and report.items,
        "covers": report and report.covers,
        "pictures": _examples(course.entries(book)),
        "undecided": any(each.held_back for each in book.versions),
    }


def _examples(entries: list[Entry]) -> list[str]:
    """Choose a few clips to stand for a model, from as many classes as there are."""
    ranks: defaultdict[str | None, Iterator[int]] = defaultdict(itertools.count)
    kept = (each for each in entries if each.label and not each.is_removed)
    return [each.id for each in sorted(kept, key=lambda each: next(ranks[each.label]))[:3]]


def details(teaching: Teaching, course: Course) -> dict[str, Any]:
    book, own, model = course.book(), course.own_clips(), course.model
    running = (use.model for use in teaching.uses_of(course) if use.camera)
    return summary(teaching, course) | {
        "is_begun_here": bool(book.task),
        "file": course.path and _text(course.path),
        "ordinary": course.task.labeller_type.ordinary_class,
        "descriptions": course.descriptions,
        "known": model.classes if model else [],
        "per_class": model.held_out.per_class if model and model.held_out else {},
        "own": {"folder": own.folder and _text(own.folder), "clips": len(own.items)},
        "removed": sum(each.is_removed for each in course.entries(book)),
        "lack": material.lack(course, book),
        "failure": teaching.failures.get(course.name),
        "is_stale": any(model and each.fingerprint != model.fingerprint for each in running),
        "versions": [] if course.refusal else versions.listed(course, book)[::-1],
    }


def chosen_entries(course: Course, book: Book, view: str, label: str | None) -> list[Entry]:
    """The view is `removed`, `lessons`, `own` or empty. Clips that wait for a label come first."""
    return [
        each
        for each in sorted(course.entries(book), key=lambda each: bool(each.label))
        if each.is_removed == (view == "removed")
        and view != ("own" if each.lesson else "lessons")
        and (label is None or label_key(each.label or "") == label_key(label))
    ]


def shown(entry: Entry, folder: Path | None) -> dict[str, Any]:
    """`folder` is that of the user's own clips."""
    item, lesson = entry.item, entry.lesson
    facts = {
        "id": entry.id,
        "label": entry.label,
        "removed": entry.is_removed,
        "seconds": item.end - item.start if item.end < math.inf else None,
    }
    if lesson:
        return facts | {"origin": lesson.origin, "said": lesson.said}
    name = os.path.relpath(item.path, folder.parent if folder and folder.is_file() else folder)
    was = item.label if label_key(item.label) != label_key(entry.label or "") else None
    return facts | {"file": _text(name), "start": item.start, "was": was, "test": item.is_test}


def _text(path: object) -> str:
    return str(path).encode(errors="replace").decode()
