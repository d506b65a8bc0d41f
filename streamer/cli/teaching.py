"""`train` and `evaluate`."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import Jobs
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.batch.training import Lesson

log = logging.getLogger(__name__)

Data = Annotated[
    Path, typer.Argument(help="A folder with a subfolder per class, or a CSV with path and label.")
]
Task = Annotated[str | None, typer.Option("--task", metavar="TASK", help="What to label: scene.")]
RecipeName = Annotated[
    str | None,
    typer.Option("--recipe", metavar="NAME|FILE", help="How to describe it. [default: fast]"),
]
Codebook = Annotated[
    Path | None, typer.Option(metavar="MODEL", help="Reuse this model's codebooks, and its recipe.")
]


def train(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    task: Task = None,
    recipe: RecipeName = None,
    codebook: Codebook = None,
    jobs: Jobs = None,
) -> None:
    """Learn your classes from clips, and print held-out accuracy."""
    from streamer.batch import training
    from streamer.batch.workers import local_workers
    from streamer.cli.display import Bars, print_report

    _check_destination(output)
    lesson, progress = _lesson(task, recipe, codebook), Bars()
    with local_workers(jobs) as workers:
        model = training.train(data, lesson, workers, progress)
    model.save(output)
    if model.held_out:
        print_report(model.held_out, "Held-out accuracy")
    log.info("Saved %s as %s", model.id, output)
    raise typer.Exit(min(progress.faults, 1))


def evaluate(
    data: Data,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="MODEL", help="Test this model instead of a recipe."),
    ] = None,
    task: Task = None,
    recipe: RecipeName = None,
    codebook: Codebook = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
) -> None:
    """Test a model, or cross-validate a recipe."""
    import msgspec

    from streamer.batch import training
    from streamer.batch.workers import local_workers
    from streamer.cli.display import Bars, print_report
    from streamer.learn.report import Report
    from streamer.tasks.model import Model

    if model and (recipe or codebook):
        raise StreamerError("--model is tested as it is: leave out --recipe and --codebook")
    progress = Bars()
    with local_workers(jobs) as workers:
        if model:
            verdicts = training.examine(data, Model.load(model), workers, progress)
        else:
            verdicts = training.cross_validate(
                data, _lesson(task, recipe, codebook), workers, progress
            )
    report = Report.of(verdicts)
    if json:
        print(msgspec.json.encode(report).decode())
    else:
        print_report(report, "Accuracy" if model else "Held-out accuracy")
    raise typer.Exit(min(progress.faults, 1))


def _lesson(task: str | None, recipe: str | None, codebook: Path | None) -> "Lesson":
    from streamer.batch.training import Lesson
    from streamer.tasks.model import Model
    from streamer.tasks.recipe import load_recipe

    if task not in {None, "scene"}:
        raise StreamerError(f"--task must be scene, not {task}")
    if codebook is None:
        return Lesson(load_recipe(recipe or "fast"))
    lender = Model.load(codebook).labeller
    if recipe and load_recipe(recipe) != lender.recipe:
        raise StreamerError(f"{codebook}: its codebooks were made for another recipe than {recipe}")
    return Lesson(lender.recipe, lender.codebooks)


def _check_destination(path: Path) -> None:
    """Before the long work, not after it."""
    from streamer.tasks.archive import looks_like_archive

    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise StreamerError(f"{path}: its folder does not exist, or cannot be written to")
    if path.exists() and not (
        path.is_file() and (looks_like_archive(path) or not path.stat().st_size)
    ):
        raise StreamerError(f"{path}: exists and is not a model, so it will not be replaced")
