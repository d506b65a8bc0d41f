"""Describing items once, onto the disk, from where every fit then reads them."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from streamer.analysis.channels import Codebook, fit_codebook
from streamer.analysis.coder import HopSummaries, WindowCoder
from streamer.analysis.descriptions import Description, Share, describe, raw_windows
from streamer.analysis.networks import blank_hop
from streamer.analysis.points import HopParts
from streamer.analysis.recipe import ChannelRecipe
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.keeping import Keeper, Kept
from streamer.deep.network import SceneNetwork
from streamer.jobs.job import Job

_POINTS_PER_ATOM = 400
_MOST_SAMPLED_HOPS = 1000
_MANY_WINDOWS = 1500


class Window(NamedTuple):
    item: int
    hops: list[int]
    is_copy: bool = False
    """Whether it is a degraded copy, which is only ever learned from."""


class DescribedItems:
    """The readable items, and on disk the points of their windows. Items go by their numbers."""

    def __init__(
        self, recipe: ChannelRecipe, network: SceneNetwork | None, keeper: Keeper[Description]
    ) -> None:
        self.recipe, self.network, self._keeper = recipe, network, keeper
        self.items: list[Item] = []
        self.windows: list[list[list[int]]] = []
        """For each item, each window's hops."""
        self.copies: list[list[list[int]]] = []
        """The same for its degraded copies."""
        self.seconds: list[list[float]] = []
        """For each item, each window's length."""
        self._hops: list[list[list[int | None]]] = []
        self._kept: list[Kept[Description]] = []

    @classmethod
    def read(
        cls,
        items: list[Item],
        recipe: ChannelRecipe,
        network: SceneNetwork | None,
        job: Job,
        cache: Path | None = None,
    ) -> Self:
        """Describe the items on the job's workers, except for those that the `cache` folder has.

        Those that cannot be read are reported.
        """
        # A backbone of a fixed size overrules the size in the recipe.
        recipe = replace(recipe, network=network and network.spec)
        # The kernels are compiled once here, rather than in every worker at the same time.
        stream = raw_windows(recipe, network, job.runtime)
        list(stream.push(blank_hop(recipe.hop, recipe.views, network)))
        list(stream.flush())
        share = Share.among(len(items))
        work = partial(describe, recipe, network, job.runtime, share)
        settings = replace(recipe, tolerance=1), network and [network.graph.digest, job.runtime]
        data = cls(recipe, network, keeper := Keeper(work, Description, settings, cache))
        for item, kept in keeper.each("Reading clips", items, job, partial(share.is_in, recipe)):
            job.progress.fault(*(found := kept.notes).faults)
            if found.windows:
                data.items.append(item)
                data.windows.append(found.windows)
                data.copies.append(found.copies[: share.copies(recipe, len(found.windows))])
                data.seconds.append(found.seconds)
                data._hops.append(found.hops)
                data._kept.append(kept)
        return data

    def close(self) -> None:
        self._keeper.close()

    def points(self, item: int, hop: int, channel: int) -> Floats | None:
        if (number := self._hops[item][hop][channel]) is None:
            return None
        array = self._kept[item].array(number)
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
            for is_copy, windows in ((False, self._taught), (True, self.copies))
            for hops in windows[item]
        ]

    @cached_property
    def _taught(self) -> list[list[list[int]]]:
        """Fitting costs the square of the windows, so of many, those that add no footage are spared."""
        is_few = sum(map(len, self.windows)) <= _MANY_WINDOWS
        return self.windows if is_few else list(map(_covering, self.windows))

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
            filled = [hop for hop in hops if self._hops[item][hop][channel] is not None]
            filled = filled[:hops_each]
            pool: Floats = np.concatenate([self.points(item, hop, channel) for hop in filled])
            parts.append(pool[rng.permutation(len(pool))[: math.ceil(wanted / len(items))]])
        return np.concatenate(parts)


def _covering(windows: list[list[int]]) -> list[list[int]]:
    """Leave out each window whose hops are all in the one kept before it or the one after it."""
    kept = windows[:1]
    for window, following in zip(windows[1:], [*windows[2:], []], strict=False):
        if not set(window) <= {*kept[-1], *following}:
            kept.append(window)
    return kept
