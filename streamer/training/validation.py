"""Training a model of any task, and measuring a recipe or a model on items that it has not seen."""

from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from streamer.alerts.thresholds import learn_thresholds
from streamer.analysis.labeller import Labeller
from streamer.datasets.items import Item
from streamer.datasets.splits import Split
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN
from streamer.learn.report import Report, Verdict
from streamer.processes import usable_cores
from streamer.tasks.model import Model
from streamer.tasks.task import Study, Task
from streamer.threads import one_blas_thread
from streamer.video.hops import Crop

_MOST_FITS_AT_ONCE = 3
"""Each may hold a gigabyte."""


def fit_model(data: Path, task: Task[Any, Any], job: Job) -> Model:
    """Learn from every item that is not marked as a test, and measure held-out accuracy too."""
    with closing(_study(data, task, job)) as study:
        taught = [number for number, item in enumerate(study.items) if not item.is_test]
        splits = study.splits(task.least_classes)
        # Where the user marked the tests, the labeller that is tested is the final one.
        own = [] if any(split.train == taught for split in splits) else [Split(taught, [])]
        labeller, verdicts = _run(study, [*own, *splits], taught)
    assert labeller
    crops = {study.items[number].crop for number in taught}
    crop = crops.pop() if len(crops) == 1 else None
    model = Model(labeller, Report.of(verdicts) if verdicts else None, crop)
    model.thresholds = learn_thresholds(verdicts, labeller.recipe.hop)
    return model


def cross_validate(data: Path, task: Task[Any, Any], job: Job) -> list[Verdict]:
    with closing(_study(data, task, job)) as study:
        _, verdicts = _run(study, study.splits(task.least_classes))
    if not verdicts:
        raise StreamerError(f"{data}: too few files or groups to hold any out")
    return verdicts


def examine(data: Path, model: Model, task: Task[Any, Any], job: Job) -> list[Verdict]:
    """Run a finished model over the items that are marked as tests, or over all if none is."""
    items = _items(data, task, model.crop)
    tests = [item for item in items if item.is_test] or items
    truths = {label: task.truth(model.labeller, label) for label in {item.label for item in tests}}
    tests = [item._replace(label=truths[item.label]) for item in tests]
    if not (verdicts := task.test(model.labeller, tests, job)):
        raise StreamerError(f"{data}: none of the clips can be read")
    return verdicts


def _items(data: Path, task: Task[Any, Any], crop: Crop | None = None) -> list[Item]:
    """An item's own crop comes first, then that of the options, and last `crop`."""
    items = task.items(data)
    if "crop" not in task.takes and any(item.crop for item in items):
        raise StreamerError(f"{data}: its `crop` column does not apply to this task")
    return [item._replace(crop=item.crop or task.options.crop or crop) for item in items]


def _study(data: Path, task: Task[Any, Any], job: Job) -> Study[Any]:
    """The classes are counted before the long reading, and again without the unreadable items."""
    _require_classes(data, items := _items(data, task), task.least_classes)
    study = task.study(items, job)
    _require_classes(data, study.items, task.least_classes)
    return study


def _require_classes(data: Path, items: list[Item], least: int) -> None:
    classes = {item.label for item in items if not item.is_test} - {UNKNOWN}
    if len(classes) < least:
        found = f"only one class, {classes.pop()}," if classes else "no class"
        needed = "; at least two classes are needed" * (least > 1)
        raise StreamerError(f"{data}: {found} has clips to learn from{needed}")


def _run(
    study: Study[Any], splits: list[Split], keep: list[int] | None = None
) -> tuple[Labeller | None, list[Verdict]]:
    """Fit and test each split. Give the labeller that learned from `keep`, and all the verdicts.

    Whole fits run side by side. BLAS threads within one would gain less, and on a busy machine
    they wait for each other.
    """
    final, verdicts = None, []

    def learn(split: Split) -> tuple[Labeller | None, list[Verdict]]:
        labeller = study.fit(split.train)
        found = study.judge(labeller, split.test) if split.test else []
        return labeller if split.train == keep else None, found

    with (
        one_blas_thread(),
        study.job.progress.stage("Learning and testing", len(splits)) as advance,
        ThreadPool(min(study.job.workers.count, usable_cores(), _MOST_FITS_AT_ONCE)) as threads,
    ):
        for fold, (labeller, found) in enumerate(threads.imap(learn, splits)):
            final = labeller or final
            verdicts += [verdict._replace(model=fold) for verdict in found]
            advance(1)
    return final, verdicts
