"""The user's own clips, which a model was first trained on. They are read and never changed."""

import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.labels import BACKGROUND, label_key
from streamer.tasks.task import Options, Task
from streamer.userfiles import file_stamp
from streamer.video.folders import is_hidden, media_files


@dataclass(frozen=True, eq=False)
class OwnClips:
    folder: Path | None = None
    items: Mapping[str, Item] = field(default_factory=dict)
    """By an id that lasts while a clip keeps its place in the folder, and its label there."""
    untrimmed: bool = False
    fault: str | None = None


NO_CLIPS = OwnClips()


def folder_stamp(folder: Path) -> tuple[str, ...]:
    """Give something that changes when a clip joins or leaves a class, or an index is saved."""
    inner = [each for outer in _folders_in(folder) for each in (outer, *_folders_in(outer))]
    return tuple(file_stamp(path / name) for path in (folder, *inner) for name in ("", "index.csv"))


def _folders_in(folder: Path) -> list[Path]:
    """A page asks again and again, so this does not look at each file."""
    try:
        with os.scandir(folder) as found:
            return [path for each in found if each.is_dir() and not is_hidden(path := Path(each))]
    except OSError:
        return []  # reading the clips will say why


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
    best, most = NO_CLIPS, 0
    for place in filter(_holds_footage, places):
        found = read_own_clips(place, task, BACKGROUND in mine)
        if found.fault and (place == folder or (place / "index.csv").exists()):
            return best if most else found
        if (shared := len(mine & {label_key(i.label) for i in found.items.values()})) > most:
            best, most = found, shared
    unwanted = foreign - mine
    return replace(
        best, items={key: i for key, i in best.items.items() if label_key(i.label) not in unwanted}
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
