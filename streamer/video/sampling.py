"""Frames at any rate become hops of frames on a grid anchored to media time."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from streamer.arrays import Pixels
from streamer.video.frames import Frame
from streamer.video.hops import Break, Footage, Hop, Needs, Notice, Slab, View

_SLACK = 0.045
"""Footage that misses no more of a hop than this, in seconds, fills it."""

_TIE = 1.1e-3
"""Of two equally near frames the later wins, even when stamps are rounded to milliseconds."""


class _Sampler:
    """One view's samples. Each is the nearest frame, or a blend where frames are too scarce.

    Taking real frames keeps the pictures equally sharp at every source rate, and their true
    times keep motion per second.
    """

    def __init__(self, view: View, hop: float, start: float) -> None:
        self._view, self._per_hop = view, round(hop * view.rate)
        self._next = math.ceil((start - _SLACK) * view.rate)
        self._samples: list[tuple[int, Pixels, float]] = []

    def add(self, before: Frame | None, after: Frame) -> None:
        view, reach = self._view, 0.5 / self._view.rate
        while (due := self._next / view.rate) <= after.time + _TIE:
            early, late = (due - before.time, after.time - due) if before else (math.inf, 0)
            if before is None or late <= min(early, reach) + _TIE:
                self._take(after.pixels(view), after.time)
            elif early < reach - _TIE:
                self._take(before.pixels(view), before.time)
            else:
                weight = np.float32(early / (early + late))
                blend = before.pixels(view) * (1 - weight) + after.pixels(view) * weight
                self._take(np.rint(blend).astype(np.uint8), due)

    def hold(self, last: Frame, until: float) -> None:
        """The footage has ended: its last frame stays on show."""
        while (due := self._next / self._view.rate) < until - _TIE:
            self._take(last.pixels(self._view), due)

    def _take(self, pixels: Pixels, time: float) -> None:
        self._samples.append((self._next // self._per_hop, pixels, time))
        self._next += 1

    def has_passed(self, hop: int) -> bool:
        return self._next >= (hop + 1) * self._per_hop

    def slab(self, hop: int, last: Frame) -> Slab:
        """Remove the samples of a hop. A sliver that holds no grid point gets its last frame."""
        taken = [sample for sample in self._samples if sample[0] == hop]
        self._samples = [sample for sample in self._samples if sample[0] > hop]
        _, frames, times = zip(*taken or [(hop, last.pixels(self._view), last.time)], strict=True)
        return Slab(self._view, np.array(frames, order="C"), np.array(times))


class _StretchCutter:
    """Cuts one unbroken stretch into hops of one length."""

    def __init__(self, length: float, views: Iterable[View], first: Frame) -> None:
        self._length, self._start = length, first.time
        self._samplers = [_Sampler(view, length, first.time) for view in views]
        self._first = self._index = math.floor((first.time + _SLACK) / length)

    def add(self, before: Frame | None, frame: Frame) -> Iterator[Hop]:
        for sampler in self._samplers:
            sampler.add(before, frame)
        while frame.end >= self._hop_end - _TIE and all(
            sampler.has_passed(self._index) for sampler in self._samplers
        ):
            yield self._cut(self._hop_end, frame)

    def finish(self, last: Frame) -> Iterator[Hop]:
        while last.end > self._index * self._length + _SLACK or self._index == self._first:
            end = min(last.end, self._hop_end)
            for sampler in self._samplers:
                sampler.hold(last, self._hop_end if end >= self._hop_end - _SLACK else end)
            yield self._cut(end, last)

    @property
    def _hop_end(self) -> float:
        return (self._index + 1) * self._length

    def _cut(self, end: float, last: Frame) -> Hop:
        index, hop_start = self._index, self._index * self._length
        start = max(hop_start, self._start)
        whole = start <= hop_start + _SLACK and end >= self._hop_end - _SLACK
        slabs = [sampler.slab(index, last) for sampler in self._samplers]
        self._index += 1
        return Hop(self._length, index, round(start, 3), round(end, 3), whole, slabs, last.arrived)


class HopCutter:
    """Cuts each unbroken stretch of frames into its hops, and ends it with a Break."""

    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self._cutters: list[_StretchCutter] = []
        self._last: Frame | None = None

    def push(self, item: Frame | Break | Notice) -> Iterator[Footage]:
        if isinstance(item, Frame):
            if self._last is None:
                self._cutters = [_StretchCutter(*need, item) for need in self._needs.items()]
            for cutter in self._cutters:
                yield from cutter.add(self._last, item)
            self._last = item
        elif isinstance(item, Notice):
            yield item
        elif self._last is not None:
            for cutter in self._cutters:
                yield from cutter.finish(self._last)
            self._last = None
            yield item


def cut_into_hops(frames: Iterable[Frame | Break | Notice], needs: Needs) -> Iterator[Footage]:
    """Cut all of a source's frames into hops. Notices pass through."""
    cutter = HopCutter(needs)
    for item in chain(frames, [Break()]):
        yield from cutter.push(item)
