"""Training a model of any task, and measuring a recipe or a model on items that it has not seen."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamer.alerts.thresholds import learn_thresholds
from streamer.analysis.labeller import Labeller
from streamer.datasets.items import Item
from streamer.datasets.splits import Split
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.jobs.progress import Unheard
from streamer.labels import BACKGROUND, UNKNOWN
from streamer.learn.report import Report, Verdict
from streamer.tasks.model import Model
from streamer.tasks.task import Study, Task
from streamer.training.alert_trials import Trial, fold_models, spelled, try_alerts
from streamer.training.background import Background
from streamer.training.fitting import fit_each, pooled
from streamer.training.scope import Scope
from streamer.video.hops import Crop


class Evaluation(NamedTuple):
    report: Report
    verdicts: list[Verdict]
    alerts: Mapping[str, Trial] = {}


class _Data(NamedTuple):
    study: Study[Any]
    scope: Scope
    background_seconds: float


def fit_model(data: Path, task: Task[Any, Any], job: Job) -> Model:
    """Learn from every item that is not marked as a test, and measure held-out accuracy too."""
    with _read(data, task, _items(data, task), job) as (study, scope, background_seconds):
        taught, splits = _taught(study), study.splits(task.least_classes)
        (labeller,), found = _measure(study, scope, task, splits, keep=[taught])
    crops = {study.items[number].crop for number in taught}
    model = Model(labeller, found and found.report, crops.pop() if len(crops) == 1 else None)
    if found:
        hop = labeller.recipe.hop
        tested = hop * sum(len(each.scores) for each in found.verdicts if each.label == BACKGROUND)
        unseen = max(background_seconds - tested, 0) if tested else 0
        model.thresholds = learn_thresholds(found.verdicts, hop, unseen)
    return model


def cross_validate(data: Path, task: Task[Any, Any], job: Job, alerts: Sequence[str]) -> Evaluation:
    items = _items(data, task)
    labels = spelled(alerts, {item.label for item in items})
    with _read(data, task, items, job) as (study, scope, _):
        splits = study.splits(task.least_classes)
        keep = [split.train for split in splits if labels]
        labellers, found = _measure(study, scope, task, splits, keep)
        if not found:
            raise StreamerError(f"{data}: too few files or groups to hold any out")
        if not labels:
            return found
        models = fold_models(study, splits, labellers, task.least_classes)
    # The study's items may have been reshaped for learning, so the user's own marks are the truth.
    files = [{study.items[number].path for number in split.test} for split in splits]
    held = [{study.items[number].group for number in split.test} for split in splits]
    marks = scope.grouped(items)
    tests = [
        (model, [item for item in marks if item.path in paths and item.group in groups])
        for model, paths, groups in zip(models, files, held, strict=True)
    ]
    return found._replace(alerts=try_alerts(labels, tests, job))


def examine(
    data: Path, model: Model, task: Task[Any, Any], job: Job, alerts: Sequence[str]
) -> Evaluation:
    """Run a finished model over the items that are marked as tests, or over all if none is."""
    items, labels = _items(data, task, model.crop), spelled(alerts, set(model.classes))
    tests = [item for item in items if item.is_test] or items
    truths = {label: task.truth(model.labeller, label) for label in {item.label for item in tests}}
    tests = [item._replace(label=truths[item.label]) for item in tests]
    if not (verdicts := task.test(model.labeller, tests, job)):
        raise StreamerError(f"{data}: none of the clips can be read")
    trials = try_alerts(labels, [(model, tests)], job) if labels else {}
    return Evaluation(Report.of(verdicts), verdicts, trials)


def _items(data: Path, task: Task[Any, Any], crop: Crop | None = None) -> list[Item]:
    """An item's own crop comes first, then that of the options, and last `crop`."""
    items = task.items(data)
    if "crop" not in task.takes and any(item.crop for item in items):
        raise StreamerError(f"{data}: its `crop` column does not apply to this task")
    return [item._replace(crop=item.crop or task.options.crop or crop) for item in items]


def _taught(study: Study[Any]) -> list[int]:
    return [number for number, item in enumerate(study.items) if not item.is_test]


@contextmanager
def _read(data: Path, task: Task[Any, Any], items: list[Item], job: Job) -> Iterator[_Data]:
    """The classes are counted before the long reading, and again without the unreadable items."""
    options = task.options
    ordinary = options.background and Background.at(
        options.background, options.crop, task.recipe, items, job
    )
    excerpts = ordinary.excerpts() if ordinary else []
    _require_classes(data, items + excerpts, task.least_classes)
    scope = Scope.of(items, job) if task.can_learn_places else Scope({})
    items = task.examples(scope.grouped(items)) + excerpts
    if ordinary:  # the second reading reports the faults of the first
        with closing(task.study(items, dataclasses.replace(job, progress=Unheard()))) as first:
            _require_classes(data, first.items, task.least_classes)
            items += ordinary.mistakes(first.fit(_taught(first)), job)
    with closing(task.study(items, job)) as study:
        _require_classes(data, study.items, task.least_classes)
        yield _Data(study, scope, ordinary.seconds if ordinary else 0)


def _require_classes(data: Path, items: list[Item], least: int) -> None:
    classes = {item.label for item in items if not item.is_test} - {UNKNOWN}
    if len(classes) < least:
        found = f"only one class, {classes.pop()}," if classes else "no class"
        needed = "; at least two classes are needed" * (least > 1)
        raise StreamerError(f"{data}: {found} has clips to learn from{needed}")


def _measure(
    study: Study[Any],
    scope: Scope,
    task: Task[Any, Any],
    splits: list[Split],
    keep: list[list[int]],
) -> tuple[list[Labeller], Evaluation | None]:
    """Give the labellers that learn from each list of items in `keep`, and test the splits."""

    def use(labeller: Labeller, split: Split) -> Any:
        return study.judge(labeller, split.test) if split.test else labeller

    seen_splits = scope.seen_splits(study.items, task.least_classes)
    results = fit_each(study, [*(Split(train, []) for train in keep), *splits, *seen_splits], use)
    labellers, folds = results[: len(keep)], results[len(keep) :]
    if not (verdicts := pooled(folds[: len(splits)])):
        return labellers, None
    seen = pooled(folds[len(splits) :])
    report = replace(
        Report.of(verdicts),
        covers=scope.covers(study.items, splits),
        accuracy_on_seen_views=Report.of(seen).accuracy,
        advice=scope.advice(study.items),
    )
    return labellers, Evaluation(report, verdicts)
