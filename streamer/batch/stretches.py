"""Cutting recordings into stretches that can be scored apart, and scoring one.

The cuts depend on the file alone, never on the number of workers. Each stretch is read with a
warm-up and a little beyond its end, and keeps the windows that end inside it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.analysis.analyzer import Analyzer, analyze_file, is_skeleton
from streamer.errors import InputError
from streamer.events.types import Event, Status, Window
from streamer.search.coder import Indexer
from streamer.tasks.model import Model
from streamer.video.files import VideoFile
from streamer.video.hops import Hop
from streamer.video.sampling import cut_into_hops
from streamer.video.timeline import LONGEST_GAP

_FIRST, _LONGEST = 8, 150
"""Seconds. The first stretch is short, so that the first labels come at once."""
_SMALL_FILE = 1 << 17
"""Bytes, below which a file is not worth opening to plan."""
_SAMPLES_PER_JOB = 20


class Job(NamedTuple):
    path: Path
    source: str
    spans: list[tuple[float, float]]
    """Windows are kept that end after the start of one of these, and by its end."""
    seekable: bool
    recorded: float | None
    share: float
    """Of the file."""


class Outcome(msgspec.Struct, array_like=True):
    events: list[Event] = []
    before: list[Window] = []
    """The faces just before the stretch, by which its tracks are joined to the last one's."""
    moments: bytes = b""
    """For an index: MOMENT records."""
    recorded: float | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Scorer:
    models: Sequence[Model]
    indexer: Indexer | None = None
    every: float | None = None

    @property
    def _timings(self) -> list[tuple[float, float]]:
        recipes = [model.labeller.recipe for model in self.models] + (
            [self.indexer.recipe] if self.indexer else []
        )
        return [(recipe.window, recipe.hop) for recipe in recipes]

    def plan(self, path: Path, source: str, recorded: float | None) -> list[Job]:
        duration, seekable = 0.0, False
        try:
            if not is_skeleton(self.models, path) and (
                self.every or path.stat().st_size > _SMALL_FILE
            ):
                with VideoFile(path) as video:
                    duration = video.duration or 0
                    seekable = duration > 3 * _FIRST and video.is_seekable()
        except (InputError, OSError):
            pass  # scoring it will say why
        if not seekable:
            return [Job(path, source, [(-math.inf, math.inf)], False, recorded, 1)]
        if self.every:
            spans = list(itertools.takewhile(lambda span: span[0] < duration, self._sample_spans()))
            groups = [
                spans[:1],
                *(spans[i : i + _SAMPLES_PER_JOB] for i in range(1, len(spans), _SAMPLES_PER_JOB)),
            ]
            return [
                Job(path, source, group, True, recorded, len(group) / len(spans))
                for group in groups
            ]
        count = 2 * math.ceil((duration - _FIRST) / _LONGEST / 2)
        cuts = [0, *np.linspace(_FIRST, duration, count + 1).round().tolist()]
        edges = itertools.pairwise([-math.inf, *cuts[1:-1], math.inf])
        return [
            Job(path, source, [span], True, recorded, share)
            for span, share in zip(edges, np.diff(cuts) / cuts[-1], strict=True)
        ]

    def _sample_spans(self) -> Iterator[tuple[float, float]]:
        """Where the one window ends that begins at each multiple of `every`."""
        window, hop = map(max, zip(*self._timings, strict=True))
        step = max(round((self.every or hop) / hop), 1) * hop
        return (
            (n * step + window - hop + 1e-3 if n else -math.inf, n * step + window + 1e-3)
            for n in itertools.count()
        )

    def __call__(self, job: Job) -> Outcome:
        outcome = Outcome()
        try:
            if is_skeleton(self.models, job.path):
                outcome.events = list(analyze_file(self.models, job.source, job.path))
            else:
                for start, end in job.spans:
                    self._score(job, start, end, outcome)
        except InputError as error:
            return Outcome(refusal=str(error).replace(str(job.path), job.source, 1))
        if self.every and not job.seekable:
            outcome.events = [
                each
                for each in outcome.events
                if isinstance(each, Status) or self._is_sample(each.end)
            ]
        return outcome

    def _is_sample(self, end: float | None) -> bool:
        first, second = itertools.islice(self._sample_spans(), 2)
        phase = (end or 0) - second[1]
        return (end or 0) <= first[1] or -phase % (second[1] - first[1]) < second[1] - second[0]

    def _score(self, job: Job, start: float, end: float, outcome: Outcome) -> None:
        window, hop = map(max, zip(*self._timings, strict=True))
        analyzer = Analyzer([model for model in self.models if model.task != "action"], job.source)
        needs = {length: set(views) for length, views in analyzer.needs.items()}
        moments = None
        if self.indexer:
            needs.setdefault(self.indexer.recipe.hop, set()).update(self.indexer.recipe.views)
            moments = self.indexer.stream(analyzer.memo)
        with VideoFile(job.path) as video:
            analyzer.recorded = outcome.recorded = job.recorded or video.recorded
            beyond = end + (0 if self.every else LONGEST_GAP) + hop / 2
            frames = video.frames(max(start - 2 * window, 0), beyond, needs)
            for footage in cut_into_hops(frames, needs):
                if moments and not (isinstance(footage, Hop) and footage.length != moments.hop):
                    moments.push(footage, start, end)
                for event in analyzer.push(footage):
                    moment = (
                        event.start + 1e-6
                        if isinstance(event, Status) and event.start is not None
                        else event.end
                    )
                    if start < (moment or 0) <= end:
                        outcome.events.append(event)
                    elif (
                        isinstance(event, Window)
                        and event.track
                        and start - hop < event.end <= start
                    ):
                        outcome.before.append(event)
        outcome.moments += moments.records() if moments else b""


class TrackJoiner:
    """Gives one file's tracks numbers that hold across its stretches."""

    def __init__(self) -> None:
        self._highest = 0
        self._last: dict[tuple[object, ...], int] = {}

    def join(self, outcome: Outcome) -> None:
        def place(window: Window) -> tuple[object, ...]:
            return window.model, window.end, window.box

        numbers = {
            each.track: self._last[place(each)]
            for each in outcome.before
            if place(each) in self._last
        }
        offset, self._last = self._highest, {}
        for window in outcome.events:
            if isinstance(window, Window) and window.track:
                window.track = self._last[place(window)] = numbers.get(
                    window.track, offset + window.track
                )
                self._highest = max(self._highest, window.track)
