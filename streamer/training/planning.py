"""Turning the options of `train` and `evaluate` into a task, or refusing those that conflict."""

import logging
from collections.abc import Iterable
from typing import Any

from streamer.errors import StreamerError
from streamer.labels import BACKGROUND, UNKNOWN, clean_label, label_key
from streamer.tasks.model import Model
from streamer.tasks.recipes import load_recipe
from streamer.tasks.registry import DEFAULT_TASK, check_task, task_named
from streamer.tasks.task import Options, Task

log = logging.getLogger(__name__)

_ONLY_FOR_SOME_TASKS = "codebook backbone finetune cropped crop background tolerance words".split()
_MOST_DESCRIBED = 1000


def descriptions(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Gather the texts of each class, under the first spelling of its name."""
    found: dict[str, list[str]] = {}
    spellings = {BACKGROUND: BACKGROUND}
    for name, text in pairs:
        name = spellings.setdefault(label_key(name), clean_label(name))
        if label_key(name) == UNKNOWN:
            raise StreamerError(
                "--words: `unknown` is what matches no description; use another name"
            )
        if not text.strip():
            raise StreamerError(f'--words: describe {name}, as in fire="flames and smoke"')
        found.setdefault(name, []).append(text)
    if len(found) > _MOST_DESCRIBED:
        raise StreamerError(f"--words: past the limit of {_MOST_DESCRIBED:,} classes")
    return found


def plan_training(options: Options) -> Task[Any, Any]:
    """Every option is either obeyed or refused, so that none is overruled in silence."""
    name, lender = check_task(options.task), None
    if options.epochs is not None and not options.finetune:
        raise StreamerError("--epochs is for --finetune")
    if options.tolerance is not None and not 0.1 <= options.tolerance <= 100:
        raise StreamerError(f"--tolerance must be from 0.1 to 100, not {options.tolerance:g}")
    if options.background and options.finetune:
        raise StreamerError("--background trains twice, which is too slow with --finetune")
    if options.codebook:
        if options.backbone or options.finetune:
            raise StreamerError(f"{options.codebook}: its codebooks fit only its own network")
        lender = Model.load(options.codebook).labeller
        _check_same_task(options.codebook, lender.task, name)
        if lender.is_tuned:
            log.warning(
                "%s: its network was fine-tuned, so figures on clips that it saw are too high",
                options.codebook,
            )
        name = lender.task
    recipe = load_recipe(options.recipe, name) if options.recipe else lender and lender.recipe
    name = name or (recipe.task if recipe else DEFAULT_TASK)
    task = _task_taking(name, options)
    if recipe is None:
        default = task.default_recipe(options)
        recipe = load_recipe(default, name) if default else task.recipe_type()
    return task(recipe, options, lender)


def plan_test(model: Model, options: Options) -> Task[Any, Any]:
    of_training = options.recipe, options.codebook, options.backbone, options.background
    has_number = (options.epochs, options.tolerance) != (None, None)
    if any(of_training) or options.finetune or options.words or has_number:
        raise StreamerError("--model is tested as it is: leave out the options of training")
    _check_same_task(model.path or model.name, model.task, check_task(options.task))
    return _task_taking(model.task, options)(model.labeller.recipe, options)


def _check_same_task(model: object, task: str, wanted: str | None) -> None:
    if wanted and wanted != task:
        raise StreamerError(f"{model}: a {task} model, so it is of no use with --task {wanted}")


def _task_taking(name: str, options: Options) -> type[Task[Any, Any]]:
    task = task_named(name)
    for option in _ONLY_FOR_SOME_TASKS:
        if getattr(options, option) and option not in task.takes:
            raise StreamerError(f"--{option} does not apply to the {name} task")
    return task
