"""How a pose model is learned."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamer.analysis.tracks import Sighting
from streamer.arrays import Floats, Integers, Pixels
from streamer.datasets.items import HeadAngles, Item, load_items
from streamer.errors import StreamerError
from streamer.faces import crops
from streamer.faces.augmentation import degraded, in_another_room
from streamer.jobs.job import Job
from streamer.jobs.scratch import Stored
from streamer.labels import UNKNOWN
from streamer.learn.radial import RadialClassifier
from streamer.learn.report import Verdict
from streamer.learn.ridge import Examples
from streamer.tasks.cropped_items import CroppedItems, CropStudy
from streamer.tasks.face_crops import Cropper
from streamer.tasks.pose.angles import MIRRORED, PoseGrid
from streamer.tasks.pose.labeller import (
    HeadCoder,
    PoseLabeller,
    PoseRecipe,
    head_points,
    mirror_order,
)
from streamer.tasks.task import Options, Task

log = logging.getLogger(__name__)

_MOST_EXAMPLES = 20_000


def _head(sighting: Sighting) -> tuple[Pixels, None]:
    return crops.head(sighting.picture, sighting.face), None


def read_heads(items: list[Item], recipe: PoseRecipe, cropped: bool, job: Job) -> CroppedItems:
    return CroppedItems.read(items, Cropper(recipe, _head, cropped, False, job.runtime), job)


class _Example(NamedTuple):
    points: Stored
    label: str
    item: int
    is_mirrored: bool
    angles: tuple[float, ...] | None
    """The item's yaw and pitch, before any mirror."""


def _copies(crop: Pixels, count: int, has_angles: bool, rng: np.random.Generator) -> list[Pixels]:
    """Heads are rolled only where angles are taught, since other classes may be about the roll."""
    moved = (in_another_room(crop, rng) if has_angles and n % 2 else crop for n in range(count))
    return [degraded(each, rng) for each in moved]


def _examples(
    data: CroppedItems, angles: HeadAngles, recipe: PoseRecipe, job: Job
) -> Iterator[_Example]:
    """Describe every crop, its mirror image and their degraded copies, once for all the fits."""
    classes = sorted({item.label for item in data.items} - {UNKNOWN})
    mirror, rng = mirror_order(classes), np.random.default_rng(0)
    per_crop = (1 + recipe.copies) * (2 if mirror else 1)
    most = max(_MOST_EXAMPLES // (per_crop * max(len(data.items), 1)), 1)
    with job.progress.stage("Describing heads", len(data.items)) as advance:
        for number, item in enumerate(data.items):
            pose = angles.get((item.path, item.start))
            for crop in data.crops(number, most) if item.label != UNKNOWN else []:
                sides = [(crop, item.label)]
                if mirror:
                    sides.append((crop[:, ::-1].copy(), classes[mirror[classes.index(item.label)]]))
                for side, (picture, name) in enumerate(sides):
                    copies = [picture, *_copies(picture, recipe.copies, bool(pose), rng)]
                    for points in head_points(copies):
                        yield _Example(data.scratch.write(points), name, number, side == 1, pose)
            advance(1)


class PoseStudy(CropStudy[PoseLabeller]):
    def __init__(
        self, data: CroppedItems, job: Job, recipe: PoseRecipe, examples: list[_Example]
    ) -> None:
        super().__init__(data, job)
        self._recipe, self._examples = recipe, examples

    def fit(self, chosen: list[int]) -> PoseLabeller:
        numbers = np.flatnonzero(np.isin([each.item for each in self._examples], chosen))
        numbers = np.sort(np.random.default_rng(0).permutation(numbers)[:_MOST_EXAMPLES])
        kept = [self._examples[number] for number in numbers]
        taught, labels = np.unique([each.label for each in kept], return_inverse=True)
        if len(taught) < 2:
            raise StreamerError("Faces were found for fewer than two classes")

        def points(indices: Integers) -> Floats:
            return np.stack([self.data.scratch.read(kept[index].points) for index in indices])

        sample = points(np.random.default_rng(1).permutation(len(kept))[:300])
        coder = HeadCoder.fit(self._recipe.coder, sample)
        items = np.array([each.item for each in kept])
        mirrored = np.array([each.is_mirrored for each in kept])
        groups = np.unique([item.group for item in self.items], return_inverse=True)[1][items]
        grid = likenesses = None
        if all(each.angles for each in kept):
            angles = np.array([each.angles for each in kept])
            angles[mirrored] *= MIRRORED
            grid = PoseGrid.covering(angles)
            likenesses = grid.likenesses(angles)
        classifier = RadialClassifier.fit(
            lambda some: coder.codes(points(some), mirrored[some]),
            Examples(labels, items, groups),
            likenesses,
        )
        return PoseLabeller(
            self._recipe, taught.tolist(), coder.codebook, classifier, self.data.cropped, grid
        )


def pose_study(data: CroppedItems, angles: HeadAngles, recipe: PoseRecipe, job: Job) -> PoseStudy:
    return PoseStudy(data, job, recipe, list(_examples(data, angles, recipe, job)))


class PoseTask(Task[PoseRecipe, PoseLabeller]):
    recipe_type, labeller_type = PoseRecipe, PoseLabeller
    takes = frozenset({"cropped", "crop"})

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        return "pose"

    @cached_property
    def _angles(self) -> HeadAngles:
        return {}

    def items(self, data: Path) -> list[Item]:
        return load_items(data, untrimmed=self.options.untrimmed, angles=self._angles)

    def study(self, items: list[Item], job: Job) -> PoseStudy:
        taught = (item for item in items if item.label != UNKNOWN and not item.is_test)
        bare = [item for item in taught if (item.path, item.start) not in self._angles]
        if bare and self._angles:
            log.warning("%s lacks a yaw or a pitch, so the model will give no angles", bare[0].path)
        data = read_heads(items, self.recipe, bool(self.options.cropped), job)
        return pose_study(data, {} if bare else self._angles, self.recipe, job)

    def test(self, labeller: PoseLabeller, items: list[Item], job: Job) -> list[Verdict]:
        cropped = labeller.cropped if self.options.cropped is None else self.options.cropped
        with closing(read_heads(items, self.recipe, cropped, job)) as data:
            return data.judge(labeller, range(len(data.items)))
