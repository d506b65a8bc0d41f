"""`history list` and `history keep`."""

import logging
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.watch import parse_since

if TYPE_CHECKING:
    from streamer.history.queries import StoredAlert

log = logging.getLogger(__name__)

app = typer.Typer(
    help="List the alerts of a history, and keep some for good.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The history's folder.")]


@app.command("list")
def list_alerts(
    folder: Folder,
    camera: Annotated[str | None, typer.Option(metavar="NAME", help="Only this camera.")] = None,
    rule: Annotated[str | None, typer.Option(metavar="NAME", help="Only this rule.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="From 2027-01-02T13:00, or 10m ago.")
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many alerts to list.")
    ] = 100,
) -> None:
    """Print the newest alerts first: a table on a terminal, else JSON Lines."""
    from streamer.history.queries import open_history

    first = parse_since(since).timestamp() if since else -math.inf
    with open_history(folder) as history:
        alerts = history.alerts(camera, rule, first, limit=top)
    for alert in alerts:
        print(_table_line(alert) if sys.stdout.isatty() else _json_line(alert))
    if not alerts:
        log.info("%s: holds no %s", folder, "such alerts" if camera or rule or since else "alerts")


def _table_line(alert: "StoredAlert") -> str:
    from datetime import datetime

    from streamer.events.writers import printable

    event, began = alert.event, datetime.fromtimestamp(alert.start)
    length = "open" if event.end is None else f"{event.end - event.start:.0f} s"
    mark = "kept" if alert.kept else "taught" if alert.taught else ""
    cells = f"{event.id}  {began:%Y-%m-%d %H:%M:%S}  {length:>6}  {alert.camera:<16}"
    return printable(f"{cells}  {event.rule:<16}  {mark:<6}  {event.clip or event.picture or ''}")


def _json_line(alert: "StoredAlert") -> str:
    import json

    from streamer.events.types import timestamp

    fields = {"camera": alert.camera, "began": timestamp(alert.start)}
    return json.dumps(alert.event.to_dict() | fields | {"kept": alert.kept, "taught": alert.taught})


@app.command()
def keep(
    folder: Folder,
    alert: Annotated[str, typer.Argument(metavar="ID", help="An id from `history list`.")],
    undo: Annotated[bool, typer.Option("--undo", help="Let it be dropped again.")] = False,
) -> None:
    """Keep an alert, with its picture and clip, whatever the history's size and age."""
    from streamer.history.queries import open_history

    with open_history(folder) as history:
        history.mark(alert, "kept", not undo)
    log.info("The alert %s is %s", alert, "no longer kept" if undo else "kept")
