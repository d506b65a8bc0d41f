"""One decode of a stretch, which gives its thumbnails, its codes and its levels together."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamer.analysis.analyzer import Analyzer
from streamer.analysis.assignments import Assignment
from streamer.errors import StreamerError
from streamer.events.types import Event, Status, Window
from streamer.events.writers import clock
from streamer.jobs.runtime import Runtime
from streamer.recordings.catalogue import Need
from streamer.recordings.footage import THUMBNAIL, Footage, Source
from streamer.recordings.unusual import Peaks, Unusual
from streamer.search.coder import IndexCoder, RecordBuffer
from streamer.tasks.model import Model
from streamer.userfiles import file_stamp
from streamer.video.frames import Frame
from streamer.video.hops import Break, Notice
from streamer.video.sampling import cut_into_hops
from streamer.video.timeline import LONGEST_GAP
from streamer.video.writing import JpegWriter

_STRETCH = 120
_THUMBNAILS, _CLOSEST, _FURTHEST = 7200, 1, 30
"""An archive gets about so many thumbnails, unless that puts them closer or further than so many seconds."""


class Stretch(NamedTuple):
    source: Source
    step: int
    """The seconds between its thumbnails."""
    span: tuple[float, float]
    """Its windows are those that end after the first of these times, and by the second."""
    needs: Need
    ordinary: Path | None
    """The anomaly model of the file's view, if there is one."""


class Reading(msgspec.Struct):
    """What a stretch gave. It is stored until the rest of its file has been read."""

    records: dict[int, bytes] = {}
    """The windows as an index stores them, by the need that they meet."""
    levels: list[tuple[float, float]] = []
    damage: list[str] = []
    end: float = 0
    moments: list[Unusual] = []
    pictures: dict[float, bytes] = {}
    refusal: str | None = None


def thumbnail_step(archive_seconds: float) -> int:
    return min(max(round(archive_seconds / _THUMBNAILS), _CLOSEST), _FURTHEST)


def spans_of(source: Source, seconds: float) -> list[tuple[float, float]]:
    count = 1 if source.marks == b"" else max(round(seconds / _STRETCH), 1)
    cuts = (float(round(seconds * number / count)) for number in range(1, count))
    return list(pairwise([-math.inf, *cuts, math.inf]))


class Viewing:
    """Runs models over a span of a file, and keeps the last few frames for their pictures."""

    def __init__(self, assignments: Sequence[Assignment], runtime: Runtime) -> None:
        self._analyzer = Analyzer(assignments, "", runtime)
        self._history = max(each.video_labeller.history for each in assignments)
        self._hop = max(each.labeller.recipe.hop for each in assignments)
        self._recent = deque[Frame](maxlen=12)

    def events(
        self, source: Source, start: float, end: float, see: Callable[[Frame], None] | None = None
    ) -> Iterator[Event]:
        """Give the events that `score` gives for the span. `see` is shown the span's frames."""

        def noted(items: Iterable[Frame | Break | Notice]) -> Iterator[Frame | Break | Notice]:
            for item in items:
                if isinstance(item, Frame):
                    if not self._recent or item.time >= self._recent[-1].time + 0.24:
                        self._recent.append(item)
                    if see and start <= item.time < end:
                        see(item)
                yield item

        needs = self._analyzer.needs
        with Footage(source) as video:
            first, last = max(start - self._history, 0), end + LONGEST_GAP + self._hop / 2
            for footage in cut_into_hops(noted(video.frames(first, last, needs)), needs):
                for event in self._analyzer.push(footage):
                    time = event.end if isinstance(event, Window) else (event.start or 0) + 1e-6
                    if start < time <= end:
                        yield event

    def frame_of(self, window: Window) -> Frame:
        """Give the frame in the middle of the window that has just come."""
        middle = (window.start + window.end) / 2
        return min(self._recent, key=lambda frame: abs(frame.time - middle))


@lru_cache(4)
def _model(path: Path, stamp: str) -> Model:
    return Model.load(path)


@dataclass(frozen=True)
class Reader:
    coders: dict[Need, IndexCoder]
    runtime: Runtime

    def __call__(self, stretch: Stretch) -> Reading:
        try:
            return self._read(stretch)
        except StreamerError as error:
            return Reading(refusal=str(error))

    def _read(self, stretch: Stretch) -> Reading:
        coders = {need: each for need, each in self.coders.items() if need in stretch.needs}
        assigned = {need: each.assigned()._replace(name=f"{need}") for need, each in coders.items()}
        buffers = {assigned[need].model: RecordBuffer(each) for need, each in coders.items()}
        if Need.LEVELS in stretch.needs and (path := stretch.ordinary):
            assigned[Need.LEVELS] = _model(path, file_stamp(path)).assigned()
        if not assigned:
            return Reading()
        step = stretch.step
        reading, peaks, jpeg = Reading(), Peaks(min(15 * step, _STRETCH)), JpegWriter()
        thumbnails: dict[float, bytes] = {}
        taken: set[float] = set()

        def see(frame: Frame) -> None:
            reading.end = frame.end
            if Need.CODES in stretch.needs and frame.time // step not in taken:
                taken.add(frame.time // step)
                thumbnails[frame.time] = jpeg(frame.pixels(THUMBNAIL))

        viewing, pictures = Viewing(list(assigned.values()), self.runtime), dict[int, bytes]()
        for event in viewing.events(stretch.source, *stretch.span, see):
            if isinstance(event, Status):
                reading.damage.append(f"damaged at {clock(event.start or 0)}: {event.detail}")
            elif isinstance(event, Window) and event.model in buffers:
                buffers[event.model].take(event)
            elif isinstance(event, Window):
                peaks.add(event, frame := viewing.frame_of(event))
                if peaks.frame is frame:
                    pictures[len(peaks.moments) - 1] = jpeg(frame.pixels(THUMBNAIL))
        reading.records = {int(need): buffers[assigned[need].model].records() for need in coders}
        reading.levels, reading.moments = peaks.levels, peaks.moments
        reading.pictures = thumbnails | {
            each.peak: pictures[number] for number, each in enumerate(peaks.moments)
        }
        return reading
