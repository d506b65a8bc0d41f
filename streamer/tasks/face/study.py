"""Making and editing galleries."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.errors import InputError, StreamerError
from streamer.faces.augmentation import degraded
from streamer.faces.signatures import Signature
from streamer.jobs.progress import Progress
from streamer.jobs.workers import Workers
from streamer.labels import UNKNOWN, label_key
from streamer.tasks.cropped_items import Cropped, framing
from streamer.tasks.face.labeller import MOST_TEMPLATES, FaceLabeller, FaceRecipe, varied

_MOST_ENROLLED = 200
"""Crops looked at for one item's templates."""


def gallery_fitter(
    data: Cropped, recipe: FaceRecipe, signature: Signature
) -> Callable[[list[int]], FaceLabeller]:
    """Describes each item once, for all the fits to come."""

    @cache
    def templates_of(number: int) -> list[Floats]:
        return _templates(data, signature, number)

    def fit(chosen: list[int]) -> FaceLabeller:
        people: defaultdict[str, list[Floats]] = defaultdict(list)
        for number in chosen:
            if (name := data.items[number].label) != UNKNOWN and templates_of(number):
                people[name] += templates_of(number)
        if not people:
            raise StreamerError("No usable face was found, so nobody can be enrolled")
        templates = {name: np.stack(each) for name, each in people.items()}
        return FaceLabeller.fit(recipe, signature, templates, data.cropped)

    return fit


def _templates(data: Cropped, signature: Signature, number: int) -> list[Floats]:
    crops = data.crops(number, _MOST_ENROLLED)
    templates = list(map(signature.template, crops))
    if not (crops and data.is_filmed[number]):
        return templates
    # A clip shows one light and one camera. Degraded copies make it as varied as photos are.
    rng, half = np.random.default_rng(0), MOST_TEMPLATES // 2
    copies = [degraded(crops[place], rng) for place in rng.permutation(len(crops))[:half]]
    return [*varied(np.stack(templates), half), *map(signature.template, copies)]


def enrol(
    gallery: FaceLabeller, name: str, paths: list[Path], cropped: bool, progress: Progress
) -> FaceLabeller:
    """Add a person, or add to what is known of one."""
    if label_key(name) in {"", UNKNOWN}:
        raise StreamerError(f"{name!r} cannot be a person's name")
    name = known_name(gallery, name) or name.strip()
    items = [Item(path, name, name) for path in paths]
    data = Cropped(items, framing(gallery.recipe, gallery.signature, cropped), Workers(), progress)
    fresh = [
        each for n in range(len(data.items)) for each in _templates(data, gallery.signature, n)
    ]
    if not fresh:
        raise InputError(f"No usable face of {name} was found; the gallery is unchanged")
    templates = np.stack([*gallery.templates.get(name, ()), *fresh])
    return gallery.with_templates(gallery.templates | {name: templates})


def known_name(gallery: FaceLabeller, name: str) -> str | None:
    return next((each for each in gallery.classes if label_key(each) == label_key(name)), None)
