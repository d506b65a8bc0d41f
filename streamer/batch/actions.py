"""Training and testing the action task."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.batch.dataset import Item
from streamer.batch.describing import window_quota
from streamer.batch.fitting import class_numbers
from streamer.batch.progress import Progress
from streamer.batch.reading import Drawn
from streamer.batch.spool import Spool, Stored
from streamer.descriptors.representations import RIDGES
from streamer.errors import InputError
from streamer.learn.choosing import rbf_loss
from streamer.learn.classifiers import fit_classifier
from streamer.learn.machine_fitting import balanced_sample
from streamer.learn.report import Verdict
from streamer.learn.ridge import Block, Examples
from streamer.tasks.action import ActionLabeller, ActionRecipe
from streamer.video.skeletons import read_skeleton

_MOST_FOR_RIDGE = 600


class Sequences:
    """The readable items and their windows, kept on disk."""

    def __init__(
        self, items: list[Item], recipe: ActionRecipe, progress: Progress, joints: int | None = None
    ) -> None:
        self._recipe, self._spool = recipe, Spool()
        read: dict[Item, list[Stored]] = {}
        for item in items:
            try:
                read[item] = self._windows_of(item, window_quota(len(items)))
            except InputError as error:
                progress.fault(str(error))
        counts = Counter(windows[0].shape[1] for windows in read.values())
        self._joints = joints or max(counts, key=counts.__getitem__, default=0)
        for item in [item for item, windows in read.items() if windows[0].shape[1] != self._joints]:
            progress.fault(
                f"{item.path}: has {read.pop(item)[0].shape[1]} joints, not {self._joints}"
            )
        self.items, self._windows = list(read), list(read.values())
        self._stored_code = cache(self._store_code)  # no code depends on the fold

    def _windows_of(self, item: Item, quota: int) -> list[Stored]:
        sequence = read_skeleton(item.path, self._recipe.rate)
        rate = self._recipe.rate
        drawn = Drawn[Floats](quota)
        sequence = sequence[round(item.start * rate) : round(min(item.end * rate, len(sequence)))]
        if not len(sequence):
            raise InputError(f"{item.path}: has no frames from {item.start:g} s on")
        for span in self._recipe.spans(len(sequence)):
            drawn.offer(sequence[span])
        return list(map(self._spool.write, drawn.kept()))

    def close(self) -> None:
        self._spool.close()

    def _store_code(self, window: Stored, channel: int, ridge: float) -> Stored:
        return self._spool.write(
            self._recipe.channels[channel].code(self._spool.read(window), ridge)
        )

    def fit(self, chosen: list[int]) -> ActionLabeller:
        windows = [window for number in chosen for window in self._windows[number]]
        owners = np.repeat(
            np.arange(len(chosen)), [len(self._windows[number]) for number in chosen]
        )
        numbers = class_numbers(self.items[number].label for number in chosen)
        labels = np.array([numbers[self.items[number].label] for number in chosen])[owners]
        groups = np.unique([self.items[number].group for number in chosen], return_inverse=True)[1][
            owners
        ]

        def codes(indices: Integers, channel: int, ridge: float) -> Floats:
            return np.stack(
                [self._spool.read(self._stored_code(windows[i], channel, ridge)) for i in indices]
            )

        def best_ridge(channel: int) -> float:
            some = balanced_sample(labels, _MOST_FOR_RIDGE)
            return min(
                RIDGES,
                key=lambda ridge: rbf_loss(codes(some, channel, ridge), labels[some], groups[some]),
            )

        ridges = [
            spec.ridge or best_ridge(channel) for channel, spec in enumerate(self._recipe.channels)
        ]
        blocks = [
            Block(spec.name, codes(np.zeros(1, int), channel, ridges[channel]).size, spec.weight)
            for channel, spec in enumerate(self._recipe.channels)
        ]

        def encode(indices: Integers) -> Floats:
            return np.hstack([codes(indices, *pair) for pair in enumerate(ridges)])

        classifier = fit_classifier(
            self._recipe.classifier, encode, Examples(labels, owners, groups), blocks
        )
        return ActionLabeller(self._recipe, list(numbers)[:-1], self._joints, ridges, classifier)

    def judge(self, labeller: ActionLabeller, numbers: Iterable[int]) -> list[Verdict]:
        return [
            self.items[number].verdict(
                labeller.classes, map(labeller.judge, map(self._spool.read, self._windows[number]))
            )
            for number in numbers
        ]
