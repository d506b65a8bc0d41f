"""`review`."""

import contextlib
import logging
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.options import DEFAULT_WEB, Device, Models, Web
from streamer.errors import StreamerError

log = logging.getLogger(__name__)


def review(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A folder of recordings, or a history.")
    ],
    web: Web = None,
    model: Models = None,
    training_folder: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The clips that --model was trained on."),
    ] = None,
    workspace: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Keep the index and new models here. [default: under ~/.local/state/streamer]",
        ),
    ] = None,
    device: Device = None,
) -> None:
    """Look through recordings or a history in the browser, and teach. No recording is changed."""
    from streamer.history.folder import HistoryFolder
    from streamer.history.queries import open_history
    from streamer.jobs.runtime import Runtime
    from streamer.tasks.model import Model
    from streamer.userfiles import file_errors, user_state_folder
    from streamer.web.server import listen, serve
    from streamer.web.site import Site, workspace_of

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with file_errors(folder):
        folder.stat()
    if training_folder and not training_folder.exists():
        raise StreamerError(f"{training_folder}: no such file or folder")
    if not folder.is_dir():
        raise StreamerError(f"{folder}: not a folder; name the folder that holds it")
    folder = folder.resolve()
    if is_history := HistoryFolder(folder).database.is_file():
        with open_history(folder) as history:
            model = model or [str(path) for path in history.model_files() if _is_model(path)]
    for name in model or ():
        Model.load(name)
    workspace = (workspace or workspace_of(folder, user_state_folder())).absolute()
    site = Site(
        name=folder.name,
        workspace=workspace,
        training_folder=training_folder,
        runtime=Runtime.of_user(device),
        recordings=None if is_history else folder,
        history=folder if is_history else None,
        models=tuple(model or ()),
    )
    with contextlib.suppress(KeyboardInterrupt), serve(site, *listen(web or DEFAULT_WEB)) as url:
        log.info("Its own files are kept in %s", workspace)
        log.info("Reviewing %s at %s", folder, url)
        threading.Event().wait()


def _is_model(path: Path) -> bool:
    from streamer.tasks.model import Model

    try:
        Model.load(path)
    except StreamerError as error:
        log.warning("%s; to teach that model, name it with --model", error)
        return False
    return True
