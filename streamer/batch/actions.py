"""Training and testing the action task."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from statistics import mode
from typing import NamedTuple, TypeAlias

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.batch.dataset import Item
from streamer.batch.describing import window_quota
from streamer.batch.fitting import examples_of
from streamer.batch.progress import Progress
from streamer.batch.reading import Drawn
from streamer.batch.spool import Spool, Stored
from streamer.batch.workers import Workers
from streamer.descriptors.representations import RIDGES
from streamer.errors import InputError
from streamer.learn.choosing import rbf_loss
from streamer.learn.classifiers import fit_classifier
from streamer.learn.machine_fitting import balanced_sample
from streamer.learn.report import Verdict
from streamer.learn.ridge import Block
from streamer.tasks.action import ActionLabeller, ActionRecipe
from streamer.threads import one_blas_thread
from streamer.video.skeletons import read_skeleton

_MOST_FOR_RIDGE = 600

_Window: TypeAlias = dict[tuple[int, float], Stored]
"""Its codes, by channel and ridge."""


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
    drawn, channels = Drawn[slice](quota), list(zip(recipe.channels, ridges, strict=True))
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
        self._recipe, self._spool = recipe, Spool()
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
        self.items, self._windows = list(windows), list(windows.values())

    def close(self) -> None:
        self._spool.close()

    def _write(self, channels: list[Floats]) -> _Window:
        return {
            (channel, ridge): self._spool.write(code)
            for channel, codes in enumerate(channels)
            for ridge, code in zip(self._ridges[channel], codes, strict=True)
        }

    def _code(self, window: _Window, ridges: list[float]) -> Floats:
        return np.concatenate([self._spool.read(window[key]) for key in enumerate(ridges)])

    def fit(self, chosen: list[int]) -> ActionLabeller:
        windows = [window for number in chosen for window in self._windows[number]]
        classes, examples = examples_of(
            [self.items[number] for number in chosen],
            [len(self._windows[number]) for number in chosen],
        )
        some = balanced_sample(examples.labels, _MOST_FOR_RIDGE)

        def loss(channel: int, ridge: float) -> float:
            codes = np.stack([self._spool.read(windows[i][channel, ridge]) for i in some])
            return rbf_loss(codes, examples.labels[some], examples.groups[some])

        ridges = [
            min(choices, key=partial(loss, channel)) if len(choices) > 1 else choices[0]
            for channel, choices in enumerate(self._ridges)
        ]
        blocks = [
            Block(spec.name, windows[0][channel, ridges[channel]].shape[0], spec.weight)
            for channel, spec in enumerate(self._recipe.channels)
        ]

        def encode(indices: Integers) -> Floats:
            return np.stack([self._code(windows[i], ridges) for i in indices])

        classifier = fit_classifier(self._recipe.classifier, encode, examples, blocks)
        return ActionLabeller(self._recipe, classes, self._joints, ridges, classifier)

    def judge(self, labeller: ActionLabeller, numbers: Sequence[int]) -> list[Verdict]:
        windows = (window for number in numbers for window in self._windows[number])
        judged = labeller.judge(self._code(window, labeller.ridges) for window in windows)
        return [
            self.items[number].verdict(labeller.classes, islice(judged, len(self._windows[number])))
            for number in numbers
        ]
