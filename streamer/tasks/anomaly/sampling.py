"""Reading a bounded and even sample of any amount of footage, as blocks of a few seconds."""

import math
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, item_windows
from streamer.descriptors.snapshots import Snapshot
from streamer.errors import InputError
from streamer.jobs.job import Job
from streamer.tasks.anomaly.measures import BLOCK_SECONDS, Amounts, greatest, lasting_motion
from streamer.tasks.anomaly.recipe import AnomalyRecipe, Described
from streamer.threads import one_blas_thread
from streamer.video.files import VideoFile, video_length
from streamer.video.hops import Hop, View

MOST_BLOCKS = 600

_LEAST_BLOCKS = 10
"""Short footage is cut into shorter blocks, so that there are about this many."""
_BLOCKS_PER_PIECE = 40


class Block(NamedTuple):
    snapshots: list[Snapshot]
    """One for each hop of the block's windows."""
    motion: Amounts
    """The peaks over those windows."""


class _Piece(NamedTuple):
    """A part of an item that one worker reads, keeping at most `quota` blocks."""

    number: int
    item: Item
    quota: int


class _Cutting(NamedTuple):
    """Tells `item_windows` to treat a block as one long window."""

    recipe: AnomalyRecipe
    windows_per_block: int

    @property
    def hop(self) -> float:
        return self.recipe.hop

    @property
    def window(self) -> float:
        return self.recipe.window + (self.windows_per_block - 1) * self.hop

    @property
    def views(self) -> set[View]:
        return self.recipe.views

    def read(self, piece: _Piece) -> tuple[list[Block], list[str]]:
        drawn, faults = Reservoir[Block](piece.quota), list[str]()
        try:
            with one_blas_thread():
                for block in item_windows(piece.item, self, _Blocks(self), faults, piece.quota):
                    drawn.offer(block)
        except InputError as error:
            faults.append(str(error))
        return drawn.kept(), faults


class _Blocks:
    """Gathers the hops of an unbroken stretch into blocks, which overlap so that no window is lost."""

    def __init__(self, cutting: _Cutting) -> None:
        self._recipe, self._windows = cutting
        self._overlap = self._recipe.hops_per_window - 1
        self._hops: list[Described] = []

    def push(self, hop: Hop) -> Iterator[Block]:
        if hop.whole:
            self._hops.append(self._recipe.describe(hop))
        if len(self._hops) == self._windows + self._overlap:
            yield self._block()
            del self._hops[: self._windows]

    def flush(self) -> Iterator[Block]:
        if len(self._hops) - self._overlap >= max(self._windows // 4, 1):
            yield self._block()
        self._hops = []

    def _block(self) -> Block:
        motions = [motion for _, motion in self._hops]
        windows = range(len(motions) - self._overlap)
        peaks = greatest(lasting_motion(motions[n : n + self._overlap + 1]) for n in windows)
        return Block([_compact(still) for still, _ in self._hops], peaks)


def _compact(still: Snapshot) -> Snapshot:
    return still._replace(
        look=still.look.astype(np.float16), colour=still.colour.astype(np.float16)
    )


def read_blocks(recipe: AnomalyRecipe, items: list[Item], job: Job) -> dict[int, list[Block]]:
    """Give the blocks of each item by its number. Unreadable items are reported and left out."""
    extents = {}
    for number, (_, extent) in enumerate(job.each("Measuring footage", _extent, items)):
        if isinstance(extent, str):
            job.progress.fault(extent)
        else:
            extents[number] = extent
    total = sum(seconds for seconds, _ in extents.values())
    seconds = min(BLOCK_SECONDS, (total - recipe.window) / _LEAST_BLOCKS)
    cutting = _Cutting(recipe, max(int(seconds / recipe.hop), 2))
    pieces = list(_pieces(items, extents, total))
    blocks = {number: list[Block]() for number in extents}
    for number, group in groupby(
        job.each("Reading footage", cutting.read, pieces), lambda pair: pair[0].number
    ):
        found, faults = zip(*(outcome for _, outcome in group), strict=True)
        blocks[number] = [block for each in found for block in each]
        job.progress.fault(*dict.fromkeys(fault for each in faults for fault in each))
    return blocks


def _extent(item: Item) -> tuple[float, bool] | str:
    """Give an item's length and whether it can be read in parts, or else why it cannot be read."""
    try:
        with VideoFile(item.path) as video:
            is_seekable = bool(video.duration) and video.is_seekable()
        return max(min(item.end, video_length(item.path)) - item.start, 0), is_seekable
    except InputError as error:
        return str(error)


def _pieces(
    items: list[Item], extents: dict[int, tuple[float, bool]], total: float
) -> Iterator[_Piece]:
    """Share the blocks out by length. Among very many items, some get none and are not read."""
    reached = 0.0
    for number, (seconds, is_seekable) in extents.items():
        item, before = items[number], round(reached)
        reached += MOST_BLOCKS * seconds / max(total, 1)
        if not (quota := round(reached) - before):
            continue
        blocks = min(quota, seconds / BLOCK_SECONDS)
        parts = max(math.floor(blocks / _BLOCKS_PER_PIECE), 1) if is_seekable else 1
        cuts = [item.start + round(seconds * part / parts) for part in range(parts)]
        for start, end in pairwise([*cuts, item.end]):
            yield _Piece(number, item._replace(start=start, end=end), quota // parts)
