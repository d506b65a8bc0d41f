"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from streamer.tasks.model import Model

Models = Annotated[
    list[str] | None,
    typer.Option("--model", "-m", metavar="MODEL", help="A model file. May be repeated."),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, max=1024, metavar="N", help="Processes to use. [default: all cores]"
    ),
]


def load_models(names: list[str] | None) -> list["Model"]:
    from streamer.errors import StreamerError
    from streamer.tasks.model import Model

    if not names:
        raise StreamerError("Name a model with --model; `streamer train` makes one")
    return list({model.id: model for model in map(Model.load, names)}.values())
