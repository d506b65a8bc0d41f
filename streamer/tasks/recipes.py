"""Finding a recipe, by name or file, for any task."""

from pathlib import Path
from typing import TypeAlias

import msgspec

from streamer.analysis.recipe import Recipe
from streamer.errors import StreamerError
from streamer.labels import check_task
from streamer.tasks.action.labeller import ActionRecipe
from streamer.tasks.face.labeller import FaceRecipe
from streamer.tasks.pose.labeller import PoseRecipe
from streamer.userfiles import read_toml, shipped
from streamer.video import skeletons
from streamer.video.folders import MEDIA_SUFFIXES

AnyRecipe: TypeAlias = Recipe | FaceRecipe | PoseRecipe | ActionRecipe

_SHAPES: dict[str, type[AnyRecipe]] = {
    "face": FaceRecipe,
    "pose": PoseRecipe,
    "action": ActionRecipe,
}
_DEFAULTS = {"scene": "fast"}


class _Heading(msgspec.Struct):
    task: str | None = None


def load_recipe(name_or_file: str | None, task: str | None = None) -> AnyRecipe:
    """With no name, the task's default. A recipe that names its task needs no `task`."""
    task = check_task(task)
    named = {
        path.stem: path
        for path in sorted(shipped("configs").glob("*.toml"))
        if "." not in path.stem
    }
    name = name_or_file or _DEFAULTS.get(task or "scene", str(task))
    path = named.get(name.lower(), Path(name))
    if not path.exists():
        raise StreamerError(f"{path}: no such file, and not one of the recipes {', '.join(named)}")
    meant = read_toml(path, _Heading, _is_word).task or (
        "scene" if path in named.values() else task or "scene"
    )
    if task and meant != task:
        raise StreamerError(f"{name}: a recipe for the {meant} task, not for {task}")
    return read_toml(path, _SHAPES.get(meant, Recipe), _is_word)


def _is_word(key: str) -> bool:
    return key not in {"name", "backbone"}


def suffixes_for(recipe: AnyRecipe) -> frozenset[str]:
    """Of the files that a recipe reads."""
    return skeletons.SUFFIXES if isinstance(recipe, ActionRecipe) else MEDIA_SUFFIXES
