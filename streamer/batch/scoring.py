"""Labelling files and folders: stretches go out to the workers, and come back as rows in order."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from streamer.batch.results import Results
from streamer.batch.stretches import Job, Outcome, Scorer, TrackJoiner
from streamer.datasets.reading import damage_message
from streamer.errors import StreamerError
from streamer.events.segments import Smoother
from streamer.events.types import Event, Numbering, Segment, Status, Window
from streamer.jobs.progress import Progress
from streamer.jobs.workers import Workers
from streamer.search.store import MomentStore, signature
from streamer.video.folders import media_files

_FIELDS = {"%Y": r"\d{4}", "%z": r"(?:Z|[+-]\d\d:?\d\d)", "%j": r"\d{3}"}


def find_files(paths: list[Path], suffixes: frozenset[str], progress: Progress) -> list[Path]:
    """Each once, however often it is named."""
    found: dict[str, Path] = {}
    for given in paths:
        files = media_files(given, suffixes, progress.fault) if given.is_dir() else [given]
        if not files:
            progress.fault(f"{given}: holds no files that can be scored")
        for path in files:
            found.setdefault(os.path.abspath(path), path)  # noqa: PTH100 (links are not to be followed)
    return list(found.values())


def recording_time(text: str | None, path: Path) -> float | None:
    """From an ISO time, or from a strptime pattern that is found in the file's path."""
    try:
        if text is None or "%" not in text:
            return datetime.fromisoformat(text.upper()).timestamp() if text else None
        pattern = re.sub("%.", lambda code: _FIELDS.get(code[0], r"\d\d"), re.escape(text))
        found = re.findall(pattern, str(path))
        return datetime.strptime(found[-1], text).timestamp() if found else None
    except ValueError:
        expected = "a time such as 2027-01-02T13:00, or a pattern such as %Y%m%d-%H%M%S that fits"
        raise StreamerError(f"--recorded {text}: expected {expected} {path}") from None


@dataclass
class _Recording:
    path: Path
    source: str
    signature: str
    jobs: list[Job]
    done: list[Outcome]
    """Of its first jobs, from an interrupted run."""


@dataclass
class Scoring:
    scorer: Scorer
    results: Results
    progress: Progress
    segments: bool = False
    recorded: str | None = None
    store: MomentStore | None = None
    annotated: dict[Path, Path] = field(default_factory=dict)

    def run(self, files: list[Path], workers: Workers) -> None:
        files = [path for path in files if self._is_to_do(path)]
        sizes = {path: path.stat().st_size if signature(path) else 0 for path in files}
        # Planning runs a little ahead of merging, to keep the workers busy across files.
        ahead, behind = itertools.tee(map(self._planned, files))
        outcomes = workers.map(
            self.scorer, (job for each in ahead for job in each.jobs[len(each.done) :])
        )
        with self.progress.stage("Scoring", sum(sizes.values()), in_bytes=True) as advance:
            for recording in behind:
                self._merge(
                    recording, self._arriving(recording, outcomes, sizes[recording.path], advance)
                )

    def _arriving(
        self,
        recording: _Recording,
        fresh: Iterator[Outcome],
        size: int,
        advance: Callable[[float], None],
    ) -> Iterator[Outcome]:
        for number, (job, outcome) in enumerate(
            zip(recording.jobs, itertools.chain(recording.done, fresh), strict=False)
        ):
            if len(recording.done) <= number < len(recording.jobs) - 1:
                self.results.keep_stretch(recording.source, recording.signature, number, outcome)
            yield outcome
            advance(job.share * size)

    def _is_to_do(self, path: Path) -> bool:
        if not self.scorer.models and self.store:
            return self.store.moments_of(path) is None
        faults = self.results.faults_if_done(_source(path), signature(path))
        for fault in faults or ():
            self.progress.fault(fault)
        return faults is None

    def _planned(self, path: Path) -> _Recording:
        source, stamp = _source(path), signature(path)
        jobs = self.scorer.plan(path.absolute(), source, recording_time(self.recorded, path))
        return _Recording(
            path, source, stamp, jobs, self.results.stretches_done(source, stamp)[: len(jobs) - 1]
        )

    def _merge(self, recording: _Recording, outcomes: Iterator[Outcome]) -> None:
        """Tracks, segments and numbers come after the merge, so no cut shows in them."""
        numbering = Numbering(self.results.run)
        joiner = TrackJoiner()
        smoother = Smoother()
        faults, moments, windows, recorded = [], bytearray(), [], None
        for outcome in outcomes:
            joiner.join(outcome)
            events, recorded = outcome.events, outcome.recorded
            found = [
                damage_message(e.source, e.detail, e.start) for e in events if isinstance(e, Status)
            ]
            for fault in filter(None, [*found, outcome.refusal]):
                if fault not in faults:
                    faults.append(fault)
                    self.progress.fault(fault)
            moments += outcome.moments
            if self.annotated:
                windows += [event for event in events if isinstance(event, Window)]
            if self.segments:
                events = _ended(
                    [each for event in events for each in (*smoother.follow(event), event)]
                )
            self.results.write(list(map(numbering.stamp, events)))
        self.results.write(
            list(map(numbering.stamp, _ended(list(smoother.close(recording.source)))))
        )
        if self.store and moments:
            self.store.put(recording.path, recording.signature, recorded, bytes(moments))
        if windows and windows[0].task != "action":
            from streamer.batch.annotating import annotate

            annotate(recording.path, windows, self.annotated[recording.path])
        self.results.finish_file(recording.source, recording.signature, faults)


def _ended(events: list[Event]) -> list[Event]:
    return [
        e for e in events if isinstance(e, Status) or (isinstance(e, Segment) and e.end is not None)
    ]


def _source(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
