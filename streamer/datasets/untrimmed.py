"""In untrimmed footage the rows mark events, and all the rest is background."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.errors import InputError, StreamerError
from streamer.labels import BACKGROUND
from streamer.video.crops import crops_overlap

if TYPE_CHECKING:
    from streamer.datasets.items import Item

_SLIVER = 0.5
"""Unmarked footage shorter than this many seconds is taken for rounding in the marks."""


def with_background(items: "list[Item]", length_of: Callable[[Path], float]) -> "list[Item]":
    """Keep the events, and add the rest of each file. A `background` row only lists its file."""
    by_file = defaultdict(list)
    for item in items:
        by_file[os.path.realpath(item.path)].append(item)
    found = []
    for rows in by_file.values():
        events = [row for row in rows if row.label != BACKGROUND]
        found += events
        for crop in dict.fromkeys(row.crop for row in rows):
            first, *others = [row for row in rows if row.crop == crop]
            marks = [(e.start, e.end) for e in events if crops_overlap(e.crop, crop)]
            gaps = list(_gaps(first.path, marks, length_of))
            sides = {(row.group, row.fold, row.is_test) for row in (first, *others)}
            if gaps and len(sides) > 1:
                raise StreamerError(
                    f"{first.path}: its rows differ in group, fold or split, "
                    "so the footage between its events cannot be given one"
                )
            found += [first._replace(label=BACKGROUND, start=a, end=b) for a, b in gaps]
    return found


def _gaps(
    path: Path, marks: list[tuple[float, float]], length_of: Callable[[Path], float]
) -> Iterator[tuple[float, float]]:
    """Yield the start and end of each stretch of a file that no mark covers."""
    if not marks:
        yield 0.0, math.inf
    elif (0, math.inf) not in marks:
        try:
            length = length_of(path)
        except InputError:
            return  # the fault is reported when the file's events are read
        reached = 0.0
        for start, end in [*sorted(marks), (math.inf, math.inf)]:
            if min(start, length) - reached >= _SLIVER:
                yield reached, start
            reached = max(reached, end)
