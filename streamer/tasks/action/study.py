"""Training and testing the action task."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice, pairwise
from statistics import mode
from typing import NamedTuple, TypeAlias

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir
from streamer.descriptors.representations import RIDGES
from streamer.errors import InputError
from streamer.jobs.progress import Progress
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.jobs.workers import Workers
from streamer.learn.choosing import rbf_loss
from streamer.learn.classifiers import fit_classifier
from streamer.learn.machine_fitting import MOST_EXEMPLARS, balanced_sample
from streamer.learn.report import Verdict
from streamer.learn.ridge import Block
from streamer.tasks.action.labeller import ActionLabeller, ActionRecipe
from streamer.tasks.scene.describing import window_quota
from streamer.tasks.scene.fitting import examples_of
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
    """Or why it cannot be read."""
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


class Sequences:
    """The readable items, and on disk their windows' codes at every ridge that may be wanted."""

    def __init__(
        self,
        items: list[Item],
        recipe: ActionRecipe,
        workers: Workers,
        progress: Progress,
        taught: ActionLabeller | None = None,
    ) -> None:
        self._recipe, self._scratch = recipe, ScratchFile()
        fixed = taught.ridges if taught else [spec.ridge for spec in recipe.channels]
        self._ridges: list[Sequence[float]] = [[ridge] if ridge else RIDGES for ridge in fixed]
        outcomes = workers.map(
            partial(_coded, recipe, self._ridges, window_quota(len(items))), items
        )
        joints, windows = {}, {}
        with progress.stage("Reading skeletons", len(items)) as advance:
            for item, outcome in zip(items, outcomes, strict=True):
                if isinstance(outcome, str):
                    progress.fault(outcome)
                else:
                    joints[item] = outcome.joints
                    windows[item] = list(map(self._write, outcome.windows))
                advance(1)
        self._joints = taught.joints if taught else mode(joints.values() or [0])
        for item, count in joints.items():
            if count != self._joints:
                progress.fault(f"{item.path}: has {count} joints, not {self._joints}")
                del windows[item]
        self.items = list(windows)
        self._windows = [window for each in windows.values() for window in each]
        ends = accumulate(map(len, windows.values()), initial=0)
        self._rows = [range(*pair) for pair in pairwise(ends)]
        """Of each item's windows."""
        self._products, self._lock = dict[_Version, Stored](), threading.Lock()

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
        """No code depends on what is learned, so one matrix serves every fold."""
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
