"""Events as text: JSON Lines, CSV, or a table for a terminal."""

import csv
import io
from collections.abc import Callable, Iterable
from typing import TypeAlias

from streamer.events.types import Event, Status, Window, encode

Format: TypeAlias = Callable[[Event], bytes]
"""Gives the line for an event."""

_FORMULA_STARTS = tuple("=+-@\t\r\n")


def json_line(event: Event) -> bytes:
    return encode(event) + b"\n"


class CsvFormat:
    """One row for each event, with a column for the score of each class."""

    _FIELDS = tuple(
        "source start end time label score kind task model track box state detail run seq".split()
    )

    def __init__(self, classes: Iterable[str]) -> None:
        self._classes = list(dict.fromkeys(classes))
        self.header = self._row([*self._FIELDS, *(f"scores.{name}" for name in self._classes)])

    def __call__(self, event: Event) -> bytes:
        scores = event.scores if isinstance(event, Window) else {}
        values = event.to_dict()
        values["box"] = " ".join(map(str, values.get("box", ())))
        fields = map(values.get, self._FIELDS)
        return self._row([*fields, *map(scores.get, self._classes)])

    @staticmethod
    def _row(cells: Iterable[object]) -> bytes:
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
    span = "" if event.start is None else f"{clock(event.start)}–{clock(event.end)}"
    if isinstance(event, Status):
        about = "status"
        text = ": ".join(filter(None, [event.state, event.detail]))
    elif isinstance(event, Window):
        score = "" if event.score is None else f"{event.score:4.0%}"
        about, text = f"{event.task} {event.track or ''}", f"{event.label:<20} {score}"
    else:
        about, text = event.kind, f"{event.label} ({event.task})"
    return f"{printable(f'{event.source:<24}  {span:<19} {about:<8} {text}'.rstrip())}\n".encode()
