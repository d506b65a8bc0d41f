"""The arguments and options that `train` and `evaluate` share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from streamer.cli.options import CropOption, Cropped, Device, Jobs, Scheduler
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.jobs.job import Resources
    from streamer.tasks.task import Options


class Learning(NamedTuple):
    data: Path | None
    options: "Options"
    resources: "Resources"


def _learning(
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="A folder with a subfolder per class, or a CSV with path and label.",
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=TEXT...",
            help="Describe each class. DATA may then be unlabelled footage, or be left out.",
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            "--task", metavar="TASK", help="scene, anomaly, face, pose or action. [default: scene]"
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", metavar="NAME|FILE", help="How to describe it. [default: fast]"),
    ] = None,
    codebook: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Reuse this model's codebooks, and its recipe."),
    ] = None,
    cropped: Cropped = None,
    backbone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH",
            help="Instead of the recipe's: a timm name, a folder or an ONNX file.",
        ),
    ] = None,
    finetune: Annotated[
        bool, typer.Option("--finetune", help="Learn the network too. Needs the train extra.")
    ] = False,
    epochs: Annotated[
        int | None,
        typer.Option(min=0, max=10_000, metavar="N", help="Passes of --finetune. [default: 4]"),
    ] = None,
    crop: CropOption = None,
    untrimmed: Annotated[
        bool,
        typer.Option(
            "--untrimmed", help="The CSV's rows mark events, and all other footage is `background`."
        ),
    ] = False,
    background: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Unlabelled ordinary footage, as the class `background`."
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="X", help="Above 1, less footage is called `unknown`. [default: 1]"),
    ] = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> Learning:
    from streamer.jobs.job import Resources
    from streamer.tasks.task import Options
    from streamer.training.planning import descriptions
    from streamer.video.crops import crop_option

    path, pairs = _path_and_pairs(data or [], words or [])
    options = Options(
        task=task,
        recipe=recipe,
        codebook=codebook,
        backbone=backbone,
        finetune=finetune,
        epochs=epochs,
        cropped=cropped,
        crop=crop_option(crop),
        untrimmed=untrimmed,
        background=background and background.absolute(),
        tolerance=tolerance,
        words=descriptions(pairs),
    )
    return Learning(path, options, Resources(jobs, scheduler, device))


def _path_and_pairs(
    arguments: list[str], words: list[str]
) -> tuple[Path | None, list[tuple[str, str]]]:
    """An option takes one value, so the other descriptions after `--words` come as arguments."""
    more = [each for each in arguments if words and "=" in each and not os.path.lexists(each)]
    if len(paths := [each for each in arguments if each not in more]) > 1:
        advice = "; put a description that has spaces in quotes" * bool(words)
        raise StreamerError(f"Give one folder, file or CSV, not {paths[0]} and {paths[1]}{advice}")
    if odd := [each for each in words if "=" not in each]:
        raise StreamerError(f'--words {odd[0]}: name the class, as in fire="flames and smoke"')
    return Path(paths[0]) if paths else None, [each.partition("=")[::2] for each in words + more]


def learns(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options too. It gets their meaning as its first argument."""
    shared = inspect.signature(_learning).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(_learning(**{name: given.pop(name) for name in shared}), **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
