"""The face crops of all labelled items, found once and kept on disk."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from streamer.analysis.tracks import Sighting
from streamer.arrays import Pixels, batched
from streamer.datasets.items import Item
from streamer.faces.detection import detector
from streamer.faces.signatures import Signature
from streamer.jobs.progress import Progress
from streamer.jobs.scratch import ScratchFile
from streamer.jobs.workers import Workers
from streamer.learn.report import Verdict
from streamer.tasks.face.labeller import FaceLabeller, FaceRecipe, face_crop
from streamer.tasks.face_crops import Framing
from streamer.tasks.pose.labeller import (
    Head,
    PoseLabeller,
    PoseRecipe,
    head_crop,
)

log = logging.getLogger(__name__)


def _flawless_head(sighting: Sighting) -> tuple[Pixels, None]:
    return head_crop(sighting), None


def framing(recipe: FaceRecipe | PoseRecipe, signature: Signature | None, cropped: bool) -> Framing:
    if not cropped:
        detector()  # fetched once, here, or refused before any work
    cut = partial(face_crop, signature) if signature else _flawless_head
    return Framing(recipe, cut, cropped, identifying=signature is not None)


class Cropped:
    """The readable items and their crops, kept on disk. One with no usable face has no windows."""

    def __init__(
        self, items: list[Item], framing: Framing, workers: Workers, progress: Progress
    ) -> None:
        self.items: list[Item] = []
        self.is_filmed: list[bool] = []
        """For each item, whether all its crops are from clips."""
        self.cropped = framing.cropped
        self._scratch = ScratchFile()
        self._windows = []
        with progress.stage("Finding faces", len(items)) as advance:
            for item, found in zip(items, workers.map(framing.portraits, items), strict=True):
                for fault in found.faults:
                    progress.fault(fault)
                for reason in found.skipped:
                    log.warning("%s", reason)
                if found.windows or found.skipped:
                    self.items.append(item)
                    self.is_filmed.append(found.is_filmed)
                    self._windows.append(
                        [list(map(self._scratch.write, each)) for each in found.windows]
                    )
                advance(1)

    def close(self) -> None:
        self._scratch.close()

    def crops(self, item: int, most: int) -> list[Pixels]:
        """Spread evenly over the item."""
        stored = [each for window in self._windows[item] for each in window]
        places = np.linspace(0, len(stored) - 1, min(len(stored), most)).round().astype(int)
        return [self._scratch.read(stored[place]) for place in places]

    def judge(self, labeller: FaceLabeller | PoseLabeller, numbers: Sequence[int]) -> list[Verdict]:
        keep = labeller.signature.template if isinstance(labeller, FaceLabeller) else Head
        windows: Iterator[list[Any]] = (
            [keep(self._scratch.read(crop)) for crop in window]
            for number in numbers
            for window in self._windows[number]
        )
        judged = chain.from_iterable(map(labeller.judge, batched(windows)))
        return [
            self.items[number].verdict(labeller.classes, islice(judged, len(self._windows[number])))
            for number in numbers
        ]
