"""Training a model, and measuring a recipe or a model on items that it has not seen."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamer.batch.dataset import Item, label_key, load_items
from streamer.batch.describing import DescribedItems, damage_message, item_footage
from streamer.batch.fitting import fit_labeller, judge_item
from streamer.batch.progress import Progress
from streamer.batch.splits import Split, held_out_splits
from streamer.batch.workers import Workers
from streamer.errors import InputError, StreamerError
from streamer.events.types import Status, Window
from streamer.labels import UNKNOWN
from streamer.learn.report import Report, Verdict
from streamer.tasks.analyzer import Analyzer
from streamer.tasks.channel import Codebook
from streamer.tasks.model import Model
from streamer.tasks.recipe import Recipe


class Lesson(NamedTuple):
    """How to learn."""

    recipe: Recipe
    codebooks: list[Codebook] | None = None


def train(data: Path, lesson: Lesson, workers: Workers, progress: Progress) -> Model:
    """Learn from every item that is not marked as a test, having measured held-out accuracy."""
    with _described(data, lesson.recipe, workers, progress) as described:
        splits = held_out_splits(described.items)
        with progress.stage("Learning", len(splits) + 1) as advance:
            verdicts = _held_out_verdicts(described, splits, lesson.codebooks, advance)
            chosen = [number for number, item in enumerate(described.items) if not item.is_test]
            labeller = fit_labeller(described, chosen, lesson.codebooks)
            advance(1)
    return Model(labeller, Report.of(verdicts) if verdicts else None)


def cross_validate(
    data: Path, lesson: Lesson, workers: Workers, progress: Progress
) -> list[Verdict]:
    with _described(data, lesson.recipe, workers, progress) as described:
        if not (splits := held_out_splits(described.items)):
            raise StreamerError(f"{data}: too few files or groups to hold any out")
        with progress.stage("Testing", len(splits)) as advance:
            return _held_out_verdicts(described, splits, lesson.codebooks, advance)


def _described(data: Path, recipe: Recipe, workers: Workers, progress: Progress) -> DescribedItems:
    items = load_items(data)
    _require_two_classes(data, items)
    described = DescribedItems(items, recipe, workers, progress)
    _require_two_classes(data, described.items)
    return described


def _require_two_classes(data: Path, items: list[Item]) -> None:
    classes = {item.label for item in items if not item.is_test} - {UNKNOWN}
    if len(classes) < 2:
        found = f"only one class, {classes.pop()}," if classes else "no class"
        raise StreamerError(
            f"{data}: {found} has clips to learn from; at least two classes are needed"
        )


def _held_out_verdicts(
    described: DescribedItems,
    splits: list[Split],
    codebooks: list[Codebook] | None,
    advance: Callable[[float], None],
) -> list[Verdict]:
    verdicts = []
    for split in splits:
        labeller = fit_labeller(described, split.train, codebooks)
        verdicts += [judge_item(described, labeller, number) for number in split.test]
        advance(1)
    return verdicts


def examine(data: Path, model: Model, workers: Workers, progress: Progress) -> list[Verdict]:
    """Run a model over the items marked as tests, or over all if none is.

    An item of a class that the model was never taught ought to be called unknown.
    """
    items = load_items(data)
    taught = {label_key(label): label for label in model.classes}
    items = [
        item._replace(label=taught.get(label_key(item.label), UNKNOWN))
        for item in [item for item in items if item.is_test] or items
    ]
    verdicts = []
    with progress.stage("Testing", len(items)) as advance:
        for verdict, faults in workers.map(partial(_examine_item, model), items):
            for fault in faults:
                progress.fault(fault)
            verdicts += [verdict] if verdict else []
            advance(1)
    if not verdicts:
        raise StreamerError(f"{data}: none of the clips can be read")
    return verdicts


def _examine_item(model: Model, item: Item) -> tuple[Verdict | None, list[str]]:
    analyzer = Analyzer([model], str(item.path))
    try:
        events = [
            e for footage in item_footage(item, analyzer.needs) for e in analyzer.push(footage)
        ]
    except InputError as error:
        return None, [str(error)]
    windows = [event for event in events if isinstance(event, Window)]
    scores = np.array([list(window.scores.values()) for window in windows])
    known = np.array([window.label != UNKNOWN for window in windows])
    faults = [damage_message(e.source, e.detail, e.start) for e in events if isinstance(e, Status)]
    return Verdict(item.label, item.group, model.classes, scores, known), faults
