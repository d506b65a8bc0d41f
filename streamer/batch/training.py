"""Training a model of any task, and measuring a recipe or a model on items that it has not seen."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from streamer.batch import people
from streamer.batch.actions import Sequences
from streamer.batch.dataset import Item, load_items
from streamer.batch.describing import DescribedItems, item_windows
from streamer.batch.fitting import fit_labeller, judge_item, scene_verdict
from streamer.batch.lesson import Lesson
from streamer.batch.progress import Progress
from streamer.batch.splits import held_out_splits
from streamer.batch.tuning import fine_tune
from streamer.batch.workers import Workers
from streamer.errors import InputError, StreamerError
from streamer.labels import UNKNOWN, label_key
from streamer.learn.report import Report, Verdict
from streamer.tasks.action import ActionLabeller, ActionRecipe
from streamer.tasks.cookbook import suffixes_for
from streamer.tasks.face import FaceLabeller, FaceRecipe
from streamer.tasks.model import Labeller, Model
from streamer.tasks.points import point_windows
from streamer.tasks.pose import PoseLabeller
from streamer.tasks.recipe import Recipe
from streamer.tasks.scene import SceneLabeller


class _Study(NamedTuple):
    """Items that have been read once, and how to learn from and test any of them, by number."""

    items: list[Item]
    fit: Callable[[list[int]], Labeller]
    judge: Callable[[Any, int], Verdict]

    def held_out(self, progress: Progress, least_classes: int) -> list[Verdict]:
        verdicts = []
        splits = held_out_splits(self.items, least_classes)
        with progress.stage("Testing", len(splits)) as advance:
            for fold, split in enumerate(splits):
                labeller = self.fit(split.train)
                verdicts += [
                    self.judge(labeller, number)._replace(model=fold) for number in split.test
                ]
                advance(1)
        return verdicts


@contextmanager
def _study(data: Path, lesson: Lesson, workers: Workers, progress: Progress) -> Iterator[_Study]:
    recipe, items = lesson.recipe, _items(data, lesson)
    if isinstance(recipe, Recipe):
        with DescribedItems(items, recipe, lesson.network, workers, progress) as described:
            _require_classes(data, described.items, lesson)
            fit = partial(fit_labeller, described, codebooks=lesson.codebooks)
            yield _Study(described.items, fit, partial(judge_item, described))
        return
    if isinstance(recipe, ActionRecipe):
        with closing(Sequences(items, recipe, progress)) as sequences:
            _require_classes(data, sequences.items, lesson)
            yield _Study(sequences.items, sequences.fit, sequences.judge)
        return
    framing = people.framing(recipe, lesson.signature, lesson.cropped)
    with closing(people.Cropped(items, framing, workers, progress)) as crops:
        _require_classes(data, crops.items, lesson)
        if isinstance(recipe, FaceRecipe):
            assert lesson.signature
            yield _Study(
                crops.items,
                partial(people.fit_gallery, crops, recipe, lesson.signature),
                crops.judge,
            )
        else:
            yield _Study(crops.items, people.pose_fitter(crops, recipe, progress), crops.judge)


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
    labeller: Labeller
    if lesson.tuning:
        labeller, verdicts = fine_tune(_items(data, lesson), lesson, workers, progress)
    else:
        with _study(data, lesson, workers, progress) as study:
            verdicts = study.held_out(progress, lesson.least_classes)
            with progress.stage("Learning", 1) as advance:
                labeller = study.fit([n for n, item in enumerate(study.items) if not item.is_test])
                advance(1)
    return Model(labeller, Report.of(verdicts) if verdicts else None)


def cross_validate(
    data: Path, lesson: Lesson, workers: Workers, progress: Progress
) -> list[Verdict]:
    if lesson.tuning:
        _, verdicts = fine_tune(_items(data, lesson), lesson, workers, progress)
    else:
        with _study(data, lesson, workers, progress) as study:
            verdicts = study.held_out(progress, lesson.least_classes)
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
        with closing(Sequences(items, labeller.recipe, progress, labeller.joints)) as sequences:
            verdicts = [sequences.judge(labeller, number) for number in range(len(sequences.items))]
    elif isinstance(labeller, FaceLabeller | PoseLabeller):
        signature = labeller.signature if isinstance(labeller, FaceLabeller) else None
        framing = people.framing(
            labeller.recipe, signature, labeller.cropped if cropped is None else cropped
        )
        with closing(people.Cropped(items, framing, workers, progress)) as crops:
            verdicts = [crops.judge(labeller, number) for number in range(len(crops.items))]
    else:
        with progress.stage("Testing", len(items)) as advance:
            for verdict, faults in workers.map(partial(_examine_item, labeller), items):
                for fault in faults:
                    progress.fault(fault)
                verdicts += [verdict] if verdict else []
                advance(1)
    if not verdicts:
        raise StreamerError(f"{data}: none of the clips can be read")
    return verdicts


def _examine_item(labeller: SceneLabeller, item: Item) -> tuple[Verdict | None, list[str]]:
    stream = point_windows(labeller.recipe, labeller.network, labeller.encoder.summarise)
    faults = list[str]()
    try:
        windows = item_windows(item, labeller.recipe, stream, faults)
        return scene_verdict(labeller, item, (window.parts for window in windows)), faults
    except InputError as error:
        return None, [str(error)]
