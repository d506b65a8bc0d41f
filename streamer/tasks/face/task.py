"""How a gallery is learned from a folder for each person."""

from collections import defaultdict
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import numpy as np

from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.faces.augmentation import degraded
from streamer.faces.signatures import Signature
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN
from streamer.learn.report import Verdict
from streamer.tasks.cropped_items import CroppedItems, CropStudy
from streamer.tasks.face.labeller import (
    MOST_TEMPLATES,
    FaceLabeller,
    FaceRecipe,
    face_crop,
    signature_of,
    varied,
)
from streamer.tasks.face_crops import Cropper
from streamer.tasks.task import Options, Task

_MOST_ENROLLED = 200
"""Crops looked at for one item's templates."""


def read_faces(
    items: list[Item], recipe: FaceRecipe, signature: Signature, cropped: bool, job: Job
) -> CroppedItems:
    cropper = Cropper(recipe, partial(face_crop, signature), cropped, True, job.runtime)
    return CroppedItems.read(items, cropper, job)


def item_templates(data: CroppedItems, signature: Signature, number: int) -> list[Floats]:
    crops = data.crops(number, _MOST_ENROLLED)
    templates = list(map(signature.template, crops))
    if not (crops and data.is_filmed[number]):
        return templates
    # A clip shows one light and one camera. Degraded copies make it as varied as photos are.
    rng, half = np.random.default_rng(0), MOST_TEMPLATES // 2
    copies = [degraded(crops[place], rng) for place in rng.permutation(len(crops))[:half]]
    return [*varied(np.stack(templates), half), *map(signature.template, copies)]


class FaceStudy(CropStudy[FaceLabeller]):
    def __init__(
        self, data: CroppedItems, job: Job, recipe: FaceRecipe, signature: Signature
    ) -> None:
        super().__init__(data, job)
        self._recipe, self._signature = recipe, signature
        self._templates = cache(partial(item_templates, data, signature))

    def fit(self, chosen: list[int]) -> FaceLabeller:
        people: defaultdict[str, list[Floats]] = defaultdict(list)
        for number in chosen:
            if (name := self.items[number].label) != UNKNOWN and self._templates(number):
                people[name] += self._templates(number)
        if not people:
            raise StreamerError("No usable face was found, so nobody can be enrolled")
        templates = {name: np.stack(each) for name, each in people.items()}
        return FaceLabeller.fit(self._recipe, self._signature, templates, self.data.cropped)


class FaceTask(Task[FaceRecipe, FaceLabeller]):
    recipe_type, labeller_type = FaceRecipe, FaceLabeller
    least_classes = 1
    takes = frozenset({"codebook", "backbone", "cropped", "crop"})

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        return "face"

    def study(self, items: list[Item], job: Job) -> FaceStudy:
        backbone = Path(self.options.backbone) if self.options.backbone else None
        signature = self.lender.signature if self.lender else signature_of(backbone)
        data = read_faces(items, self.recipe, signature, bool(self.options.cropped), job)
        return FaceStudy(data, job, self.recipe, signature)

    def test(self, labeller: FaceLabeller, items: list[Item], job: Job) -> list[Verdict]:
        cropped = labeller.cropped if self.options.cropped is None else self.options.cropped
        with closing(read_faces(items, self.recipe, labeller.signature, cropped, job)) as data:
            return data.judge(labeller, range(len(data.items)))
