"""The command `search`."""

import logging
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.score import seconds_option
from streamer.cli.watch import parse_since
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.search.queries import Index
    from streamer.search.store import Match, Narrowing

log = logging.getLogger(__name__)


def search(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="An index made by `score --index`.")
    ],
    words: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="What can be seen. The index needs `--recipe words`."),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A clip, or a file with --start and --end.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Seconds or HH:MM:SS into the example, or else each file."
        ),
    ] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    source: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Only this file or folder. May be repeated."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Recorded from 2027-01-02T13:00, or 2h ago.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    top: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="How many moments to list.")
    ] = 10,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Write their pictures to one file too.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="A copy of the words network.")
    ] = None,
) -> None:
    """List the moments of an archive that best match a description or an example."""
    from streamer.search.queries import Index
    from streamer.search.store import Narrowing

    if (words is None) == (like is None):
        raise StreamerError("Give either --words or --like")
    first, last = seconds_option("--start", start) or 0, seconds_option("--end", end)
    if (last := math.inf if last is None else last) <= first:
        raise StreamerError("--end must be after --start")
    within = Narrowing(tuple(source or ()), _moment("--since", since), _moment("--until", until))
    index = Index(folder, backbone)
    _check_narrowing(index, within)
    if sheet:
        from streamer.search.sheets import check_sheet, write_sheet

        check_sheet(sheet, top)
        if sheet.resolve() in {*index.files(Narrowing((sheet,))), like and like.resolve()}:
            raise StreamerError(f"{sheet}: is both an input and an output; name another sheet")
    if like:
        matches = index.search_like(like, first, last, top, within)
    else:
        matches = index.search_words(words or "", top, within._replace(start=first, end=last))
    for match in matches:
        print(_line(match))
    if not matches:
        log.info("%s: holds no moment to list", folder)
    elif sheet and not write_sheet(sheet, matches):
        raise typer.Exit(1)


def _moment(option: str, text: str | None) -> float | None:
    try:
        return parse_since(text).timestamp() if text else None
    except StreamerError as error:
        raise StreamerError(str(error).replace("--since", option, 1)) from None


def _check_narrowing(index: "Index", within: "Narrowing") -> None:
    """An empty list would look like an answer, so say what can never match."""
    from streamer.search.store import Narrowing

    for path in within.sources:
        if not index.files(Narrowing((path,))):
            raise StreamerError(f"{path}: nothing of it is in the index {index.folder}")
    if (within.since, within.until) == (None, None):
        return
    if within.until is not None and within.until <= (within.since or 0):
        raise StreamerError("--until must be after --since")
    timed = index.files(Narrowing(within.sources, until=math.inf))
    if untimed := len(index.files(Narrowing(within.sources))) - len(timed):
        advice = "index them with --recorded"
        if not timed:
            raise StreamerError(f"{index.folder}: it is not known when its files began; {advice}")
        log.warning(
            "Files left out, since it is not known when they began: %d; %s", untimed, advice
        )


def _line(match: "Match") -> str:
    """A row of a table on a terminal, and else JSON."""
    import json

    from streamer.events.types import timestamp
    from streamer.events.writers import clock, printable

    time = timestamp(match.recorded and match.recorded + match.end)
    if sys.stdout.isatty():
        span = f"{clock(match.start)}–{clock(match.end)}"
        return f"{match.similarity:5.2f}  {span}  {printable(str(match.path))}  {time or ''}"
    fields = {"source": str(match.path), "start": match.start, "end": match.end, "time": time}
    return json.dumps(fields | {"similarity": round(match.similarity, 4)})
