"""Decoding and describing every item once, into a temporary file that all folds then read."""

from functools import partial
from typing import NamedTuple, Self

from streamer.analysis.points import HopPoints, blank_hop, point_windows
from streamer.analysis.recipe import Recipe
from streamer.analysis.windows import Span
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, item_windows
from streamer.deep.network import Network
from streamer.errors import InputError
from streamer.jobs.progress import Progress
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.jobs.workers import Workers
from streamer.threads import one_blas_thread

_WINDOW_BUDGET = 5000
"""Windows kept over all items, unless that leaves an item fewer than the least."""
_LEAST_PER_ITEM, _MOST_PER_ITEM = 2, 100


def window_quota(n_items: int) -> int:
    return min(max(_WINDOW_BUDGET // n_items, _LEAST_PER_ITEM), _MOST_PER_ITEM)


class Description(NamedTuple):
    hops: list[HopPoints]
    windows: list[list[int]]
    """Each window's hops, by their places in `hops`."""
    seconds: list[float]
    faults: list[str]


def describe(recipe: Recipe, network: Network | None, quota: int, item: Item) -> Description:
    """At most `quota` windows of an item, drawn evenly from all of it."""
    drawn, faults = Reservoir[Span[HopPoints]](quota), list[str]()
    stream = point_windows(recipe, network, lambda points: points)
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


def _compile_descriptors(recipe: Recipe, network: Network | None) -> None:
    """Once, here, rather than in every worker at the same time."""
    stream = point_windows(recipe, network, lambda points: points)
    list(stream.push(blank_hop(recipe, network)))
    list(stream.flush())


class DescribedItems:
    """The readable items and the points of their windows, which are kept on disk."""

    def __init__(
        self,
        items: list[Item],
        recipe: Recipe,
        network: Network | None,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self.recipe, self.network = recipe, network
        self.items: list[Item] = []
        self.windows: list[list[list[int]]] = []
        """For each item, each window's hops."""
        self.seconds: list[list[float]] = []
        """For each item, each window's length."""
        self._hops: list[list[list[Stored | None]]] = []
        self._scratch = ScratchFile()
        quota = window_quota(len(items))
        _compile_descriptors(recipe, network)
        descriptions = workers.map(partial(describe, recipe, network, quota), items)
        with progress.stage("Reading clips", len(items)) as advance:
            for item, description in zip(items, descriptions, strict=True):
                for fault in description.faults:
                    progress.fault(fault)
                if description.windows:
                    self.items.append(item)
                    self.windows.append(description.windows)
                    self.seconds.append(description.seconds)
                    self._hops.append([list(map(self._write, hop)) for hop in description.hops])
                advance(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scratch.close()

    def hop_count(self, item: int) -> int:
        return len(self._hops[item])

    def hop(self, item: int, hop: int) -> HopPoints:
        return [self.points(item, hop, channel) for channel in range(len(self.recipe.channels))]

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
