"""`score`."""

from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.options import Device, Jobs, Models, load_models


def score(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Videos, stills or folders of them.")
    ],
    model: Models = None,
    device: Device = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .jsonl or .csv file to write."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file if it exists.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Label files and folders."""
    from streamer.batch.scoring import open_results, score_files
    from streamer.cli.display import Bars, print_event

    models, progress = load_models(model, device), Bars()
    if output is None:
        for event in score_files(paths, models, progress):
            print_event(event)
    else:
        with open_results(output, models, overwrite) as write:
            for event in score_files(paths, models, progress):
                write(event)
    raise typer.Exit(min(progress.faults, 1))
