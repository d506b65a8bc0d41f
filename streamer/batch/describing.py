"""Decoding and describing every item once, into a temporary file that all folds then read."""

import random
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from streamer.arrays import Floats
from streamer.batch.dataset import Item
from streamer.batch.progress import Progress
from streamer.batch.workers import Workers
from streamer.errors import InputError, StreamerError
from streamer.tasks.analyzer import thread_pools
from streamer.tasks.recipe import Recipe
from streamer.tasks.windows import HopPoints, Span, WindowStream
from streamer.video.files import VideoFile, from_zero
from streamer.video.hops import Break, Footage, Hop, Needs, Notice
from streamer.video.sampling import cut_into_hops

_WINDOW_BUDGET = 5000
"""Windows kept over all items, unless that leaves an item fewer than the least."""
_LEAST_PER_ITEM, _MOST_PER_ITEM = 2, 100


def item_footage(item: Item, needs: Needs) -> Iterator[Footage]:
    """An item's stretch of its file, cut as if it were a clip of its own."""
    empty = True
    with VideoFile(item.path) as video:
        for footage in cut_into_hops(
            from_zero(video.frames(item.start, item.end), item.start), needs
        ):
            empty = empty and not isinstance(footage, Hop)
            yield footage
    if empty:
        raise InputError(f"{item.path}: has no frames from {item.start:g} s on")


def damage_message(path: object, detail: str, start: float | None) -> str:
    return f"{path}: damaged at {start or 0:.1f} s: {detail}"


class Description(NamedTuple):
    hops: list[HopPoints]
    windows: list[list[int]]
    """Each window's hops, by their places in `hops`."""
    faults: list[str]


def describe(recipe: Recipe, quota: int, item: Item) -> Description:
    """At most `quota` windows of an item, drawn evenly from all of it."""
    faults: list[str] = []

    def windows() -> Iterator[Span[HopPoints]]:
        stream = WindowStream(recipe, lambda points: points)
        for footage in item_footage(item, {recipe.hop: recipe.views}):
            if isinstance(footage, Notice):
                faults.append(damage_message(item.path, footage.detail, footage.start))
            else:
                yield from stream.flush() if isinstance(footage, Break) else stream.push(footage)

    kept: list[Span[HopPoints]] = []
    rng = random.Random(0)
    try:
        with thread_pools().limit(limits=1):
            for seen, window in enumerate(windows()):
                if seen < quota:
                    kept.append(window)
                elif (place := rng.randrange(seen + 1)) < quota:
                    kept[place] = window
    except InputError as error:
        return Description([], [], [str(error)])
    kept.sort(key=lambda window: window.start)
    hops = {id(hop): hop for window in kept for hop in window.parts}
    places = {key: place for place, key in enumerate(hops)}
    return Description(
        list(hops.values()), [[places[id(hop)] for hop in w.parts] for w in kept], faults
    )


def _compile_descriptors(recipe: Recipe) -> None:
    """Once, here, rather than in every worker at the same time."""
    stream = WindowStream(recipe, lambda points: points)
    list(stream.push(Hop.blank(recipe.hop, recipe.views)))
    list(stream.flush())


class _Stored(NamedTuple):
    offset: int
    shape: tuple[int, ...]


class DescribedItems:
    """The readable items and the points of their windows, which are kept on disk."""

    def __init__(
        self, items: list[Item], recipe: Recipe, workers: Workers, progress: Progress
    ) -> None:
        self.recipe = recipe
        self.items: list[Item] = []
        self.windows: list[list[list[int]]] = []
        """For each item, each window's hops."""
        self._hops: list[list[list[_Stored | None]]] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by __exit__)
        quota = min(max(_WINDOW_BUDGET // len(items), _LEAST_PER_ITEM), _MOST_PER_ITEM)
        _compile_descriptors(recipe)
        descriptions = workers.map(partial(describe, recipe, quota), items)
        with progress.stage("Reading clips", len(items)) as advance:
            for item, description in zip(items, descriptions, strict=True):
                for fault in description.faults:
                    progress.fault(fault)
                if description.windows:
                    self.items.append(item)
                    self.windows.append(description.windows)
                    self._hops.append([list(map(self._write, hop)) for hop in description.hops])
                advance(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def hop_count(self, item: int) -> int:
        return len(self._hops[item])

    def hop(self, item: int, hop: int) -> HopPoints:
        return [self.points(item, hop, channel) for channel in range(len(self.recipe.channels))]

    def points(self, item: int, hop: int, channel: int) -> Floats | None:
        if (stored := self._hops[item][hop][channel]) is None:
            return None
        array = np.empty(stored.shape, np.float32)
        self._file.seek(stored.offset)
        self._file.readinto(array.data)
        return array.mT if array.ndim == 3 else array

    def _write(self, points: Floats | None) -> _Stored | None:
        if points is None:
            return None
        # Bases are worked on transposed, and to symmetric matrices it makes no difference.
        array = np.ascontiguousarray(points.mT if points.ndim == 3 else points, np.float32)
        stored = _Stored(self._file.tell(), array.shape)
        try:
            self._file.write(array.data)
        except OSError as error:
            advice = "set TMPDIR to a folder with more room"
            raise StreamerError(f"{tempfile.gettempdir()}: {error.strerror}; {advice}") from None
        return stored
