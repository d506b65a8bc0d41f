"""Decoding and describing items once, into a scratch file that every fit then reads."""

import math
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from streamer.analysis.channels import Codebook, fit_codebook
from streamer.analysis.coder import HopSummaries, WindowCoder
from streamer.analysis.context import Context
from streamer.analysis.degrading import Degradation
from streamer.analysis.networks import blank_hop
from streamer.analysis.points import HopParts, HopPoints, point_windows
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import ListReader, Span, WindowStream
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, item_windows, window_quota
from streamer.deep.network import KspdNetwork
from streamer.errors import InputError
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.threads import one_blas_thread
from streamer.video.hops import Hop

_POINTS_PER_ATOM = 400
_MOST_SAMPLED_HOPS = 1000
_WINDOWS_PER_COPY = 4
_LEAST_COPIES = 36
"""A small set of items gets several degraded copies of each, to have about this many in all."""


class Window(NamedTuple):
    item: int
    hops: list[int]
    is_copy: bool = False
    """Whether it is a degraded copy, which is only ever learned from."""


class Description(NamedTuple):
    hops: list[HopPoints]
    windows: list[list[int]]
    """Each window's hops, by their places in `hops`."""
    copies: list[list[int]]
    """The same for the degraded copies."""
    seconds: list[float]
    faults: list[str]


def _raw_windows(
    recipe: ChannelRecipe, network: KspdNetwork | None, runtime: Runtime
) -> WindowStream[HopPoints]:
    return point_windows(recipe, network, lambda points: points, Context(runtime))


class _CopyingStream:
    """Passes hops on to a stream, and keeps the footage of a few windows to degrade later."""

    def __init__(self, stream: WindowStream[HopPoints], recipe: ChannelRecipe, most: int) -> None:
        self._stream = stream
        self._footage = WindowStream(recipe.hops_per_window, ListReader(lambda hop: [hop]))
        self._drawn = Reservoir[Span[list[Hop]]](most)

    def push(self, hop: Hop) -> Iterator[Span[HopPoints]]:
        for window in self._footage.push(hop):
            self._drawn.offer(window)
        return self._stream.push(hop)

    def flush(self) -> Iterator[Span[HopPoints]]:
        for window in self._footage.flush():
            self._drawn.offer(window)
        return self._stream.flush()

    def copies(self, count: int) -> Iterator[Span[HopPoints]]:
        """Describe `count` windows again, each degraded in its own way."""
        kept = [[hop for part in window.parts for hop in part] for window in self._drawn.kept()]
        # The seed comes from the pictures, so that it does not depend on where the files are.
        seed = sum(zlib.crc32(slab.frames[-1].tobytes()) for slab in kept[0][0].slabs)
        rng = np.random.default_rng(seed)
        for number in np.resize(rng.permutation(len(kept)), count):
            degradation = Degradation.drawn(rng)
            hops = [degradation.applied(hop, rng) for hop in kept[number]]
            windows = [window for hop in hops for window in self._stream.push(hop)]
            yield [*windows, *self._stream.flush()][0]


