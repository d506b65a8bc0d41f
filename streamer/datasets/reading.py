"""The footage and windows of one labelled item: all of them, or an even sample."""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import numpy as np

from streamer.datasets.items import Item
from streamer.errors import InputError
from streamer.video.files import VideoFile, from_zero
from streamer.video.folders import is_still, media_files
from streamer.video.hops import Break, Footage, Hop, Needs, Notice, View
from streamer.video.sampling import cut_into_hops

T = TypeVar("T")
Slid = TypeVar("Slid", covariant=True)

_WORTH_SEEKING = 3
"""Excerpts are sought when they lie this many times their length apart."""


_WINDOW_BUDGET = 5000
"""Windows kept over all items, unless that leaves an item fewer than the least."""
_LEAST_PER_ITEM, _MOST_PER_ITEM = 2, 100


def window_quota(n_items: int) -> int:
    """How many windows of each item training keeps."""
    return min(max(_WINDOW_BUDGET // max(n_items, 1), _LEAST_PER_ITEM), _MOST_PER_ITEM)


class _Timing(Protocol):
    """The part of a recipe that says how to cut footage."""

    @property
    def window(self) -> float: ...

    @property
    def hop(self) -> float: ...

    @property
    def views(self) -> set[View]: ...


class _Sliding(Protocol[Slid]):
    def push(self, hop: Hop) -> Iterable[Slid]: ...

    def flush(self) -> Iterable[Slid]: ...


def item_footage(item: Item, needs: Needs) -> Iterator[Footage]:
    """Give an item's stretch and crop of its file, cut as if they were a clip of their own.

    An item that is a folder gives all its files in turn.
    """
    needs = {hop: {view.of_part(item.crop) for view in views} for hop, views in needs.items()}
    empty = True
    for path in media_files(item.path) if item.path.is_dir() else [item.path]:
        with VideoFile(path) as video:
            frames = video.frames(item.start, item.end, needs, thinly=not item.start)
            for footage in cut_into_hops(from_zero(frames, item.start), needs):
                empty = empty and not isinstance(footage, Hop)
                yield footage.of_part(item.crop) if isinstance(footage, Hop) else footage
    if empty:
        raise InputError(f"{item.path}: has no frames from {item.start:g} s on")


def sampled_footage(item: Item, needs: Needs, count: int, seconds: float) -> Iterator[Footage]:
    """Give `count` excerpts of a long item, each lasting `seconds`, or all of a shorter item."""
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
    """The list is empty where it is better, or only possible, to read the whole item."""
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
    timing: _Timing,
    stream: _Sliding[T],
    faults: list[str],
    quota: int | None = None,
) -> Iterator[T]:
    """Give an item's windows, or enough of them to draw `quota` from, adding damage to `faults`."""
    needs, seconds = {timing.hop: timing.views}, timing.window + timing.hop
    source = sampled_footage(item, needs, quota, seconds) if quota else item_footage(item, needs)
    for footage in source:
        if isinstance(footage, Notice):
            faults.append(damage_message(item.path, footage.detail, footage.start))
        else:
            yield from stream.flush() if isinstance(footage, Break) else stream.push(footage)


class Reservoir(Generic[T]):
    """Keeps at most `quota` of the things offered, each as likely as any other to be kept."""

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
        """The things kept, in the order in which they were offered."""
        return [thing for _, thing in sorted(self._places.values(), key=lambda pair: pair[0])]


def damage_message(path: object, detail: str, start: float | None) -> str:
    return f"{path}: damaged at {start or 0:.1f} s: {detail}"
