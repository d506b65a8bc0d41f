"""How an action model is learned."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.datasets.examples import examples_of
from streamer.datasets.items import Item, load_items
from streamer.datasets.reading import Reservoir, window_quota
from streamer.descriptors.representations import RIDGES
from streamer.errors import InputError
from streamer.jobs.job import Job
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.learn.choosing import rbf_loss
from streamer.learn.classifiers import fit_classifier
from streamer.learn.codes import Block
from streamer.learn.machine_fitting import MOST_EXEMPLARS, balanced_sample
from streamer.learn.report import Verdict
from streamer.tasks.action.labeller import ActionLabeller, ActionRecipe
from streamer.tasks.task import Options, Study, Task
from streamer.threads import one_blas_thread
from streamer.video.skeletons import read_skeleton

_MOST_FOR_RIDGE = 600

_Version: TypeAlias = tuple[int, float]
"""A channel and a ridge."""
_Window: TypeAlias = dict[_Version, Stored]


class _Coded(NamedTuple):
    joints: int
    windows: list[list[Floats]]
    """For each window and channel, its code at each ridge."""


def _coded(
    recipe: ActionRecipe, ridges: list[Sequence[float]], quota: int, item: Item
) -> _Coded | str:
    """Code at most `quota` windows of an item, or give the reason why it cannot be read."""
    try:
        sequence = read_skeleton(item.path, recipe.rate)
    except InputError as error:
        return str(error)
    sequence = sequence[
        round(item.start * recipe.rate) : round(min(item.end * recipe.rate, len(sequence)))
    ]
    if not len(sequence):
        return f"{item.path}: has no frames from {item.start:g} s on"
    drawn, channels = Reservoir[slice](quota), list(zip(recipe.channels, ridges, strict=True))
    for span in recipe.spans(len(sequence)):
        drawn.offer(span)
    with one_blas_thread():
        codes = [
            [spec.codes(sequence[span], each) for spec, each in channels] for span in drawn.kept()
        ]
    return _Coded(sequence.shape[1], codes)


class ActionStudy(Study[ActionLabeller]):
    """Keeps on disk the code of each window, at every ridge that a fit may want to try."""

    def __init__(self, recipe: ActionRecipe, job: Job, taught: ActionLabeller | None) -> None:
        super().__init__([], job)
        self._recipe, self._scratch = recipe, ScratchFile()
        fixed = taught.ridges if taught else [spec.ridge for spec in recipe.channels]
        self._ridges: list[Sequence[float]] = [[ridge] if ridge else RIDGES for ridge in fixed]
        self._joints = taught.joints if taught else 0
        self._windows: list[_Window] = []
        self._rows: list[range] = []
        """For each item, the places of its windows in `_windows`."""
        self._products, self._lock = dict[_Version, Stored](), threading.Lock()

    def read(self, items: list[Item]) -> Self:
        """Code the items, leaving out any whose skeleton has another number of joints than most."""
        work = partial(_coded, self._recipe, self._ridges, window_quota(len(items)))
        found = []
        for item, outcome in self.job.each("Reading skeletons", work, items):
            if isinstance(outcome, str):
                self.job.progress.fault(outcome)
            else:
                found.append((item, outcome.joints, list(map(self._write, outcome.windows))))
        self._joints = self._joints or mode([joints for _, joints, _ in found] or [0])
        for item, joints, windows in found:
            if joints != self._joints:
                self.job.progress.fault(f"{item.path}: has {joints} joints, not {self._joints}")
                continue
            self.items.append(item)
            self._rows.append(range(len(self._windows), len(self._windows) + len(windows)))
            self._windows += windows
        return self

    def close(self) -> None:
        self._scratch.close()

    def _write(self, channels: list[Floats]) -> _Window:
        return {
            (channel, ridge): self._scratch.write(code)
            for channel, codes in enumerate(channels)
            for ridge, code in zip(self._ridges[channel], codes, strict=True)
        }

    def _codes(self, rows: Integers | list[int], versions: list[_Version]) -> Floats:
        length = sum(self._windows[0][version].shape[0] for version in versions)
        codes = np.empty((len(rows), length), np.float32)
        for row, code in zip(rows, codes, strict=True):
            parts = [self._scratch.read(self._windows[row][version]) for version in versions]
            np.concatenate(parts, out=code)
        return codes

    def _shared_products(self, rows: Integers, version: _Version) -> Floats:
        """Give the inner products between the codes of some windows.

        No code depends on what is learned, so they are multiplied once for all the folds. That
        saves a third of the time and of the memory of training on thousands of sequences.
        """
        with self._lock:
            if version not in self._products:
                codes = self._codes(np.arange(len(self._windows)), [version])
                self._products[version] = self._scratch.write(codes @ codes.T)
        return self._scratch.read(self._products[version]).take(rows, 0).take(rows, 1)

    def fit(self, chosen: list[int]) -> ActionLabeller:
        rows = np.concatenate([self._rows[number] for number in chosen])
        classes, examples = examples_of(
            [self.items[number] for number in chosen],
            [len(self._rows[number]) for number in chosen],
        )
        some = balanced_sample(examples.labels, _MOST_FOR_RIDGE)

        def loss(channel: int, ridge: float) -> float:
            codes = self._codes(rows[some], [(channel, ridge)])
            return rbf_loss(codes, examples.labels[some], examples.groups[some])

        ridges = [
            min(choices, key=partial(loss, channel)) if len(choices) > 1 else choices[0]
            for channel, choices in enumerate(self._ridges)
        ]
        versions = list(enumerate(ridges))
        blocks = [
            Block(spec.name, self._windows[0][version].shape[0], spec.weight)
            for version, spec in zip(versions, self._recipe.channels, strict=True)
        ]

        def products(indices: Integers) -> Iterator[Floats]:
            return (self._shared_products(rows[indices], version) for version in versions)

        classifier = fit_classifier(
            self._recipe.classifier,
            lambda indices: self._codes(rows[indices], versions),
            examples,
            blocks,
            products if len(self._windows) <= MOST_EXEMPLARS else None,
        )
        return ActionLabeller(self._recipe, classes, self._joints, ridges, classifier)

    def judge(self, labeller: ActionLabeller, numbers: Sequence[int]) -> list[Verdict]:
        rows = (row for number in numbers for row in self._rows[number])
        versions = list(enumerate(labeller.ridges))
        judged = labeller.judge(self._codes([row], versions)[0] for row in rows)
        return [
            self.items[number].verdict(labeller.classes, islice(judged, len(self._rows[number])))
            for number in numbers
        ]


class ActionTask(Task[ActionRecipe, ActionLabeller]):
    recipe_type, labeller_type = ActionRecipe, ActionLabeller
    takes = frozenset()

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        return "action"

    def items(self, data: Path) -> list[Item]:
        def seconds(path: Path) -> float:
            return len(read_skeleton(path, self.recipe.rate)) / self.recipe.rate

        return load_items(data, ActionLabeller.suffixes, self.options.untrimmed, seconds)

    def study(self, items: list[Item], job: Job) -> ActionStudy:
        return ActionStudy(self.recipe, job, None).read(items)

    def test(self, labeller: ActionLabeller, items: list[Item], job: Job) -> list[Verdict]:
        with closing(ActionStudy(self.recipe, job, labeller).read(items)) as study:
            return study.judge(labeller, range(len(study.items)))
