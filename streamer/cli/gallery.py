"""`faces add`, `faces list` and `faces remove`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.options import Cropped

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
    from streamer.jobs.job import Job
    from streamer.tasks.face.gallery import add_person

    progress = Bars()
    people = add_person(gallery, name, paths, bool(cropped), backbone, Job(progress=progress))
    log.info("Enrolled %s; %s now holds %d", name, gallery, len(people))
    raise typer.Exit(min(progress.faults, 1))


@app.command("list")
def list_people(gallery: Gallery) -> None:
    """Print each person's name and number of templates."""
    from streamer.events.writers import printable
    from streamer.tasks.face.gallery import load_gallery

    for name, templates in load_gallery(gallery)[1].templates.items():
        print(f"{printable(name)}\t{len(templates)}")


@app.command()
def remove(gallery: Gallery, name: Name) -> None:
    """Remove a person, and all that was stored about them."""
    from streamer.tasks.face.gallery import remove_person

    people = remove_person(gallery, name)
    log.info("Removed %s; %s now holds %d", name, gallery, len(people))
