"""The commands `train` and `evaluate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.options import Alerts, CropOption, Cropped, Device, Jobs, Scheduler
from streamer.errors import StreamerError

log = logging.getLogger(__name__)

Data = Annotated[
    Path, typer.Argument(help="A folder with a subfolder per class, or a CSV with path and label.")
]
Task = Annotated[
    str | None,
    typer.Option(
        "--task", metavar="TASK", help="scene, anomaly, face, pose or action. [default: scene]"
    ),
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
Epochs = Annotated[
    int | None,
    typer.Option(min=0, max=10_000, metavar="N", help="Passes of --finetune. [default: 4]"),
]
Tolerance = Annotated[
    float | None,
    typer.Option(metavar="X", help="Above 1, less footage is called `unknown`. [default: 1]"),
]
Untrimmed = Annotated[
    bool,
    typer.Option(
        "--untrimmed", help="The CSV's rows mark events, and all other footage is `background`."
    ),
]
Background = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Unlabelled ordinary footage, as the class `background`."),
]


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
    epochs: Epochs = None,
    crop: CropOption = None,
    untrimmed: Untrimmed = False,
    background: Background = None,
    tolerance: Tolerance = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn your classes from clips, and print held-out accuracy."""
    from streamer.cli.display import Bars, print_report
    from streamer.training import commands

    progress = Bars()
    model = commands.train(
        data,
        output,
        task=task,
        recipe=recipe,
        codebook=codebook,
        backbone=backbone,
        finetune=finetune,
        epochs=epochs,
        cropped=bool(cropped),
        crop=crop,
        untrimmed=untrimmed,
        background=background,
        tolerance=tolerance,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )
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
    epochs: Epochs = None,
    crop: CropOption = None,
    untrimmed: Untrimmed = False,
    background: Background = None,
    tolerance: Tolerance = None,
    device: Device = None,
    alert: Alerts = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page of figures and mistakes.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Test a model, or cross-validate a recipe."""
    from streamer.cli.display import Bars, print_evaluation
    from streamer.jobs.job import Resources
    from streamer.tasks.model import Model
    from streamer.tasks.task import Options
    from streamer.training import commands
    from streamer.video.crops import crop_option

    if report and not (report.suffix.lower() in {".html", ".htm"} and report.parent.is_dir()):
        raise StreamerError(f"{report}: the report must be an .html file, in a folder that exists")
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
    )
    tested, progress = Model.load(model) if model else None, Bars()
    resources = Resources(jobs, scheduler, device)
    found = commands.evaluate(data, tested, options, alert or [], resources, progress)
    print_evaluation(found, "Accuracy" if model else "Held-out accuracy", json)
    if report:
        from streamer.web.report import write_report

        subject = Path(model).name if model else f"The {recipe or task or 'fast'} recipe"
        write_report(report, f"{subject} on {data.resolve().name}", found, is_held_out=not model)
    raise typer.Exit(min(progress.faults, 1))