def describe(
    recipe: ChannelRecipe, network: KspdNetwork | None, runtime: Runtime, n_items: int, item: Item
) -> Description:
    """Give the points of an item's share of the windows, drawn evenly from all of it."""
    quota, least_copies = window_quota(n_items), min(math.ceil(_LEAST_COPIES / n_items), 3)
    drawn, faults = Reservoir[Span[HopPoints]](quota), list[str]()
    most_copies = max(quota // _WINDOWS_PER_COPY, least_copies) if recipe.degrade else 0
    stream = _CopyingStream(_raw_windows(recipe, network, runtime), recipe, most_copies)
    try:
        with one_blas_thread():
            for window in item_windows(item, recipe, stream, faults, quota):
                drawn.offer(window)
            kept = drawn.kept()
            count = max(len(kept) // _WINDOWS_PER_COPY, least_copies)
            copies = list(stream.copies(count)) if kept and recipe.degrade else []
    except InputError as error:
        return Description([], [], [], [], [str(error)])
    hops = {id(hop): hop for window in kept + copies for hop in window.parts}
    places = {key: place for place, key in enumerate(hops)}
    real, copied = ([[places[id(hop)] for hop in w.parts] for w in each] for each in (kept, copies))
    return Description(list(hops.values()), real, copied, [w.seconds for w in kept], faults)


class DescribedItems:
    """The readable items, and on disk the points of their windows. Items go by their numbers."""

    def __init__(self, recipe: ChannelRecipe, network: KspdNetwork | None) -> None:
        self.recipe, self.network = recipe, network
        self.items: list[Item] = []
        self.windows: list[list[list[int]]] = []
        """For each item, each window's hops."""
        self.copies: list[list[list[int]]] = []
        """The same for its degraded copies."""
        self.seconds: list[list[float]] = []
        """For each item, each window's length."""
        self._hops: list[list[list[Stored | None]]] = []
        """For each item and hop, each channel's points, then the regions and the thumbnail."""
        self._scratch = ScratchFile()

    @classmethod
    def read(
        cls, items: list[Item], recipe: ChannelRecipe, network: KspdNetwork | None, job: Job
    ) -> Self:
        """Describe the items on the job's workers. Those that cannot be read are reported."""
        # A backbone of a fixed size overrules the size in the recipe.
        recipe = replace(recipe, network=network and network.spec)
        # The kernels are compiled once here, rather than in every worker at the same time.
        stream = _raw_windows(recipe, network, job.runtime)
        list(stream.push(blank_hop(recipe.hop, recipe.views, network)))
        list(stream.flush())
        data = cls(recipe, network)
        work = partial(describe, recipe, network, job.runtime, len(items))
        for item, description in job.each("Reading clips", work, items):
            job.progress.fault(*description.faults)
            if description.windows:
                data.items.append(item)
                data.windows.append(description.windows)
                data.copies.append(description.copies)
                data.seconds.append(description.seconds)
                arrays = ((*hop.channels, hop.regions, hop.thumbnail) for hop in description.hops)
                data._hops.append([list(map(data._write, each)) for each in arrays])
        return data

    def close(self) -> None:
        self._scratch.close()

    def points(self, item: int, hop: int, channel: int) -> Floats | None:
        if (stored := self._hops[item][hop][channel]) is None:
            return None
        array = self._scratch.read(stored)
        return array.mT if array.ndim == 3 else array

    def regions(self, item: int, hop: int) -> Floats:
        found = self.points(item, hop, -2)
        assert found is not None
        return found

    def lessons(self, chosen: list[int]) -> list[Window]:
        """List the windows to learn from: those of each item, followed by its degraded copies."""
        return [
            Window(item, hops, is_copy)
            for item in chosen
            for is_copy, windows in ((False, self.windows), (True, self.copies))
            for hops in windows[item]
        ]

    def _write(self, points: Floats | None) -> Stored | None:
        if points is None:
            return None
        # Bases are worked on transposed, and to symmetric matrices it makes no difference.
        return self._scratch.write(points.mT if points.ndim == 3 else points)

    def fit_coder(self, chosen: list[int], codebooks: list[Codebook] | None = None) -> WindowCoder:
        """Learn each channel's codebook from the chosen items, unless the codebooks are given."""
        rng = np.random.default_rng(0)
        codebooks = codebooks or [
            fit_codebook(spec, self._sample(chosen, channel, rng), rng)
            for channel, spec in enumerate(self.recipe.channels)
        ]
        return WindowCoder(self.recipe, codebooks, self.network)

    def summaries(
        self, coder: WindowCoder, windows: Iterable[tuple[int, list[int]]]
    ) -> Iterator[list[HopSummaries]]:
        """For each window, given as its item and its hops, give what `coder.encode` takes."""

        @lru_cache(self.recipe.hops_per_window + 1)  # neighbouring windows share their hops
        def summarise(item: int, hop: int) -> HopSummaries:
            places = range(len(self._hops[item][hop]))
            *points, regions, thumbnail = (self.points(item, hop, place) for place in places)
            return coder.summarise(HopParts(points, regions, thumbnail))

        return ([summarise(item, hop) for hop in hops] for item, hops in windows)

    def _sample(self, chosen: list[int], channel: int, rng: np.random.Generator) -> Floats:
        """Draw the points to learn a codebook from, equally many from each item."""
        wanted = _POINTS_PER_ATOM * max(self.recipe.channels[channel].coder.atoms, 8)
        items = rng.permutation(chosen)[:_MOST_SAMPLED_HOPS]
        hops_each = max(_MOST_SAMPLED_HOPS // 4 // len(items), 1)
        parts = []
        for item in items:
            hops = rng.permutation(max(map(max, self.windows[item])) + 1)  # not those of copies
            filled = [hop for hop in hops if self._hops[item][hop][channel]][:hops_each]
            pool: Floats = np.concatenate([self.points(item, hop, channel) for hop in filled])
            parts.append(pool[rng.permutation(len(pool))[: math.ceil(wanted / len(items))]])
        return np.concatenate(parts)
