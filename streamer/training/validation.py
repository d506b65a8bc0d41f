"""Training a model of any task, and measuring a recipe or a model on items that it has not seen."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from streamer.analysis.recipe import Recipe
from streamer.datasets.items import Item, load_items
from streamer.datasets.splits import Split, held_out_splits
from streamer.errors import StreamerError
from streamer.jobs.progress import Progress
from streamer.jobs.workers import Workers
from streamer.labels import UNKNOWN, label_key
from streamer.learn.report import Report, Verdict
from streamer.processes import usable_cores
from streamer.tasks import cropped_items as cropping
from streamer.tasks.action.labeller import ActionLabeller, ActionRecipe
from streamer.tasks.action.study import Sequences
from streamer.tasks.face.labeller import FaceLabeller, FaceRecipe
from streamer.tasks.face.study import gallery_fitter
from streamer.tasks.model import Labeller, Model
from streamer.tasks.pose.labeller import PoseLabeller
from streamer.tasks.pose.study import pose_fitter
from streamer.tasks.recipes import suffixes_for
from streamer.tasks.scene.describing import DescribedItems
from streamer.tasks.scene.fitting import fit_labeller
from streamer.tasks.scene.judging import judge_described, judge_footage
from streamer.tasks.scene.tuning import fine_tune
from streamer.threads import one_blas_thread
from streamer.training.plan import Lesson

_MOST_FITS_AT_ONCE = 3
"""Each may hold a gigabyte."""


class _Study(NamedTuple):
    """Items that have been read once, and how to learn from and test any of them, by number."""

    items: list[Item]
    fit: Callable[[list[int]], Labeller]
    judge: Callable[[Any, list[int]], list[Verdict]]

    def run(
        self, splits: list[Split], workers: Workers, progress: Progress
    ) -> tuple[Labeller | None, list[Verdict]]:
        """The labeller of any split that tests nothing, and the verdicts of the others.

        Whole fits run side by side. BLAS threads within one would gain less, and on a busy
        machine they wait for each other.
        """
        final, verdicts = None, []

        def learn(split: Split) -> tuple[Labeller | None, list[Verdict]]:
            labeller = self.fit(split.train)
            return (None, self.judge(labeller, split.test)) if split.test else (labeller, [])

        with (
            one_blas_thread(),
            progress.stage("Learning and testing", len(splits)) as advance,
            ThreadPool(min(workers.count, usable_cores(), _MOST_FITS_AT_ONCE)) as threads,
        ):
            for fold, (labeller, found) in enumerate(threads.imap(learn, splits)):
                final = labeller or final
                verdicts += [verdict._replace(model=fold) for verdict in found]
                advance(1)
        return final, verdicts


@contextmanager
def _study(data: Path, lesson: Lesson, workers: Workers, progress: Progress) -> Iterator[_Study]:
    recipe, items = lesson.recipe, _items(data, lesson)
    if isinstance(recipe, Recipe):
        with DescribedItems(items, recipe, lesson.network, workers, progress) as described:
            _require_classes(data, described.items, lesson)
            fit = partial(fit_labeller, described, codebooks=lesson.codebooks)
            yield _Study(described.items, fit, partial(judge_described, described))
        return
    if isinstance(recipe, ActionRecipe):
        with closing(Sequences(items, recipe, workers, progress)) as sequences:
            _require_classes(data, sequences.items, lesson)
            yield _Study(sequences.items, sequences.fit, sequences.judge)
        return
    framing = cropping.framing(recipe, lesson.signature, lesson.cropped)
    with closing(cropping.Cropped(items, framing, workers, progress)) as crops:
        _require_classes(data, crops.items, lesson)
        if isinstance(recipe, FaceRecipe):
            assert lesson.signature
            yield _Study(crops.items, gallery_fitter(crops, recipe, lesson.signature), crops.judge)
        else:
            yield _Study(crops.items, pose_fitter(crops, recipe, progress), crops.judge)


def _items(data: Path, lesson: Lesson) -> list[Item]:
    _require_classes(data, items := load_items(data, suffixes_for(lesson.recipe)), lesson)
    return items


def _require_classes(data: Path, items: list[Item], lesson: Lesson) -> None:
    classes = {item.label for item in items if not item.is_test} - {UNKNOWN}
    if len(classes) < lesson.least_classes:
        found = f"only one class, {classes.pop()}," if classes else "no class"
        needed = "; at least two classes are needed" * (lesson.least_classes > 1)
        raise StreamerError(f"{data}: {found} has clips to learn from{needed}")


def train(data: Path, lesson: Lesson, workers: Workers, progress: Progress) -> Model:
    """Learn from every item that is not marked as a test, having measured held-out accuracy."""
    labeller: Labeller | None
    if lesson.tuning:
        labeller, verdicts = fine_tune(_items(data, lesson), lesson, workers, progress)
    else:
        with _study(data, lesson, workers, progress) as study:
            whole = Split([n for n, item in enumerate(study.items) if not item.is_test], [])
            splits = [whole, *held_out_splits(study.items, lesson.least_classes)]
            labeller, verdicts = study.run(splits, workers, progress)
    assert labeller
    return Model(labeller, Report.of(verdicts) if verdicts else None)


def cross_validate(
    data: Path, lesson: Lesson, workers: Workers, progress: Progress
) -> list[Verdict]:
    if lesson.tuning:
        _, verdicts = fine_tune(_items(data, lesson), lesson, workers, progress)
    else:
        with _study(data, lesson, workers, progress) as study:
            splits = held_out_splits(study.items, lesson.least_classes)
            _, verdicts = study.run(splits, workers, progress)
    if not verdicts:
        raise StreamerError(f"{data}: too few files or groups to hold any out")
    return verdicts


def examine(
    data: Path, model: Model, workers: Workers, progress: Progress, cropped: bool | None = None
) -> list[Verdict]:
    """Run a model over the items marked as tests, or over all if none is.

    An item of a class that the model was never taught ought to be called unknown.
    """
    items = load_items(data, suffixes_for(model.labeller.recipe))
    labeller = model.labeller
    taught = {label_key(label): label for label in model.classes}
    items = [
        item._replace(label=taught.get(label_key(item.label), UNKNOWN))
        for item in [item for item in items if item.is_test] or items
    ]
    verdicts = []
    if isinstance(labeller, ActionLabeller):
        with closing(Sequences(items, labeller.recipe, workers, progress, labeller)) as sequences:
            verdicts = sequences.judge(labeller, range(len(sequences.items)))
    elif isinstance(labeller, FaceLabeller | PoseLabeller):
        signature = labeller.signature if isinstance(labeller, FaceLabeller) else None
        framing = cropping.framing(
            labeller.recipe, signature, labeller.cropped if cropped is None else cropped
        )
        with closing(cropping.Cropped(items, framing, workers, progress)) as crops:
            verdicts = crops.judge(labeller, range(len(crops.items)))
    else:
        with progress.stage("Testing", len(items)) as advance:
            for verdict, faults in workers.map(partial(judge_footage, labeller), items):
                for fault in faults:
                    progress.fault(fault)
                verdicts += [verdict] if verdict else []
                advance(1)
    if not verdicts:
        raise StreamerError(f"{data}: none of the clips can be read")
    return verdicts
