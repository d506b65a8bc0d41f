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


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path, is_first: Callable[[list[str]], bool]) -> tuple[list[Row], list[Row]]:
    """The filled rows, trimmed: those above the first that `is_first` accepts, and the rest.

    The separator is the one under which such a row turns up. With no such row, both are empty.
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


def parse_number(text: str) -> float:
    """With a decimal point or comma."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def parse_seconds(text: str) -> float:
    """From seconds, MM:SS or HH:MM:SS, with a decimal point or comma, or from 90s, 5m, 1h30m."""
    spelled = text.strip().lower().replace(",", ".")
    number = r"(\d+(?:\.\d*)?|\.\d+)"
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text.strip()):
        raise ValueError(
            f"{text!r} could be thousands or a decimal; write it with a point or without"
        )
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
