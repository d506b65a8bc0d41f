"""`faces add`, `faces list` and `faces remove`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import Cropped
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.tasks.face.labeller import FaceLabeller

log = logging.getLogger(__name__)

app = typer.Typer(
    help="Edit a gallery of known faces.", no_args_is_help=True, rich_markup_mode=None
)

Gallery = Annotated[Path, typer.Argument(metavar="MODEL", help="The gallery's file.")]
Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def add(
    gallery: Gallery,
    name: Name,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Photos, clips or folders of one person."),
    ],
    cropped: Cropped = None,
    backbone: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a new gallery: your own ONNX face embedding."),
    ] = None,
) -> None:
    """Enrol a person, or add to what is known of one. Makes the gallery if there is none."""
    from streamer.cli.display import Bars
    from streamer.tasks.face.labeller import FaceLabeller, FaceRecipe, signature_of
    from streamer.tasks.face.study import enrol
    from streamer.tasks.model import Model
    from streamer.userfiles import editing

    progress = Bars()
    with editing(gallery):
        if gallery.exists() and backbone:
            raise StreamerError(
                f"{gallery}: exists, and its templates cannot move to another --backbone"
            )
        before = (
            _load(gallery)
            if gallery.exists()
            else FaceLabeller.fit(FaceRecipe(), signature_of(backbone), {})
        )
        Model(after := enrol(before, name, paths, bool(cropped), progress)).save(gallery)
    log.info("Enrolled %s; %s now holds %d", name, gallery, len(after.classes))
    raise typer.Exit(min(progress.faults, 1))


@app.command("list")
def list_people(gallery: Gallery) -> None:
    """Print each person's name and number of templates."""
    from streamer.events.writers import printable

    for name, templates in _load(gallery).templates.items():
        print(f"{printable(name)}\t{len(templates)}")


@app.command()
def remove(gallery: Gallery, name: Name) -> None:
    """Remove a person, and all that was stored about them."""
    from streamer.tasks.face.study import known_name
    from streamer.tasks.model import Model
    from streamer.userfiles import editing

    with editing(gallery):
        before = _load(gallery)
        if (known := known_name(before, name)) is None:
            raise StreamerError(f"{gallery}: holds nobody named {name}")
        others = {
            other: templates for other, templates in before.templates.items() if other != known
        }
        Model(before.with_templates(others)).save(gallery)
    log.info("Removed %s; %s now holds %d", known, gallery, len(others))


def _load(path: Path) -> "FaceLabeller":
    from streamer.tasks.face.labeller import FaceLabeller
    from streamer.tasks.model import Model

    model = Model.load(path)
    if not isinstance(model.labeller, FaceLabeller):
        raise StreamerError(f"{path}: a {model.task} model, not a gallery of faces")
    return model.labeller
