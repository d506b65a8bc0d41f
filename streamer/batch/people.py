"""Training and testing the face and pose tasks, and editing galleries."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from streamer.arrays import Floats, Integers, Pixels, batched
from streamer.batch.dataset import Item
from streamer.batch.portraits import Framing
from streamer.batch.progress import Progress
from streamer.batch.spool import Spool, Stored
from streamer.batch.workers import Workers
from streamer.errors import InputError, StreamerError
from streamer.faces.augmentation import degraded
from streamer.faces.detection import detector
from streamer.faces.signatures import Signature
from streamer.labels import UNKNOWN, label_key
from streamer.learn.radial import RadialClassifier
from streamer.learn.report import Verdict
from streamer.learn.ridge import Examples
from streamer.tasks.face import FaceLabeller, FaceRecipe, face_crop
from streamer.tasks.pose import (
    Head,
    HeadCoder,
    PoseLabeller,
    PoseRecipe,
    head_crop,
    head_points,
    mirror_order,
)
from streamer.tasks.sightings import Sighting

log = logging.getLogger(__name__)

_MOST_POSE_EXAMPLES = 20_000
_MOST_ENROLLED = 200
"""Crops looked at for one item's templates."""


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
        self.cropped = framing.cropped
        self._spool = Spool()
        self._windows = []
        with progress.stage("Finding faces", len(items)) as advance:
            for item, found in zip(items, workers.map(framing.portraits, items), strict=True):
                for fault in found.faults:
                    progress.fault(fault)
                for reason in found.skipped:
                    log.warning("%s", reason)
                if found.windows or found.skipped:
                    self.items.append(item)
                    self._windows.append(
                        [list(map(self._spool.write, each)) for each in found.windows]
                    )
                advance(1)

    def close(self) -> None:
        self._spool.close()

    def crops(self, item: int, most: int) -> list[Pixels]:
        """Spread evenly over the item."""
        stored = [each for window in self._windows[item] for each in window]
        places = np.linspace(0, len(stored) - 1, min(len(stored), most)).round().astype(int)
        return [self._spool.read(stored[place]) for place in places]

    def judge(self, labeller: FaceLabeller | PoseLabeller, numbers: Sequence[int]) -> list[Verdict]:
        keep = labeller.signature.template if isinstance(labeller, FaceLabeller) else Head
        windows: Iterator[list[Any]] = (
            [keep(self._spool.read(crop)) for crop in window]
            for number in numbers
            for window in self._windows[number]
        )
        judged = chain.from_iterable(map(labeller.judge, batched(windows)))
        return [
            self.items[number].verdict(labeller.classes, islice(judged, len(self._windows[number])))
            for number in numbers
        ]


def templates_of(data: Cropped, signature: Signature, chosen: list[int]) -> dict[str, Floats]:
    people: defaultdict[str, list[Floats]] = defaultdict(list)
    for number in chosen:
        if (name := data.items[number].label) != UNKNOWN:
            people[name] += map(signature.template, data.crops(number, _MOST_ENROLLED))
    return {name: np.stack(templates) for name, templates in people.items() if templates}


def fit_gallery(
    data: Cropped, recipe: FaceRecipe, signature: Signature, chosen: list[int]
) -> FaceLabeller:
    if not (templates := templates_of(data, signature, chosen)):
        raise StreamerError("No usable face was found, so nobody can be enrolled")
    return FaceLabeller.fit(recipe, signature, templates, data.cropped)


def enrol(
    gallery: FaceLabeller, name: str, paths: list[Path], cropped: bool, progress: Progress
) -> FaceLabeller:
    """Add a person, or add to what is known of one."""
    if label_key(name) in {"", UNKNOWN}:
        raise StreamerError(f"{name!r} cannot be a person's name")
    name = known_name(gallery, name) or name.strip()
    items = [Item(path, name, name) for path in paths]
    data = Cropped(items, framing(gallery.recipe, gallery.signature, cropped), Workers(), progress)
    if not (fresh := templates_of(data, gallery.signature, list(range(len(data.items))))):
        raise InputError(f"No usable face of {name} was found; the gallery is unchanged")
    if name in gallery.templates:
        fresh[name] = np.concatenate([gallery.templates[name], fresh[name]])
    return gallery.with_templates(gallery.templates | fresh)


def known_name(gallery: FaceLabeller, name: str) -> str | None:
    return next((each for each in gallery.classes if label_key(each) == label_key(name)), None)


def pose_fitter(
    data: Cropped, recipe: PoseRecipe, progress: Progress
) -> Callable[[list[int]], PoseLabeller]:
    """Describes every crop, its mirror image and degraded copies once, for all the fits to come."""
    classes = sorted({item.label for item in data.items} - {UNKNOWN})
    mirror, rng = mirror_order(classes), np.random.default_rng(0)
    per_crop = (1 + recipe.copies) * (2 if mirror else 1)
    most = max(_MOST_POSE_EXAMPLES // (per_crop * len(data.items)), 1)
    stored: list[Stored] = []
    spool, names, owners, flips = Spool(), [], [], []
    with progress.stage("Describing heads", len(data.items)) as advance:
        for number, item in enumerate(data.items):
            for crop in data.crops(number, most) if item.label != UNKNOWN else []:
                sides = [(crop, item.label)]
                if mirror:
                    sides.append((crop[:, ::-1].copy(), classes[mirror[classes.index(item.label)]]))
                for side, (picture, name) in enumerate(sides):
                    copies = [picture, *(degraded(picture, rng) for _ in range(recipe.copies))]
                    stored += map(spool.write, head_points(copies))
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
            return np.stack([spool.read(stored[index]) for index in kept[indices]])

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
