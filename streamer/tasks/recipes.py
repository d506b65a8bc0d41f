"""Finding a recipe of any task, by its name or its file."""

from pathlib import Path

import msgspec

from streamer.analysis.recipe import Recipe
from streamer.errors import StreamerError
from streamer.tasks.registry import DEFAULT_TASK, task_named
from streamer.userfiles import read_toml, shipped


class _Heading(msgspec.Struct):
    task: str | None = None


def load_recipe(name_or_file: str, task: str | None = None) -> Recipe:
    """Read a recipe, refusing one of another task than `task`.

    A user's file that names no task is taken to be of `task`, or else of the default task.
    """
    named = {
        path.stem: path
        for path in sorted(shipped("configs").glob("*.toml"))
        if "." not in path.stem
    }
    path = named.get(name_or_file.lower(), Path(name_or_file))
    if not path.exists():
        raise StreamerError(f"{path}: no such file, and not one of the recipes {', '.join(named)}")
    assumed = DEFAULT_TASK if path in named.values() else task or DEFAULT_TASK
    meant = read_toml(path, _Heading, _is_word).task or assumed
    if task and meant != task:
        raise StreamerError(f"{name_or_file}: a recipe for the {meant} task, not for {task}")
    return read_toml(path, task_named(meant).recipe_type, _is_word)


def _is_word(key: str) -> bool:
    return key not in {"name", "backbone"}
