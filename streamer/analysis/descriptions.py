"""Decoding and describing one item for training: some of its windows, and degraded copies of a few."""

import bisect
import math
import random
import zlib
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple, Self

import msgspec
import numpy as np

from streamer.analysis.context import Context
from streamer.analysis.degrading import Degradation
from streamer.analysis.points import HopPoints, point_windows
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import ListReader, Span, WindowStream
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.keeping import Worked
from streamer.datasets.reading import Reservoir, item_windows, window_quota
from streamer.deep.network import SceneNetwork
from streamer.errors import InputError
from streamer.jobs.runtime import Runtime
from streamer.threads import one_blas_thread
from streamer.video.hops import Hop

_QUOTAS = 2, 3, 4, 5, 7, 10, 14, 20, 30, 45, 70, 100
"""The quota moves in steps, so that a few more items seldom change what is drawn from the others."""
_WINDOWS_PER_COPY = 4
_LEAST_COPIES = 36
"""A small set of items gets several degraded copies of each, to have about this many in all."""


class Description(msgspec.Struct, array_like=True):
    hops: list[list[int | None]] = []
    """For each hop, the numbers of its arrays: each channel's points, the regions, the thumbnail."""
    windows: list[list[int]] = []
    """Each window's hops, by their places in `hops`."""
    copies: list[list[int]] = []
    """The same for the degraded copies. Asking for fewer would have given the first of them."""
    seconds: list[float] = []
    quota: int | None = None
    """How many windows were to be drawn, unless these are all that the item has."""
    faults: list[str] = []


class Share(NamedTuple):
    """How much of each item is learned from."""

    quota: int
    least_copies: int

    @classmethod
    def among(cls, n_items: int) -> Self:
        quota = _QUOTAS[bisect.bisect_left(_QUOTAS, window_quota(n_items))]
        return cls(quota, min(math.ceil(_LEAST_COPIES / n_items), 3))

    def copies(self, recipe: ChannelRecipe, n_windows: int) -> int:
        return max(n_windows // _WINDOWS_PER_COPY, self.least_copies) if recipe.degrade else 0

    def is_in(self, recipe: ChannelRecipe, description: Description) -> bool:
        """Whether a description that was made for some share holds just what this one would draw."""
        count = len(description.windows)
        is_same = description.quota == self.quota if description.quota else count <= self.quota
        return is_same and len(description.copies) >= self.copies(recipe, count)


def raw_windows(
    recipe: ChannelRecipe, network: SceneNetwork | None, runtime: Runtime
) -> WindowStream[HopPoints]:
    return point_windows(recipe, network, lambda points: points, Context(runtime))


class _CopyingStream:
    """Passes hops on to a stream, and keeps the footage of a few windows to degrade later."""

    def __init__(self, stream: WindowStream[HopPoints], recipe: ChannelRecipe, most: int) -> None:
        self._stream, self._most = stream, most
        self._footage = WindowStream(recipe.hops_per_window, ListReader(lambda hop: [hop]))
        self._rng = random.Random(0)
        self._drawn: list[tuple[float, list[Hop]]] = []
        """The windows with the lowest lots, in order. Keeping more would not change the first."""

    def push(self, hop: Hop) -> Iterator[Span[HopPoints]]:
        for window in self._footage.push(hop):
            self._offer(window)
        return self._stream.push(hop)

    def flush(self) -> Iterator[Span[HopPoints]]:
        for window in self._footage.flush():
            self._offer(window)
        return self._stream.flush()

    def _offer(self, window: Span[list[Hop]]) -> None:
        hops = [hop for part in window.parts for hop in part]
        bisect.insort(self._drawn, (self._rng.random(), hops), key=lambda pair: pair[0])
        del self._drawn[self._most :]

    def copies(self, count: int) -> Iterator[Span[HopPoints]]:
        """Describe `count` windows again, each degraded in its own way."""
        rng = None
        for _, footage in islice(cycle(self._drawn), count):
            # The seed comes from the pictures, so that it does not depend on where the files are.
            rng = rng or np.random.default_rng(
                sum(zlib.crc32(slab.frames[-1].tobytes()) for slab in footage[0].slabs)
            )
            degradation = Degradation.drawn(rng)
            hops = [degradation.applied(hop, rng) for hop in footage]
            windows = [window for hop in hops for window in self._stream.push(hop)]
            yield [*windows, *self._stream.flush()][0]


def describe(
    recipe: ChannelRecipe, network: SceneNetwork | None, runtime: Runtime, share: Share, item: Item
) -> Worked[Description]:
    """Give the points of an item's share of the windows, drawn evenly from all of it."""
    drawn, faults, offered = Reservoir[Span[HopPoints]](share.quota), list[str](), 0
    most_copies = share.copies(recipe, share.quota)
    stream = _CopyingStream(raw_windows(recipe, network, runtime), recipe, most_copies)
    try:
        with one_blas_thread():
            for window in item_windows(item, recipe, stream, faults, share.quota):
                drawn.offer(window)
                offered += 1
            kept = drawn.kept()
            copies = list(stream.copies(share.copies(recipe, len(kept))))
    except InputError as error:
        return Worked(Description(faults=[str(error)]), is_sound=False)
    hops = {id(hop): hop for window in kept + copies for hop in window.parts}
    places = {key: place for place, key in enumerate(hops)}
    real, copied = ([[places[id(hop)] for hop in w.parts] for w in each] for each in (kept, copies))
    arrays: list[Floats] = []

    def numbered(points: Floats | None) -> int | None:
        if points is None:
            return None
        # Bases are worked on transposed, and to symmetric matrices it makes no difference.
        arrays.append(points.mT if points.ndim == 3 else points)
        return len(arrays) - 1

    numbers = [list(map(numbered, (*h.channels, h.regions, h.thumbnail))) for h in hops.values()]
    quota = share.quota if offered > share.quota else None
    description = Description(numbers, real, copied, [w.seconds for w in kept], quota, faults)
    return Worked(description, arrays, is_sound=not faults)
