"""How a pose model is learned."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from streamer.analysis.tracks import Sighting
from streamer.arrays import Floats, Integers, Pixels
from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.faces import crops
from streamer.faces.augmentation import degraded
from streamer.jobs.job import Job
from streamer.jobs.scratch import Stored
from streamer.labels import UNKNOWN
from streamer.learn.radial import RadialClassifier
from streamer.learn.report import Verdict
from streamer.learn.ridge import Examples
from streamer.tasks.cropped_items import CroppedItems, CropStudy
from streamer.tasks.face_crops import Cropper
from streamer.tasks.pose.labeller import (
    HeadCoder,
    PoseLabeller,
    PoseRecipe,
    head_points,
    mirror_order,
)
from streamer.tasks.task import Options, Task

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


def _examples(data: CroppedItems, recipe: PoseRecipe, job: Job) -> Iterator[_Example]:
    """Describe every crop, its mirror image and their degraded copies, once for all the fits."""
    classes = sorted({item.label for item in data.items} - {UNKNOWN})
    mirror, rng = mirror_order(classes), np.random.default_rng(0)
    per_crop = (1 + recipe.copies) * (2 if mirror else 1)
    most = max(_MOST_EXAMPLES // (per_crop * max(len(data.items), 1)), 1)
    with job.progress.stage("Describing heads", len(data.items)) as advance:
        for number, item in enumerate(data.items):
            for crop in data.crops(number, most) if item.label != UNKNOWN else []:
                sides = [(crop, item.label)]
                if mirror:
                    sides.append((crop[:, ::-1].copy(), classes[mirror[classes.index(item.label)]]))
                for side, (picture, name) in enumerate(sides):
                    copies = [picture, *(degraded(picture, rng) for _ in range(recipe.copies))]
                    for points in head_points(copies):
                        yield _Example(data.scratch.write(points), name, number, side == 1)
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
        classifier = RadialClassifier.fit(
            lambda some: coder.codes(points(some), mirrored[some]), Examples(labels, items, groups)
        )
        return PoseLabeller(
            self._recipe, taught.tolist(), coder.codebook, classifier, self.data.cropped
        )


def pose_study(data: CroppedItems, recipe: PoseRecipe, job: Job) -> PoseStudy:
    return PoseStudy(data, job, recipe, list(_examples(data, recipe, job)))


class PoseTask(Task[PoseRecipe, PoseLabeller]):
    recipe_type, labeller_type = PoseRecipe, PoseLabeller
    takes = frozenset({"cropped", "crop"})

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        return "pose"

    def study(self, items: list[Item], job: Job) -> PoseStudy:
        data = read_heads(items, self.recipe, bool(self.options.cropped), job)
        return pose_study(data, self.recipe, job)

    def test(self, labeller: PoseLabeller, items: list[Item], job: Job) -> list[Verdict]:
        cropped = labeller.cropped if self.options.cropped is None else self.options.cropped
        with closing(read_heads(items, self.recipe, cropped, job)) as data:
            return data.judge(labeller, range(len(data.items)))
