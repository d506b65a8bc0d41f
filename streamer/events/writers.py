"""Events as text: JSON Lines, CSV, or a table for a terminal."""

import csv
import io
from collections.abc import Callable, Iterable
from typing import TypeAlias

from streamer.events.types import Event, encode

Format: TypeAlias = Callable[[Event], bytes]
"""Gives the line for an event."""

_FORMULA_STARTS = tuple("=+-@\t\r\n")


def json_line(event: Event) -> bytes:
    return encode(event) + b"\n"


class CsvFormat:
    """One row for each event, with a column for the score of each class.

    `extra` names further fields of the events, such as `zone`, whose columns follow the scores.
    """

    _FIELDS = tuple(
        "source start end time label score kind task model track box state detail run seq".split()
    )

    def __init__(self, classes: Iterable[str], extra: Iterable[str] = ()) -> None:
        self._classes, self._extra = list(dict.fromkeys(classes)), list(dict.fromkeys(extra))
        scores = (f"scores.{name}" for name in self._classes)
        self.header = csv_row([*self._FIELDS, *scores, *self._extra])

    def __call__(self, event: Event) -> bytes:
        values = event.to_dict()
        values["box"] = " ".join(map(str, values.get("box", ())))
        scores = map(values.get("scores", {}).get, self._classes)
        return csv_row([*map(values.get, self._FIELDS), *scores, *map(values.get, self._extra)])


def csv_row(cells: Iterable[object]) -> bytes:
    line = io.StringIO()
    # A spreadsheet would run a file or class name that looks like a formula.
    csv.writer(line).writerow(
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        else cell
        for cell in cells
    )
    return line.getvalue().encode()


def clock(seconds: float | None) -> str:
    if seconds is None:
        return "…"
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:02}:{tenths / 10:04.1f}"


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def table_line(event: Event) -> bytes:
    """The event as a line for people to read: where, when, and what happened."""
    start, end, zone = (getattr(event, field, None) for field in ("start", "end", "zone"))
    place = f"{event.source} [{zone}]" if zone else event.source
    span = "" if start is None else f"{clock(start)}–{clock(end)}"
    about, text = event.summary()
    return f"{printable(f'{place:<24}  {span:<19} {about:<8} {text}'.rstrip())}\n".encode()
