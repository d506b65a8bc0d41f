"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", "-m", metavar="MODEL", help="A model file, `pose` or `anomaly`. May be repeated."
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of cameras.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Use this Dask cluster instead of local cores."),
]
DEFAULT_WEB = "127.0.0.1:8080"
Web = Annotated[
    str | None,
    typer.Option(
        metavar="[HOST:PORT]", help=f"Serve the web app. [default address: {DEFAULT_WEB}]"
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, max=1024, metavar="N", help="Processes to use. [default: all cores]"
    ),
]


Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="auto|cpu|cuda",
        help="Where deep features are computed. [default: auto]",
    ),
]


Cropped = Annotated[
    bool | None,
    typer.Option(
        "--cropped/--no-cropped", help="The stills are already face crops.", show_default=False
    ),
]


CropOption = Annotated[
    str | None,
    typer.Option(
        "--crop", metavar="X,Y,W,H", help="Look only at this part of the picture, in fractions."
    ),
]

HistoryOption = Annotated[
    str | None,
    typer.Option(
        "--history", metavar="FOLDER", help="Keep labels and alerts here, with pictures and clips."
    ),
]

Alerts = Annotated[
    list[str] | None,
    typer.Option(
        "--alert", metavar="LABEL", help="Alert on this label, seldom falsely. May be repeated."
    ),
]
