"""One run of `score`: stretches go out to the workers, and come back as events in order."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from streamer.alerts.alerter import Alerter
from streamer.analysis.assignments import video_readers
from streamer.batch.merging import Merger
from streamer.batch.results import Checkpoints
from streamer.batch.stretches import Outcome, Recording, Scorer, Stretch
from streamer.container import fingerprint
from streamer.datasets.reading import damage_message
from streamer.errors import InputError
from streamer.events.types import Event, Status, Window
from streamer.history.recordings import RecordingHistory
from streamer.jobs.job import Job
from streamer.search.store import IndexStore
from streamer.sinks.sink import Sink


class Work(NamedTuple):
    """A file, and those of its three products that are still to be made."""

    recording: Recording
    needs_rows: bool
    needs_index: bool
    copy: Path | None


class _Planned(NamedTuple):
    work: Work
    stretches: list[Stretch]
    done: list[Outcome]
    """The outcomes of its first stretches, from an interrupted run."""


@dataclass
class ScoringRun:
    scorer: Scorer
    job: Job
    sinks: Sequence[Sink]
    checkpoints: Checkpoints
    segments: bool
    store: IndexStore | None
    alerter: Alerter
    history: RecordingHistory | None

    def do(self, works: list[Work]) -> None:
        sizes = [int(work.recording.stamp.partition(":")[0] or 0) for work in works]
        # Planning runs a little ahead of merging, to keep the workers busy across files.
        ahead, behind = itertools.tee(map(self._planned, works))
        to_score = (stretch for each in ahead for stretch in each.stretches[len(each.done) :])
        outcomes = self.job.workers.map(self.scorer, to_score)
        with self.job.progress.stage("Scoring", sum(sizes), in_bytes=True) as advance:
            for planned, size in zip(behind, sizes, strict=True):
                arriving = self._arriving(planned, outcomes, size, advance)
                try:
                    self._finish(planned.work, arriving)
                except InputError as error:
                    self.checkpoints.abandon_file()
                    self.alerter.finish()
                    self.job.progress.fault(str(error))

    @cached_property
    def _coder_digest(self) -> str:
        """Kept stretches hold codes for one index, and are of no use to a new one in its place."""
        return f":{fingerprint(self.scorer.index)}" if self.scorer.index else ""

    def _planned(self, work: Work) -> _Planned:
        source, key = work.recording.source, work.recording.stamp + self._coder_digest
        stretches = self.scorer.plan(work.recording)
        done = self.checkpoints.stretches_done(source, key)[: len(stretches) - 1]
        return _Planned(work, stretches, done)

    def _arriving(
        self,
        planned: _Planned,
        fresh: Iterator[Outcome],
        size: int,
        advance: Callable[[float], None],
    ) -> Iterator[Outcome]:
        """Give a file's outcomes up to any that was refused, and then raise InputError."""
        work, stretches, done = planned
        key, refusal = work.recording.stamp + self._coder_digest, None
        for number, stretch in enumerate(stretches):
            outcome = done[number] if number < len(done) else next(fresh)
            if not (refusal := refusal or outcome.refusal):
                if work.needs_rows and len(done) <= number < len(stretches) - 1:
                    self.checkpoints.keep_stretch(work.recording.source, key, number, outcome)
                yield outcome
            advance(stretch.share * size)
        if refusal:
            raise InputError(refusal)

    def _finish(self, work: Work, outcomes: Iterator[Outcome]) -> None:
        """Make what the file lacks. It is recorded as done only after all of that is done."""
        path, source, stamp, _ = work.recording
        if history := self.history if work.needs_rows else None:
            history.begin(path, self.scorer.is_video(path))
        record = history.take if history else None
        merger = Merger(source, self.checkpoints.run, self.segments, self.alerter, record)
        faults: dict[str, None] = {}
        records, windows, recorded = bytearray(), list[Window](), None
        for outcome in outcomes:
            self._send(work, merger.add(outcome))
            for event in outcome.events:
                if isinstance(event, Window) and work.copy:
                    windows.append(event)
                elif isinstance(event, Status):
                    faults[damage_message(source, event.detail, event.start)] = None
            records += outcome.records
            recorded = outcome.recorded or recorded
        self._send(work, merger.close())
        if work.needs_rows or not self.scorer.assignments:
            self.job.progress.fault(*faults)
        if history:
            history.finish(source)
        if self.store and work.needs_index:
            self.store.put(path, stamp, recorded, bytes(records))
        if work.copy:
            from streamer.batch.annotating import annotate  # it brings OpenCV

            annotate(path, video_readers(self.scorer.assignments), windows, work.copy)
        if work.needs_rows:
            self.checkpoints.finish_file(source, stamp, list(faults))

    def _send(self, work: Work, events: list[Event]) -> None:
        for event, sink in itertools.product(events if work.needs_rows else (), self.sinks):
            sink.send(event)
