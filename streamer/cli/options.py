"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from streamer.tasks.model import Model

Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", "-m", metavar="MODEL", help="A model file, or `pose`. May be repeated."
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
        metavar="[HOST:PORT]", help=f"Serve the dashboard. [default address: {DEFAULT_WEB}]"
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


def load_models(names: list[str] | None, device: str | None) -> list["Model"]:
    from streamer.deep.devices import use_device
    from streamer.errors import StreamerError
    from streamer.tasks.model import Model

    if not names:
        raise StreamerError("Name a model with --model; `streamer train` makes one")
    models = list({model.id: model for model in map(Model.load, names)}.values())
    use_device(device, any(model.labeller.network for model in models))
    return models
