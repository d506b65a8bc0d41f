"""Cutting recordings into stretches that can be scored apart, and scoring one of them.

The cuts depend on the file alone, never on the number of workers. Each stretch is read from a
little before its start to a little beyond its end, and keeps the windows that end inside it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.analysis.analyzer import analyze_file
from streamer.analysis.assignments import Assignment, file_readers, video_readers
from streamer.errors import InputError
from streamer.events.types import Event, Status, Window
from streamer.jobs.runtime import Runtime
from streamer.search.coder import IndexCoder, RecordBuffer
from streamer.userfiles import file_stamp
from streamer.video.files import VideoFile
from streamer.video.timeline import LONGEST_GAP

_FIRST, _LONGEST = 8, 150
"""Seconds. The first stretch is short, so that the first labels come at once."""
_SMALL_FILE = 1 << 17
"""Bytes, below which a file is not worth opening to plan."""
_SAMPLES_PER_STRETCH = 20
_WHOLE = [(-math.inf, math.inf)]


class Recording(NamedTuple):
    path: Path
    source: str
    stamp: str
    """The file's size and date when the run began, or nothing if it was not there."""
    recorded: float | None = None


class Stretch(NamedTuple):
    recording: Recording
    spans: list[tuple[float, float]]
    """Windows are kept that end after the start of one of these, and by its end."""
    share: float
    """How much of the file it is."""


class Outcome(msgspec.Struct, array_like=True):
    """What a stretch gave. Interrupted runs store these, so a new field must come last."""

    events: list[Event] = []
    before: list[Window] = []
    """The tracked windows just before the stretch, by which its tracks are joined to the last one's."""
    records: bytes = b""
    """The windows as an index stores them."""
    recorded: float | None = None
    refusal: str | None = None
    """Why the stretch could not be scored."""


@dataclass(frozen=True)
class Scorer:
    assignments: Sequence[Assignment]
    runtime: Runtime
    index: IndexCoder | None = None
    every: float | None = None

    @cached_property
    def _all(self) -> list[Assignment]:
        return [*self.assignments, *([self.index.assigned()] if self.index else [])]

    @property
    def _longest(self) -> tuple[float, float, float]:
        """The longest window, hop and history of all the models."""
        recipes = [each.labeller.recipe for each in self._all]
        history = max((e.video_labeller.history for e in video_readers(self._all)), default=0)
        return max(r.window for r in recipes), max(r.hop for r in recipes), history

    def is_video(self, path: Path) -> bool:
        return not file_readers(self._all, path)

    def plan(self, recording: Recording) -> list[Stretch]:
        if not (duration := self._seekable_duration(recording.path)):
            return [Stretch(recording, _WHOLE, 1)]
        if self.every:
            spans = list(itertools.takewhile(lambda span: span[0] < duration, self._sample_spans()))
            edges = [0, *range(1, len(spans), _SAMPLES_PER_STRETCH), len(spans)]
            return [
                Stretch(recording, spans[first:last], (last - first) / len(spans))
                for first, last in itertools.pairwise(edges)
            ]
        first = _FIRST if self.assignments else 0  # an index alone shows nothing as it goes
        count = 2 * math.ceil((duration - first) / _LONGEST / 2)
        cuts = [0] * bool(first) + np.linspace(first, duration, count + 1).round().tolist()
        pairs = itertools.pairwise([-math.inf, *cuts[1:-1], math.inf])
        return [
            Stretch(recording, [span], share)
            for span, share in zip(pairs, np.diff(cuts) / cuts[-1], strict=True)
        ]

    def _seekable_duration(self, path: Path) -> float | None:
        """Give the length of a video that is worth cutting and can be cut, and otherwise None."""
        try:
            if not self.is_video(path) or math.isinf(self._longest[2]):
                return None
            if not self.every and path.stat().st_size <= _SMALL_FILE:
                return None
            with VideoFile(path) as video:
                duration = video.duration or 0
                return duration if duration > 3 * _FIRST and video.is_seekable() else None
        except (InputError, OSError):
            return None  # scoring it will say why

    def _sample_spans(self) -> Iterator[tuple[float, float]]:
        """For each multiple of `every`, give the span in which the window that begins there ends."""
        window, hop, _ = self._longest
        step = max(round((self.every or hop) / hop), 1) * hop
        return (
            (n * step + window - hop + 1e-3 if n else -math.inf, n * step + window + 1e-3)
            for n in itertools.count()
        )

    def __call__(self, stretch: Stretch) -> Outcome:
        outcome, recording = Outcome(), stretch.recording
        try:
            for start, end in stretch.spans:
                self._score(recording, start, end, outcome)
        except InputError as error:
            return Outcome(refusal=str(error).replace(str(recording.path), recording.source, 1))
        # A file that vanishes, as when a share drops out, looks like one that is cut short.
        is_damaged = any(isinstance(event, Status) for event in outcome.events)
        if not recording.stamp or (is_damaged and file_stamp(recording.path) != recording.stamp):
            return Outcome(refusal=f"{recording.source}: vanished or changed while it was read")
        if self.every and stretch.spans == _WHOLE:
            outcome.events = [
                each
                for each in outcome.events
                if not isinstance(each, Window) or self._is_sample(each.end)
            ]
        return outcome

    def _is_sample(self, end: float) -> bool:
        first, second = itertools.islice(self._sample_spans(), 2)
        return end <= first[1] or (second[1] - end) % (second[1] - first[1]) < second[1] - second[0]

    def _score(self, recording: Recording, start: float, end: float, outcome: Outcome) -> None:
        _, hop, history = self._longest
        span = max(start - history, 0), end + (0 if self.every else LONGEST_GAP) + hop / 2
        path, source, _, recorded = recording
        buffer = self.index and RecordBuffer(self.index)
        for event in analyze_file(self._all, path, source, self.runtime, recorded, span):
            # Damage belongs to the stretch in which it begins, and a window to that in which it ends.
            moment = event.end if isinstance(event, Window) else (event.start or 0) + 1e-6
            if start < moment <= end:
                if not (buffer and buffer.take(event)):
                    outcome.events.append(event)
            elif isinstance(event, Window) and event.track and start - hop < moment <= start:
                outcome.before.append(event)
        if buffer:
            outcome.records, outcome.recorded = buffer.records(), buffer.recorded
