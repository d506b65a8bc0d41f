"""The face crops of all labelled items, found once and kept on disk, for the face and pose tasks."""

import logging
from collections.abc import Sequence
from itertools import chain, islice
from typing import Self, TypeVar

import numpy as np

from streamer.analysis.tracks import TrackLabeller
from streamer.arrays import Pixels, batched
from streamer.datasets.items import Item
from streamer.faces.detection import detector
from streamer.jobs.job import Job
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.learn.report import Verdict
from streamer.tasks.face_crops import Cropper
from streamer.tasks.task import Study

log = logging.getLogger(__name__)

L = TypeVar("L", bound=TrackLabeller)


class CroppedItems:
    """The readable items and their crops. An item with no usable face has no windows."""

    def __init__(self, cropped: bool) -> None:
        self.cropped = cropped
        """Whether the stills were crops already."""
        self.items: list[Item] = []
        self.is_filmed: list[bool] = []
        """For each item, whether all its crops are from clips."""
        self.scratch = ScratchFile()
        self._windows: list[list[list[Stored]]] = []

    @classmethod
    def read(cls, items: list[Item], cropper: Cropper, job: Job) -> Self:
        if not cropper.cropped:
            detector(job.runtime.detector)  # fetched once, here, or refused before any work
        data = cls(cropper.cropped)
        for item, found in job.each("Finding faces", cropper.item_crops, items):
            job.progress.fault(*found.faults)
            for reason in found.skipped:
                log.warning("%s", reason)
            if found.windows or found.skipped:
                data.items.append(item)
                data.is_filmed.append(found.is_filmed)
                data._windows.append([list(map(data.scratch.write, w)) for w in found.windows])
        return data

    def close(self) -> None:
        self.scratch.close()

    def crops(self, item: int, most: int) -> list[Pixels]:
        """Give at most so many crops, spread evenly over the item."""
        stored = [each for window in self._windows[item] for each in window]
        places = np.linspace(0, len(stored) - 1, min(len(stored), most)).round().astype(int)
        return [self.scratch.read(stored[place]) for place in places]

    def judge(self, labeller: TrackLabeller, numbers: Sequence[int]) -> list[Verdict]:
        windows = (
            [labeller.describe(self.scratch.read(crop)) for crop in window]
            for number in numbers
            for window in self._windows[number]
        )
        judged = chain.from_iterable(map(labeller.judge, batched(windows)))
        return [
            self.items[number].verdict(labeller.classes, islice(judged, len(self._windows[number])))
            for number in numbers
        ]


class CropStudy(Study[L]):
    def __init__(self, data: CroppedItems, job: Job) -> None:
        super().__init__(data.items, job)
        self.data = data

    def judge(self, labeller: L, numbers: list[int]) -> list[Verdict]:
        return self.data.judge(labeller, numbers)

    def close(self) -> None:
        self.data.close()
