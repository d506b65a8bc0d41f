"""Testing an anomaly model on marked footage."""

from collections import defaultdict
from functools import partial

import numpy as np

from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.reading import item_windows
from streamer.errors import InputError
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.learn.report import Verdict
from streamer.tasks.anomaly.labeller import CLASSES, AnomalyLabeller
from streamer.threads import one_blas_thread

_TENTHS = 10


def judge_files(labeller: AnomalyLabeller, items: list[Item], job: Job) -> list[Verdict]:
    """Score each file from start to end, so that no window is told where an event begins."""
    by_file = defaultdict[Item, list[Item]](list)
    for item in items:
        by_file[Item(item.path, "", "", crop=item.crop)].append(item)
    work, verdicts = partial(_judge_file, labeller, job.runtime), []
    for _, (found, faults) in job.each("Testing", work, list(by_file.items())):
        job.progress.fault(*faults)
        verdicts += found
    return verdicts


def _judge_file(
    labeller: AnomalyLabeller, runtime: Runtime, marked: tuple[Item, list[Item]]
) -> tuple[list[Verdict], list[str]]:
    whole, items = marked
    faults: list[str] = []
    try:
        with one_blas_thread():
            windows = item_windows(
                whole, labeller.recipe, labeller.stream(Context(runtime)), faults
            )
            findings = [found._replace(heat=None) for found in windows]
    except InputError as error:
        return [], [str(error)]
    levels = _tenths([found for found in findings if found.label != UNKNOWN])
    middles = np.array([(found.start + found.end) / 2 for found in findings])
    times = (np.arange(len(levels)) + 0.5) / _TENTHS
    is_unclaimed, verdicts = ~np.isnan(levels), []
    for item in items:
        if item.start >= findings[-1].end:
            faults.append(f"{item.path}: has no frames from {item.start:g} s on")
            continue
        inside = np.flatnonzero((item.start <= middles) & (middles < item.end)).tolist()
        own = [findings[n] for n in inside or [np.abs(middles - item.start).argmin()]]
        verdict = item.verdict(
            list(CLASSES), ((each.scores, each.label != UNKNOWN) for each in own)
        )
        # Events may overlap, and a moment is to count once.
        claimed = is_unclaimed & (item.start <= times) & (times < item.end)
        is_unclaimed &= ~claimed
        verdicts.append(verdict._replace(levels=levels[claimed]))
    return verdicts, faults


def _tenths(findings: list[Finding]) -> Floats:
    """The mean level of the windows that cover each tenth of a second, or NaN where none does."""
    sums, counts = np.zeros((2, round(findings[-1].end * _TENTHS) if findings else 0))
    for found in findings:
        covered = slice(round(found.start * _TENTHS), round(found.end * _TENTHS))
        sums[covered] += found.level or 0
        counts[covered] += 1
    return sums / np.where(counts, counts, np.nan)
