"""The commands `train` and `evaluate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.learning import Learning, learns
from streamer.cli.options import Alerts
from streamer.errors import StreamerError

log = logging.getLogger(__name__)


@learns
def train(
    learning: Learning,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
) -> None:
    """Learn your classes from clips or from descriptions, and print held-out accuracy."""
    from streamer.cli.display import Bars, print_report
    from streamer.training import commands

    data, options, resources = learning
    model = commands.learn(data, output, options, resources, progress := Bars())
    if model.held_out:
        print_report(model.held_out, "Held-out accuracy")
    elif options.words:
        advice = f"`streamer evaluate CLIPS --model {output}` measures it on labelled clips"
        print(f"No accuracy has been measured; {advice}.")
    log.info("Saved %s as %s", model.id, output)
    raise typer.Exit(min(progress.faults, 1))


@learns
def evaluate(
    learning: Learning,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="MODEL", help="Test this model instead of a recipe."),
    ] = None,
    alert: Alerts = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page of figures and mistakes.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Test a model, or cross-validate a recipe."""
    from streamer.cli.display import Bars, print_evaluation
    from streamer.tasks.model import Model
    from streamer.training import commands

    data, options, resources = learning
    if data is None:
        raise StreamerError("Name the labelled clips to test on: a folder or a CSV")
    if report and not (report.suffix.lower() in {".html", ".htm"} and report.parent.is_dir()):
        raise StreamerError(f"{report}: the report must be an .html file, in a folder that exists")
    tested, progress = Model.load(model) if model else None, Bars()
    found = commands.evaluate(data, tested, options, alert or [], resources, progress)
    print_evaluation(found, "Accuracy" if model else "Held-out accuracy", json)
    if report:
        from streamer.web.report import write_report

        recipe = options.recipe or options.task or ("words" if options.words else "fast")
        subject = Path(model).name if model else f"The {recipe} recipe"
        write_report(report, f"{subject} on {data.resolve().name}", found, is_held_out=not model)
    raise typer.Exit(min(progress.faults, 1))
