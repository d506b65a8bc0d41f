"""Training the pose task."""

from collections.abc import Callable

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.errors import StreamerError
from streamer.faces.augmentation import degraded
from streamer.jobs.progress import Progress
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.labels import UNKNOWN
from streamer.learn.radial import RadialClassifier
from streamer.learn.ridge import Examples
from streamer.tasks.cropped_items import Cropped
from streamer.tasks.pose.labeller import (
    HeadCoder,
    PoseLabeller,
    PoseRecipe,
    head_points,
    mirror_order,
)

_MOST_POSE_EXAMPLES = 20_000


def pose_fitter(
    data: Cropped, recipe: PoseRecipe, progress: Progress
) -> Callable[[list[int]], PoseLabeller]:
    """Describes every crop, its mirror image and degraded copies once, for all the fits to come."""
    classes = sorted({item.label for item in data.items} - {UNKNOWN})
    mirror, rng = mirror_order(classes), np.random.default_rng(0)
    per_crop = (1 + recipe.copies) * (2 if mirror else 1)
    most = max(_MOST_POSE_EXAMPLES // (per_crop * len(data.items)), 1)
    stored: list[Stored] = []
    scratch, names, owners, flips = ScratchFile(), [], [], []
    with progress.stage("Describing heads", len(data.items)) as advance:
        for number, item in enumerate(data.items):
            for crop in data.crops(number, most) if item.label != UNKNOWN else []:
                sides = [(crop, item.label)]
                if mirror:
                    sides.append((crop[:, ::-1].copy(), classes[mirror[classes.index(item.label)]]))
                for side, (picture, name) in enumerate(sides):
                    copies = [picture, *(degraded(picture, rng) for _ in range(recipe.copies))]
                    stored += map(scratch.write, head_points(copies))
                    names += [name] * len(copies)
                    flips += [side == 1] * len(copies)
                    owners += [number] * len(copies)
            advance(1)

    def fit(chosen: list[int]) -> PoseLabeller:
        kept = np.flatnonzero(np.isin(owners, chosen))
        kept = np.sort(np.random.default_rng(0).permutation(kept)[:_MOST_POSE_EXAMPLES])
        taught, labels = np.unique(np.array(names)[kept], return_inverse=True)
        if len(taught) < 2:
            raise StreamerError("Faces were found for fewer than two classes")

        def points(indices: Integers) -> Floats:
            return np.stack([scratch.read(stored[index]) for index in kept[indices]])

        coder = HeadCoder.fit(
            recipe.coder, points(np.random.default_rng(1).permutation(len(kept))[:300])
        )
        items, mirrored = np.array(owners)[kept], np.array(flips)[kept]
        groups = np.unique([item.group for item in data.items], return_inverse=True)[1][items]
        classifier = RadialClassifier.fit(
            lambda some: coder.codes(points(some), mirrored[some]), Examples(labels, items, groups)
        )
        return PoseLabeller(recipe, taught.tolist(), coder.codebook, classifier, data.cropped)

    return fit
