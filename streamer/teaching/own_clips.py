"""The user's own clips, which a model was first trained on. They are read and never changed."""

import hashlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.labels import BACKGROUND, label_key
from streamer.tasks.task import Options, Task
from streamer.userfiles import file_errors, file_stamp
from streamer.video.folders import media_files, subfolders


class OwnClips(NamedTuple):
    folder: Path | None = None
    items: Mapping[str, Item] = {}
    """By an id that lasts while a clip keeps its place in the folder, and its label there."""
    untrimmed: bool = False
    fault: str | None = None


def folder_stamp(folder: Path) -> tuple[str, ...]:
    """Give something that changes when a clip joins or leaves a class, or an index is saved."""
    if not folder.is_dir():
        return (file_stamp(folder),)
    with file_errors(folder):
        inner = [each for outer in subfolders(folder) for each in (outer, *subfolders(outer))]
    return tuple(file_stamp(path / name) for path in (folder, *inner) for name in ("", "index.csv"))


def find_own_clips(
    folder: Path, name: str, task: Task[Any, Any], classes: list[str], foreign: set[str]
) -> OwnClips:
    """Find a model's clips in the subfolder that has its name, or else in the folder itself.

    `foreign` has the keys of the other models' names and classes, whose clips are left out.
    """
    mine = set(map(label_key, classes))
    is_ordinary = bool(task.labeller_type.ordinary_class)
    # Ordinary footage has no labels to be known by, so it cannot be told from another model's.
    places = [folder / name] + [folder] * (not (is_ordinary and foreign))
    best, most = OwnClips(), 0
    for place in filter(_holds_footage, places):
        found = read_own_clips(place, task, BACKGROUND in mine)
        if found.fault and (place == folder or (place / "index.csv").exists()):
            return best if most else found
        if (shared := len(mine & {label_key(i.label) for i in found.items.values()})) > most:
            best, most = found, shared
    unwanted = foreign - mine
    return best._replace(
        items={key: i for key, i in best.items.items() if label_key(i.label) not in unwanted}
    )


def _holds_footage(path: Path) -> bool:
    return (
        path.is_file()
        or (path / "index.csv").is_file()
        or bool(path.is_dir() and media_files(path))
    )


def read_own_clips(folder: Path, task: Task[Any, Any], has_background: bool = False) -> OwnClips:
    try:
        items = task.items(folder)
        if untrimmed := has_background and _marks_events(items):
            items = type(task)(task.recipe, Options(untrimmed=True), task.lender).items(folder)
    except StreamerError as error:
        return OwnClips(folder, fault=str(error))
    return OwnClips(folder, {_id_of(item, folder): item for item in items}, untrimmed)


def _marks_events(items: list[Item]) -> bool:
    """Whether the rows time events but never the background, as those for `--untrimmed` do."""
    timed = {label_key(item.label) for item in items if item.end < math.inf}
    return bool(timed) and BACKGROUND not in timed


def _id_of(item: Item, folder: Path) -> str:
    facts = (
        os.path.relpath(item.path, folder),
        label_key(item.label),
        item.start,
        item.end,
        item.crop,
    )
    return "own-" + hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
