"""The footage and windows of one labelled item: all of them, or an even sample."""

import random
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import numpy as np

from streamer.analysis.recipe import Recipe
from streamer.analysis.tracks import FaceTiming
from streamer.datasets.items import Item
from streamer.errors import InputError
from streamer.video.files import VideoFile, from_zero
from streamer.video.folders import is_still, media_files
from streamer.video.hops import Break, Footage, Hop, Needs, Notice
from streamer.video.sampling import cut_into_hops

T = TypeVar("T")
Slid = TypeVar("Slid", covariant=True)

_WORTH_SEEKING = 3
"""Excerpts are sought when they lie this many times their length apart."""


class _Sliding(Protocol[Slid]):
    def push(self, hop: Hop) -> Iterator[Slid]: ...

    def flush(self) -> Iterator[Slid]: ...


def item_footage(item: Item, needs: Needs) -> Iterator[Footage]:
    """An item's stretch of its file, cut as if it were a clip of its own; or its folder's files."""
    empty = True
    for path in media_files(item.path) if item.path.is_dir() else [item.path]:
        with VideoFile(path) as video:
            frames = video.frames(item.start, item.end, None if item.start else needs)
            for footage in cut_into_hops(from_zero(frames, item.start), needs):
                empty = empty and not isinstance(footage, Hop)
                yield footage
    if empty:
        raise InputError(f"{item.path}: has no frames from {item.start:g} s on")


def sampled_footage(item: Item, needs: Needs, count: int, seconds: float) -> Iterator[Footage]:
    """Of a long item, only `count` excerpts, each lasting `seconds`. Of any other, all."""
    found = is_damaged = False
    for excerpt in _excerpts(item, count, seconds):
        with suppress(InputError):  # it fell into a gap in the recording, or past a cut
            for footage in item_footage(excerpt, needs):
                if not (is_damaged and isinstance(footage, Notice)):
                    yield footage
                found |= isinstance(footage, Hop)
                is_damaged |= isinstance(footage, Notice)
    if not found:
        yield from item_footage(item, needs)


def _excerpts(item: Item, count: int, seconds: float) -> list[Item]:
    """None where it is better, or only possible, to read the whole."""
    least = _WORTH_SEEKING * count * seconds
    if item.end - item.start < least or item.path.is_dir() or is_still(item.path):
        return []
    with VideoFile(item.path) as video:
        end = min(item.end, video.duration or 0)
        if end - item.start < least or not video.is_seekable():
            return []
    starts = np.linspace(item.start, end - 2 * seconds, count).tolist()
    return [item._replace(start=start, end=start + seconds) for start in starts]


def item_windows(
    item: Item,
    timing: Recipe | FaceTiming,
    stream: _Sliding[T],
    faults: list[str],
    quota: int | None = None,
) -> Iterator[T]:
    """An item's windows, or enough to draw `quota` from. Any damage met is added to `faults`."""
    needs, seconds = {timing.hop: timing.views}, timing.window + timing.hop
    source = sampled_footage(item, needs, quota, seconds) if quota else item_footage(item, needs)
    for footage in source:
        if isinstance(footage, Notice):
            faults.append(damage_message(item.path, footage.detail, footage.start))
        else:
            yield from stream.flush() if isinstance(footage, Break) else stream.push(footage)


class Reservoir(Generic[T]):
    """At most `quota` of the things offered, each as likely as any other to be kept."""

    def __init__(self, quota: int) -> None:
        self._quota = quota
        self._offered = 0
        self._rng = random.Random(0)
        self._places: dict[int, tuple[int, T]] = {}

    def offer(self, thing: T) -> None:
        count = self._offered = self._offered + 1
        place = count - 1 if count <= self._quota else self._rng.randrange(count)
        if place < self._quota:
            self._places[place] = count, thing

    def kept(self) -> list[T]:
        """In the order offered."""
        return [thing for _, thing in sorted(self._places.values(), key=lambda pair: pair[0])]


def damage_message(path: object, detail: str, start: float | None) -> str:
    return f"{path}: damaged at {start or 0:.1f} s: {detail}"
