"""The command `score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import (
    Alerts,
    ConfigFile,
    CropOption,
    Device,
    HistoryOption,
    Jobs,
    Models,
    Scheduler,
)
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from streamer.alerts.binding import Binding
    from streamer.live.config import Config
    from streamer.tasks.model import Part


def score(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Videos, stills, skeletons or folders of them."),
    ],
    model: Models = None,
    alert: Alerts = None,
    crop: CropOption = None,
    config: ConfigFile = None,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Use this camera's models, zones and alerts from the config."
        ),
    ] = None,
    history: HistoryOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .jsonl or .csv file. A rerun carries it on."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Start afresh, replacing existing results.")
    ] = False,
    segments: Annotated[
        bool, typer.Option("--segments", help="A row for each smoothed stretch, not each window.")
    ] = False,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only one window in so long, such as 60s.")
    ] = None,
    recorded: Annotated[
        str | None,
        typer.Option(
            metavar="TIME|PATTERN", help="When recording began, or its place in the file names."
        ),
    ] = None,
    annotate: Annotated[
        Path | None,
        typer.Option(metavar="FILE.mp4|FOLDER", help="Write video with the labels drawn on it."),
    ] = None,
    index: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep window codes for `search`.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            "--recipe",
            metavar="NAME|FILE",
            help="For a new index: fast, accurate or words. [default: fast]",
        ),
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="PATH", help="A copy of the --recipe's network.")
    ] = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Label files and folders."""
    from streamer.batch.scoring import ScoreOptions, score_files
    from streamer.cli.display import Bars, stdout_format
    from streamer.history.queries import note_models
    from streamer.history.retention import HistorySettings
    from streamer.jobs.job import Resources
    from streamer.sinks.stream import StreamSink

    interval = seconds_option("--every", every)
    if config or camera:
        if not config or model or crop:
            raise StreamerError(
                "--camera takes its models and crops from --config, and nowhere else"
            )
        from streamer.live.cameras import setup_of_camera

        settings = _read(config, alert or [], history)
        parts, rules = setup_of_camera(settings, camera)
        kept, camera = settings.history_settings, camera or settings.cameras[0].name
    else:
        parts, rules = _setup(model or [], alert or [], crop)
        kept = HistorySettings(Path(history)) if history else None
    if interval and not history:
        kept = None  # a glance at a camera's recordings is no part of its history
    options = ScoreOptions(
        output,
        overwrite,
        segments,
        interval,
        recorded,
        annotate,
        index,
        recipe,
        rules,
        kept,
        camera,
        backbone,
    )
    assignments = [part.assignment for part in parts]
    if not assignments and (not index or output or annotate or crop or alert or history):
        raise StreamerError("Name a model with --model; `streamer train` makes one")
    progress = Bars(hidden=bool(assignments) and not output and sys.stdout.isatty())
    sinks = [] if output else [StreamSink(sys.stdout.buffer, stdout_format())]
    score_files(paths, assignments, options, Resources(jobs, scheduler, device), progress, sinks)
    if kept:
        note_models(kept.path, [part.model.path for part in parts])
    raise typer.Exit(min(progress.faults, 1))


def _setup(
    names: list[str], labels: list[str], crop: str | None
) -> tuple["Sequence[Part]", list["Binding"]]:
    """Give the models and the rules that the options ask for."""
    from streamer.alerts.binding import bind_rules
    from streamer.alerts.rules import with_default_rules
    from streamer.tasks.model import Model, Part
    from streamer.video.crops import crop_option

    models = {model.id: model for model in map(Model.load, names)}
    parts = [Part(model, None, crop_option(crop)) for model in models.values()]
    return parts, bind_rules(with_default_rules([], labels), {"": parts})[""] if parts else []


def _read(path: Path, labels: list[str], history: str | None) -> "Config":
    """Read a config, and add to it what the options ask for."""
    from msgspec.structs import replace

    from streamer.alerts.rules import with_default_rules
    from streamer.live.config import read_config
    from streamer.live.drawn_zones import with_drawn_zones

    config = with_drawn_zones(read_config(path, with_addresses=False), path)
    rules = with_default_rules(config.alerts, labels)
    return replace(config, alerts=rules, history=history or config.history)


def seconds_option(option: str, text: str | None) -> float | None:
    from streamer.tables import parse_seconds

    try:
        return None if text is None else parse_seconds(text)
    except ValueError as error:
        raise StreamerError(f"{option}: {error}") from None
