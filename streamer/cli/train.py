"""`train` and `evaluate`."""

import logging
import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.options import Cropped, Device, Jobs, Scheduler, load_models
from streamer.errors import StreamerError

log = logging.getLogger(__name__)

Data = Annotated[
    Path, typer.Argument(help="A folder with a subfolder per class, or a CSV with path and label.")
]
Task = Annotated[
    str | None,
    typer.Option("--task", metavar="TASK", help="scene, face, pose or action. [default: scene]"),
]
RecipeName = Annotated[
    str | None,
    typer.Option("--recipe", metavar="NAME|FILE", help="How to describe it. [default: fast]"),
]
Codebook = Annotated[
    Path | None, typer.Option(metavar="MODEL", help="Reuse this model's codebooks, and its recipe.")
]


Backbone = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|PATH", help="Instead of the recipe's: a timm name, a folder or an ONNX file."
    ),
]
Finetune = Annotated[
    bool, typer.Option("--finetune", help="Learn the network too. Needs the train extra.")
]
Epochs = Annotated[int, typer.Option(min=0, max=10_000, metavar="N", help="Passes of --finetune.")]


def train(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    task: Task = None,
    recipe: RecipeName = None,
    codebook: Codebook = None,
    cropped: Cropped = None,
    backbone: Backbone = None,
    finetune: Finetune = False,
    epochs: Epochs = 4,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn your classes from clips, and print held-out accuracy."""
    from streamer.cli.display import Bars, print_report
    from streamer.jobs.workers import open_workers
    from streamer.training import validation as training
    from streamer.training.plan import Tuning, plan_lesson

    _check_destination(output)
    data = data.absolute() if scheduler else data
    tuning = Tuning(epochs, output.with_name(f"{output.name}.checkpoint")) if finetune else None
    lesson = plan_lesson(recipe, task, codebook, backbone, tuning, bool(cropped), device)
    progress = Bars()
    with open_workers(jobs, scheduler) as workers:
        model = training.train(data, lesson, workers, progress)
    model.save(output)
    if tuning:
        tuning.checkpoint.unlink()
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
    cropped: Cropped = None,
    backbone: Backbone = None,
    finetune: Finetune = False,
    epochs: Epochs = 4,
    device: Device = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page of figures and mistakes.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Test a model, or cross-validate a recipe."""
    import msgspec

    from streamer.cli.display import Bars, print_report
    from streamer.jobs.workers import open_workers
    from streamer.learn.report import Report
    from streamer.training import validation as training
    from streamer.training.plan import Tuning, plan_lesson

    if report and not (report.suffix.lower() in {".html", ".htm"} and report.parent.is_dir()):
        raise StreamerError(f"{report}: the report must be an .html file, in a folder that exists")
    if model and (recipe or codebook or backbone or finetune):
        raise StreamerError("--model is tested as it is: leave out the options of training")
    data, progress = data.absolute() if scheduler else data, Bars()
    with (
        open_workers(jobs, scheduler) as workers,
        tempfile.TemporaryDirectory(prefix="streamer-") as scratch,
    ):
        if model:
            verdicts = training.examine(
                data, load_models([model], device)[0], workers, progress, cropped
            )
        else:
            tuning = Tuning(epochs, Path(scratch, "checkpoint")) if finetune else None
            lesson = plan_lesson(recipe, task, codebook, backbone, tuning, bool(cropped), device)
            verdicts = training.cross_validate(data, lesson, workers, progress)
    if json:
        print(msgspec.json.encode(Report.of(verdicts)).decode())
    else:
        print_report(Report.of(verdicts), "Accuracy" if model else "Held-out accuracy")
    if report:
        from streamer.web.report import write_report

        subject = Path(model).name if model else f"The {recipe or task or 'fast'} recipe"
        write_report(report, f"{subject} on {data.resolve().name}", verdicts, is_held_out=not model)
    raise typer.Exit(min(progress.faults, 1))


def _check_destination(path: Path) -> None:
    """Before the long work, not after it."""
    from streamer.container import looks_like_archive

    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise StreamerError(f"{path}: its folder does not exist, or cannot be written to")
    if path.exists() and not (
        path.is_file() and (looks_like_archive(path) or not path.stat().st_size)
    ):
        raise StreamerError(f"{path}: exists and is not a model, so it will not be replaced")
