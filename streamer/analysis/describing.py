"""Decoding and describing items once, into a scratch file that every fit then reads."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from streamer.analysis.channels import Codebook, fit_codebook
from streamer.analysis.coder import HopSummaries, WindowCoder
from streamer.analysis.context import Context
from streamer.analysis.networks import blank_hop
from streamer.analysis.points import HopPoints, point_windows
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import Span, WindowStream
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, item_windows, window_quota
from streamer.deep.network import KspdNetwork
from streamer.errors import InputError
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.threads import one_blas_thread

_POINTS_PER_ATOM = 400
_MOST_SAMPLED_HOPS = 1000


class Description(NamedTuple):
    hops: list[HopPoints]
    windows: list[list[int]]
    """Each window's hops, by their places in `hops`."""
    seconds: list[float]
    faults: list[str]


def _raw_windows(
    recipe: ChannelRecipe, network: KspdNetwork | None, runtime: Runtime
) -> WindowStream[HopPoints]:
    return point_windows(recipe, network, lambda points: points, Context(runtime))


def describe(
    recipe: ChannelRecipe, network: KspdNetwork | None, runtime: Runtime, quota: int, item: Item
) -> Description:
    """Give the points of at most `quota` windows of an item, drawn evenly from all of it."""
    drawn, faults = Reservoir[Span[HopPoints]](quota), list[str]()
    stream = _raw_windows(recipe, network, runtime)
    try:
        with one_blas_thread():
            for window in item_windows(item, recipe, stream, faults, quota):
                drawn.offer(window)
    except InputError as error:
        return Description([], [], [], [str(error)])
    kept = drawn.kept()
    hops = {id(hop): hop for window in kept for hop in window.parts}
    places = {key: place for place, key in enumerate(hops)}
    windows = [[places[id(hop)] for hop in window.parts] for window in kept]
    return Description(list(hops.values()), windows, [window.seconds for window in kept], faults)


class DescribedItems:
    """The readable items, and on disk the points of their windows. Items go by their numbers."""

    def __init__(self, recipe: ChannelRecipe, network: KspdNetwork | None) -> None:
        self.recipe, self.network = recipe, network
        self.items: list[Item] = []
        self.windows: list[list[list[int]]] = []
        """For each item, each window's hops."""
        self.seconds: list[list[float]] = []
        """For each item, each window's length."""
        self._hops: list[list[list[Stored | None]]] = []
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
        work = partial(describe, recipe, network, job.runtime, window_quota(len(items)))
        for item, description in job.each("Reading clips", work, items):
            job.progress.fault(*description.faults)
            if description.windows:
                data.items.append(item)
                data.windows.append(description.windows)
                data.seconds.append(description.seconds)
                data._hops.append([list(map(data._write, hop)) for hop in description.hops])
        return data

    def close(self) -> None:
        self._scratch.close()

    def points(self, item: int, hop: int, channel: int) -> Floats | None:
        if (stored := self._hops[item][hop][channel]) is None:
            return None
        array = self._scratch.read(stored)
        return array.mT if array.ndim == 3 else array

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
        channels = range(len(self.recipe.channels))

        @lru_cache(self.recipe.hops_per_window + 1)  # neighbouring windows share their hops
        def summarise(item: int, hop: int) -> HopSummaries:
            return coder.summarise([self.points(item, hop, channel) for channel in channels])

        return ([summarise(item, hop) for hop in hops] for item, hops in windows)

    def _sample(self, chosen: list[int], channel: int, rng: np.random.Generator) -> Floats:
        """Draw the points to learn a codebook from, equally many from each item."""
        wanted = _POINTS_PER_ATOM * max(self.recipe.channels[channel].coder.atoms, 8)
        items = rng.permutation(chosen)[:_MOST_SAMPLED_HOPS]
        hops_each = max(_MOST_SAMPLED_HOPS // 4 // len(items), 1)
        parts = []
        for item in items:
            hops = rng.permutation(len(self._hops[item]))
            filled = [hop for hop in hops if self._hops[item][hop][channel]][:hops_each]
            pool: Floats = np.concatenate([self.points(item, hop, channel) for hop in filled])
            parts.append(pool[rng.permutation(len(pool))[: math.ceil(wanted / len(items))]])
        return np.concatenate(parts)
