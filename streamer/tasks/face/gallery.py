"""Editing a gallery's file, one person at a time."""

from contextlib import closing
from pathlib import Path

import numpy as np

from streamer.datasets.items import Item
from streamer.errors import InputError, StreamerError
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN, clean_label, label_key
from streamer.tasks.face.labeller import FaceLabeller, FaceRecipe, signature_of
from streamer.tasks.face.task import item_templates, read_faces
from streamer.tasks.model import Model
from streamer.userfiles import editing


def load_gallery(path: Path) -> tuple[Model, FaceLabeller]:
    model = Model.load(path)
    if not isinstance(model.labeller, FaceLabeller):
        raise StreamerError(f"{path}: a {model.task} model, not a gallery of faces")
    return model, model.labeller


def add_person(
    path: Path, name: str, sources: list[Path], cropped: bool, backbone: Path | None, job: Job
) -> list[str]:
    """Enrol a person, or add to what is known of one, and give the gallery's names.

    The gallery is made if there is none.
    """
    if label_key(name := clean_label(name)) == UNKNOWN:
        raise StreamerError(f"{name!r} cannot be a person's name")
    with editing(path):
        if not path.exists():
            model = Model(gallery := FaceLabeller.fit(FaceRecipe(), signature_of(backbone), {}))
        elif backbone:
            raise StreamerError(
                f"{path}: exists, and its templates cannot move to another --backbone"
            )
        else:
            model, gallery = load_gallery(path)
        name, signature = _known_name(gallery, name) or name, gallery.signature
        items = [Item(source, name, name) for source in sources]
        with closing(read_faces(items, gallery.recipe, signature, cropped, job)) as data:
            fresh = [t for n in range(len(data.items)) for t in item_templates(data, signature, n)]
        if not fresh:
            raise InputError(f"No usable face of {name} was found; the gallery is unchanged")
        templates = np.stack([*gallery.templates.get(name, ()), *fresh])
        gallery = gallery.with_templates(gallery.templates | {name: templates})
        Model(gallery, crop=model.crop).save(path)
    return gallery.classes


def remove_person(path: Path, name: str) -> list[str]:
    """Remove all that was stored about a person, and give the names that are left."""
    with editing(path):
        model, gallery = load_gallery(path)
        if (known := _known_name(gallery, name)) is None:
            raise StreamerError(f"{path}: holds nobody named {name}")
        others = {other: each for other, each in gallery.templates.items() if other != known}
        Model(gallery.with_templates(others), crop=model.crop).save(path)
    return list(others)


def _known_name(gallery: FaceLabeller, name: str) -> str | None:
    return next((each for each in gallery.classes if label_key(each) == label_key(name)), None)
