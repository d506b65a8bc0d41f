"""Turns footage into events. Files, cameras and a caller's frames all pass through here."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from msgspec import UNSET

from streamer.analysis.assignments import Assignment, file_readers, needs_of, video_readers
from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.labeller import FileLabeller, Stream
from streamer.analysis.lanes import Lane, lane_key, lanes_of
from streamer.arrays import Floats, batched
from streamer.events.types import Event, Heat, Status, Window, timestamp
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.threads import one_blas_thread
from streamer.video.files import VideoFile
from streamer.video.hops import Break, Footage, Hop
from streamer.video.sampling import cut_into_hops

_HOPS_A_TURN = 8


class CodedWindow(Window, dict=True, tag="window"):
    """A window with its code attached. The code is no part of the event as it is published."""

    if TYPE_CHECKING:
        code: Floats | None = None


class Analyzer:
    """Runs some models over the footage of one source.

    `state` is the folder under which models that learn as they watch keep what they have learned.
    """

    def __init__(
        self,
        assignments: Sequence[Assignment],
        source: str,
        runtime: Runtime,
        state: Path | None = None,
    ) -> None:
        self.source, self.needs = source, needs_of(assignments)
        self.recorded: float | None = None
        """For a file, the Unix time of its start, where known."""
        self._contexts = contexts = {
            (each.zone, each.crop): Context(runtime, state and _state_folder(state, source, each))
            for each in assignments
        }
        self._streams = [
            (each, each.video_labeller.stream(contexts[each.zone, each.crop]))
            for each in assignments
        ]
        self._lanes = lanes_of(assignments, runtime)
        self._track_numbers = {each.zone: _track_numbering() for each in assignments}

    def _takers(self, hop: Hop) -> list[Lane]:
        """Under `watch`, a hop comes first without a heavy network's frames, and then with its outputs."""
        lanes = [lane for lane in self._lanes if lane.can_use(hop)]
        return [lane for lane in lanes if lane.is_heavy and lane.has_outputs(hop)] or lanes

    def can_use(self, hop: Hop) -> bool:
        """Whether the hop has what some models need. Just after a reload, it may not."""
        return bool(self._takers(hop))

    def continues_with(self, hop: Hop) -> bool:
        """Whether no hop was dropped before this one. What heavy models miss, others need not."""
        has_others = not all(lane.is_heavy for lane in self._lanes)
        lanes = (lane for lane in self._takers(hop) if not (lane.is_heavy and has_others))
        return all(lane.continues_with(hop) for lane in lanes)

    @property
    def latest(self) -> tuple[float, float, float | None] | None:
        """The start, end and arrival of the window that closed last."""
        spans = (stream.latest for _, stream in self._streams)
        return max(filter(None, spans), key=lambda span: (span[1], -span[0]), default=None)

    def push(self, footage: Footage) -> list[Event]:
        if isinstance(footage, Break):
            return self.flush()
        if not isinstance(footage, Hop):
            state, detail, start, end = footage.state, footage.detail, footage.start, footage.end
            return [Status(source=self.source, state=state, detail=detail, start=start, end=end)]
        lanes, events = self._takers(footage), []
        if broken := [lane for lane in lanes if not lane.continues_with(footage)]:
            events = self._flushed(broken) if self.continues_with(footage) else self.flush()
        for lane in lanes:
            lane.take(footage)
        streams = self._streams_of(lanes)
        parts = {each.crop: footage.of_part(each.crop) for each, _ in streams}
        return events + self._events(
            (each, stream.push(parts[each.crop])) for each, stream in streams
        )

    def flush(self) -> list[Event]:
        """Label what is left of the footage so far, and start afresh."""
        return self._flushed(self._lanes)

    def _flushed(self, lanes: list[Lane]) -> list[Event]:
        for lane in lanes:
            lane.reset()
        return self._events((each, stream.flush()) for each, stream in self._streams_of(lanes))

    def _streams_of(self, lanes: list[Lane]) -> list[tuple[Assignment, Stream]]:
        """Events come in the order in which the models were named."""
        keys = {(lane.length, lane.is_heavy) for lane in lanes}
        return [pair for pair in self._streams if lane_key(pair[0]) in keys]

    def _events(self, work: Iterable[tuple[Assignment, Iterable[Finding]]]) -> list[Event]:
        with one_blas_thread():
            events: list[Event] = [
                _window(assignment, self._renumbered(assignment, each), self.source, self.recorded)
                for assignment, findings in work
                for each in findings
            ]
        for context in self._contexts.values():
            context.end_hop()
        return events

    def _renumbered(self, assignment: Assignment, found: Finding) -> Finding:
        number = self._track_numbers[assignment.zone]
        return found._replace(track=number(found.track)) if found.track else found


def _track_numbering() -> Callable[[int], int]:
    """Number tracks as they first get a window, which a file scored in stretches can reproduce."""
    numbers = count(1)
    return lru_cache(10_000)(lambda track: next(numbers))


def _state_folder(root: Path, source: str, assignment: Assignment) -> Path:
    """What was learned of one crop is of no use for another, so the crop is part of the name."""
    digest = hashlib.sha256(ascii((source, assignment.zone, assignment.crop)).encode()).hexdigest()
    readable = quote(f"{source} {assignment.zone or ''}".strip(), safe="", errors="replace")
    return root / f"{digest[:12]}-{readable[-100:]}"


def _window(assignment: Assignment, found: Finding, source: str, recorded: float | None) -> Window:
    labeller, heat = assignment.labeller, found.heat
    scores = dict(zip(labeller.classes, found.scores.round(4).tolist(), strict=True))
    window = (CodedWindow if assignment.keeps_codes else Window)(
        source=source,
        task=labeller.task,
        model=assignment.model,
        start=found.start,
        end=found.end,
        time=timestamp(found.arrived if recorded is None else recorded + found.end),
        label=found.label,
        score=None if found.label == UNKNOWN else scores[found.label],
        scores=scores,
        track=found.track or UNSET,
        box=assignment.in_frame(found.box) if found.box else UNSET,
        box_time=UNSET if found.box_time is None else round(found.box_time, 3),
        zone=assignment.zone or UNSET,
        level=UNSET if found.level is None else round(float(found.level), 4),
        reason=found.reason or UNSET,
        heat=Heat(assignment.in_frame(heat.box), heat.levels) if heat else UNSET,
        yaw=UNSET if found.yaw is None else round(found.yaw, 1),
        pitch=UNSET if found.pitch is None else round(found.pitch, 1),
    )
    if isinstance(window, CodedWindow):
        window.code = found.code
    return window


def analyze_file(
    assignments: Sequence[Assignment],
    path: Path,
    source: str,
    runtime: Runtime,
    recorded: float | None = None,
    span: tuple[float, float] = (0, math.inf),
) -> Iterator[Event]:
    """Give the events of a file, or of the `span` of its video between two times.

    `recorded` overrules the file's own word on when it began. Raises InputError if there is
    nothing to be read from the file.
    """
    if readers := file_readers(assignments, path):
        for each in readers:
            assert isinstance(each.labeller, FileLabeller)
            for found in each.labeller.findings(path):
                yield _window(each, found, source, recorded)
        return
    analyzer = Analyzer(video_readers(assignments), source, runtime)
    with VideoFile(path) as video:
        analyzer.recorded = recorded or video.recorded
        hops = cut_into_hops(video.frames(*span, analyzer.needs), analyzer.needs)
        # Decoding and describing evict each other from the processor's caches, so they take long turns.
        for footage in chain.from_iterable(batched(hops, _HOPS_A_TURN)):
            yield from analyzer.push(footage)
