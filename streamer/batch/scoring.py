"""`score` as a function. It checks all that it is asked before it changes anything."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from streamer.alerts.alerter import Alerter
from streamer.alerts.binding import Binding, log_thresholds
from streamer.analysis.assignments import Assignment, file_readers, video_readers
from streamer.batch.copies import check_unused, copy_paths
from streamer.batch.inputs import find_files, recording_times, source_name, without_outputs
from streamer.batch.results import Checkpoints, open_results
from streamer.batch.run import ScoringRun, Work
from streamer.batch.stretches import Recording, Scorer
from streamer.errors import StreamerError
from streamer.events.writers import CsvFormat
from streamer.history.recordings import open_for_recordings
from streamer.history.retention import HistorySettings
from streamer.jobs.job import Resources, open_job
from streamer.jobs.progress import Progress
from streamer.search.index import IndexPlan
from streamer.sinks.sink import Sink
from streamer.userfiles import file_stamp
from streamer.video.folders import MEDIA_SUFFIXES


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `streamer score` that say what is to be made."""

    output: Path | None = None
    overwrite: bool = False
    segments: bool = False
    every: float | None = None
    recorded: str | None = None
    annotate: Path | None = None
    index: Path | None = None
    recipe: str | None = None
    alerts: Sequence[Binding] = ()
    history: HistorySettings | None = None
    camera: str | None = None
    """The camera that made the recordings, under whose name the history keeps them."""
    backbone: str | None = None

    def __post_init__(self) -> None:
        if self.every is not None and (self.every <= 0 or self.segments or self.index):
            raise StreamerError(
                "--every needs a positive time, and goes with neither --segments nor --index"
            )
        if self.every and self.alerts:
            raise StreamerError("--every skips footage, so it would miss what alerts look for")
        if self.every and self.history:
            raise StreamerError("--every skips footage, so it cannot fill a history")
        if (self.recipe or self.backbone) and not self.index:
            option = "--recipe" if self.recipe else "--backbone"
            raise StreamerError(f"{option} is for a new --index; a model brings its own")


def score_files(
    paths: list[Path],
    assignments: Sequence[Assignment],
    options: ScoreOptions,
    resources: Resources,
    progress: Progress,
    sinks: Sequence[Sink] = (),
) -> None:
    """Label files and folders, and send the events to the `sinks` and to any results file.

    Files that cannot be read are reported to `progress`, and the rest are still scored. The
    caller closes its own sinks.
    """
    files, copies = _files_and_copies(paths, assignments, options, progress)
    times = recording_times(options.recorded, files)
    recordings = [
        Recording(path.absolute(), source_name(path), file_stamp(path), times.get(path))
        for path in files
    ]
    lenders = [each.labeller.coder for each in assignments if each.labeller.coder]
    index = options.index and IndexPlan(options.index, options.recipe, lenders, options.backbone)
    has_network = any(each.labeller.network for each in assignments)
    has_network |= bool(index and index.has_network)
    # An index for words is nearly all network, and a few threads can share one copy of that.
    threads = 4 if index and index.takes_words and not assignments else 1
    with ExitStack() as stack:
        job = stack.enter_context(open_job(resources, has_network, progress, threads))
        checkpoints = Checkpoints()
        if options.output:
            settings, table = _settings(paths, assignments, options), _table(assignments, options)
            checkpoints = results = stack.enter_context(
                open_results(options.output, table, settings, options.overwrite)
            )
            sinks = [results, *sinks]
        if not (options.overwrite or checkpoints.is_resumed):
            check_unused(list(copies.values()))
        earlier = [checkpoints.faults_if_done(each.source, each.stamp) for each in recordings]

        coder, store = stack.enter_context(index.opened(files, job)) if index else (None, None)
        scorer = Scorer(assignments, job.runtime, coder, options.every)
        works = []
        for path, recording, faults in zip(files, recordings, earlier, strict=True):
            progress.fault(*faults or ())
            needs_rows, copy = bool(assignments) and faults is None, copies.get(path)
            needs_index = bool(store and scorer.is_video(path) and store.windows_of(path) is None)
            copy = copy if copy and (needs_rows or not copy.exists()) else None
            if needs_rows or needs_index or copy:
                works.append(Work(recording, needs_rows, needs_index, copy))
        log_thresholds(options.alerts)
        alerter, rules = Alerter(options.alerts), {each.rule.title for each in options.alerts}
        history = options.history and stack.enter_context(
            open_for_recordings(options.history, options.camera, rules)
        )
        run = ScoringRun(scorer, job, sinks, checkpoints, options.segments, store, alerter, history)
        run.do(works)


def _files_and_copies(
    paths: list[Path], assignments: Sequence[Assignment], options: ScoreOptions, progress: Progress
) -> tuple[list[Path], dict[Path, Path]]:
    kinds = [each.labeller.suffixes for each in assignments] or [MEDIA_SUFFIXES]
    files = find_files(paths, frozenset().union(*kinds), progress)
    files = without_outputs(files, paths, [options.output] if options.output else [])
    if options.history:  # its clips may lie inside a folder of recordings
        kept = options.history.path.resolve()
        files = [path for path in files if path in paths or kept not in path.resolve().parents]
    if not options.annotate:
        return files, {}
    if not video_readers(assignments):
        raise StreamerError("--annotate needs a model that labels video")
    videos = [path for path in files if not file_readers(assignments, path)]
    copies = copy_paths(videos, paths, options.annotate)
    return without_outputs(files, paths, list(copies.values())), copies


def _settings(
    paths: list[Path], assignments: Sequence[Assignment], options: ScoreOptions
) -> dict[str, object]:
    """Interrupted runs store these, and must still match them after an upgrade."""
    parts = [(each.zone, each.crop) for each in assignments]
    return {
        "models": [f"{each.name}@{each.fingerprint}" for each in assignments],
        "paths": list(map(os.fsencode, paths)),
        "options": [
            options.segments,
            options.every,
            options.recorded,
            str(options.index),
            str(options.annotate),
        ],
        "crops or zones": parts if any(map(any, parts)) else None,
        "alerts": [(replace(e.rule, webhook=None), e.thresholds) for e in options.alerts] or None,
        "history": options.history and [os.fsencode(options.history.path), options.camera],
    }


def _table(assignments: Sequence[Assignment], options: ScoreOptions) -> CsvFormat:
    classes = [name for each in assignments for name in each.labeller.classes]
    extra = ["zone"] * any(each.zone for each in assignments)
    extra += [name for each in assignments for name in each.labeller.extra_fields]
    extra += ["id", "rule"] * bool(options.alerts)
    extra += ["clip", "picture"] * bool(options.alerts and options.history)
    return CsvFormat(classes, extra)
