"""CSV files as people and spreadsheets really save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from streamer.errors import StreamerError
from streamer.userfiles import read_text

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 20

TIME_UNITS = {
    name: seconds
    for seconds, names in [
        (1e-9, "ns nsec nanos nanosecond nanoseconds"),
        (1e-6, "us μs usec micros microsecond microseconds"),
        (1e-3, "ms msec msecs millis millisecond milliseconds"),
        (1.0, "s sec secs second seconds"),
        (60.0, "min mins minute minutes"),
    ]
    for name in names.split()
}
"""The number of seconds in each unit that a column's name may state."""


class Row(NamedTuple):
    line: int
    cells: list[str]


class Column(NamedTuple):
    place: int
    name: str
    """The name as the file spells it."""
    unit: float | None = None
    """The number of seconds in the unit of time that the name states, if it states one."""


def read_rows(path: Path, is_first: Callable[[list[str]], bool]) -> tuple[list[Row], list[Row]]:
    """Return the rows above the first one that `is_first` accepts, and the rows from there on.

    Blank rows are left out, and cells are trimmed. The separator is the one with which such a
    row is found. If there is no such row, both lists are empty.
    """
    text = read_text(path).replace("\0", "")
    try:
        for separator in _SEPARATORS:
            rows = _filled_rows(text, separator)
            above: list[Row] = []
            for _, row in zip(range(_MOST_TITLE_ROWS), rows, strict=False):
                if is_first(row.cells):
                    return above, [row, *rows]
                above.append(row)
    except csv.Error as error:
        raise StreamerError(f"{path}: not a CSV table: {error}") from None
    return [], []


def _filled_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(trimmed := list(map(str.strip, cells))):
            yield Row(reader.line_num, trimmed)


def name_words(name: str) -> list[str]:
    """Split a column's name into lower-case words: `startTime (ms)` gives start, time and ms."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def parse_number(text: str) -> float:
    """Read a number that has a decimal point or a decimal comma."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def parse_seconds(text: str, unit: float | None = None) -> float:
    """Read a time such as 90, 1:30, 00:01:30, 90s or 1h30m, with a decimal point or comma.

    A bare number counts seconds, or else the `unit` that is given, as a number of seconds.
    """
    spelled = text.strip().lower().replace(",", ".")
    number = r"(\d+(?:\.\d*)?|\.\d+)"
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text.strip()):
        raise ValueError(
            f"{text!r} could be thousands or a decimal; write it with a point or without"
        )
    if re.fullmatch(rf"{number}(e[-+]?\d\d?)?", spelled):
        return round(float(spelled) * (unit or 1), 9)
    if clock := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d+)?)", spelled):
        parts = clock.groups("0")
    elif spelled and (
        units := re.fullmatch(
            rf"(?:{number} ?h ?)?(?:{number} ?m(?:in)? ?)?(?:{number} ?(?:s|sec)?)?", spelled
        )
    ):
        parts = units.groups("0")
    else:
        raise ValueError(f"{text!r} is not a time; write seconds or HH:MM:SS")
    return sum(float(part) * size for part, size in zip(parts, (3600, 60, 1), strict=True))
