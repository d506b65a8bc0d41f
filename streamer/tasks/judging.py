"""Testing a labeller of any task by running it over labelled items."""

from collections.abc import Callable
from typing import TypeAlias

from streamer.analysis.context import Context
from streamer.analysis.labeller import FileLabeller, Labeller, VideoLabeller
from streamer.datasets.items import Item
from streamer.datasets.reading import item_windows
from streamer.errors import InputError
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.learn.report import Verdict
from streamer.threads import one_blas_thread

Judged: TypeAlias = tuple[Verdict | None, list[str]]
"""An item's verdict, or None if it cannot be read, and the faults met in reading it."""


def judge_item(labeller: Labeller, runtime: Runtime, item: Item) -> Judged:
    faults: list[str] = []
    try:
        with one_blas_thread():
            if isinstance(labeller, VideoLabeller):
                stream = labeller.stream(Context(runtime))
                found = list(item_windows(item, labeller.recipe, stream, faults))
            else:
                assert isinstance(labeller, FileLabeller)
                whole = labeller.findings(item.path)
                found = [
                    each for each in whole if item.start <= each.start and each.end <= item.end
                ]
    except InputError as error:
        return None, [str(error)]
    judged = ((each.scores, each.label != UNKNOWN) for each in found)
    return item.verdict(labeller.classes, judged), faults


def judge_items(judge: Callable[[Item], Judged], items: list[Item], job: Job) -> list[Verdict]:
    verdicts = []
    for _, (verdict, faults) in job.each("Testing", judge, items):
        job.progress.fault(*faults)
        verdicts += [verdict] if verdict else []
    return verdicts
