"""A lesson is a clip with a label. Where two disagree about one moment, the newer one holds."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import msgspec

from streamer.datasets.items import Item
from streamer.video.hops import Crop

Span: TypeAlias = tuple[float, float]

_GRAZE = 0.25
"""Lessons that share less than this much of the shorter one are about different moments."""
_LEAST_REST = 2.0
"""What a newer lesson leaves of an older one is kept if it lasts so many seconds."""
_SAME_OCCASION = 60.0


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a lesson's footage came from."""

    source: str
    """A camera's name, or a recording's absolute path."""
    time: float
    """When it starts: Unix time for a camera, and seconds into the file for a recording."""
    zone: str | None = None
    crop: Crop | None = None
    alert: str | None = None


class Lesson(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    label: str | None
    """It is None while the lesson waits for one, and is not learned from."""
    file: str
    start: float
    """Where it starts in `file`, which also holds a little of what came before and after."""
    seconds: float
    origin: Origin
    made: float
    said: str | None = None
    """What the model called it, if it comes from a verdict on the model."""
    is_removed: bool = False

    @property
    def span(self) -> Span:
        return self.origin.time, self.origin.time + self.seconds

    def item(self, folder: Path) -> Item:
        path, end = folder / self.file, self.start + self.seconds
        return Item(path, self.label or "", str(path), self.start, end, crop=self.origin.crop)


def standing_parts(lessons: Iterable[Lesson]) -> dict[str, list[Span]]:
    """Give the parts of each lesson that no later one in the list has replaced, in its origin's time.

    Nothing is stored about this, so removing the later lesson brings the earlier one back.
    """
    lessons = [each for each in lessons if not each.is_removed]
    parts = {each.id: [each.span] for each in lessons}
    ages = {each.id: number for number, each in enumerate(lessons)}
    for place in _by_place(lessons):
        unended: list[Lesson] = []
        for lesson in place:
            unended = [each for each in unended if each.span[1] > lesson.span[0]]
            for other in unended:
                older, newer = sorted((lesson, other), key=lambda each: ages[each.id])
                shared = min(lesson.span[1], other.span[1]) - lesson.span[0]
                if newer.label and shared > _GRAZE * min(lesson.seconds, other.seconds):
                    parts[older.id] = _without(parts[older.id], newer.span)
            unended.append(lesson)
    return {key: spans for key, spans in parts.items() if spans}


def _without(spans: list[Span], cut: Span) -> list[Span]:
    rests = (rest for a, b in spans for rest in ((a, min(b, cut[0])), (max(a, cut[1]), b)))
    return [(start, end) for start, end in rests if end - start >= _LEAST_REST]


def occasions(lessons: list[Lesson]) -> dict[str, str]:
    """Name the occasion of each lesson. Those of one occasion are too alike to test each other.

    An occasion ends at a pause of a minute. If that would leave most classes nothing to be tested
    on, it ends at any pause.
    """
    for pause in _SAME_OCCASION, 0:
        names, by_class = {}, defaultdict(set)
        for place in _by_place(lessons):
            first, reached = place[0], place[0].span[1]
            for lesson in place:
                if lesson.span[0] > reached + pause:
                    first = lesson
                reached = max(reached, lesson.span[1])
                names[lesson.id] = f"occasion {first.id}"
                by_class[lesson.label].add(first.id)
        if 2 * sum(len(each) > 1 for each in by_class.values()) > len(by_class):
            break
    return names


def _by_place(lessons: list[Lesson]) -> Iterable[list[Lesson]]:
    """Give the lessons of each source and zone, in order of time."""
    places = defaultdict(list)
    for lesson in sorted(lessons, key=lambda each: each.span):
        places[lesson.origin.source, lesson.origin.zone].append(lesson)
    return places.values()
