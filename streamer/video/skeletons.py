"""Skeleton sequences: `.npy`, or CSV with a row per frame."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from streamer.arrays import Floats
from streamer.errors import InputError, StreamerError
from streamer.tables import (
    TIME_UNITS,
    Column,
    Row,
    name_words,
    parse_number,
    parse_seconds,
    read_rows,
)
from streamer.userfiles import file_errors

T = TypeVar("T")

SUFFIXES = frozenset({".npy", ".csv", ".tsv"})
MOST_JOINTS, _MOST_COORDINATES = 200, 250_000_000

_GAPS = {"", "na", "n/a", "null"}
_COUNTER = re.compile(r"(frame|sample)s?(id|idx|index|no|nr|num|number)?|index|idx|unnamed0|")
_CLOCK = re.compile(
    rf"(?=.)(?:frame|elapsed|unix)?(?:timestamp|time|ts?)?(?:in)?(?P<unit>{'|'.join(TIME_UNITS)})?"
)
_FEWEST_SECONDS, _MOST_INVENTED = 0.0009, 8
"""Times with no unit are seconds only if they are at least this far apart, and if at most this
many frames of the recipe's rate fall between two of them."""
_LONGEST_PAUSE = 10.0
"""No movement is interpolated between two rows that are more than this many seconds apart."""


def read_skeleton(path: Path, rate: float) -> Floats:
    """Return an array of shape (frames, joints, 3), resampled to `rate` frames a second.

    Frames in which tracking was lost are interpolated.
    """
    try:
        joints, times = (
            _from_array(path) if path.suffix.lower() == ".npy" else _from_table(path, rate)
        )
    except StreamerError as error:
        raise InputError(str(error)) from None
    if joints.ndim == 2 and joints.shape[1] % 3 == 0:
        joints = joints.reshape(len(joints), joints.shape[1] // 3, 3)
    if joints.ndim != 3 or joints.shape[2] != 3 or not 1 <= joints.shape[1] <= MOST_JOINTS:
        expected = f"x, y and z of up to {MOST_JOINTS} joints in each frame"
        raise InputError(f"{path}: expected {expected}, not an array of shape {joints.shape}")
    times = np.arange(len(joints)) / rate if times is None else times - times[0]
    if times.max(initial=0) * rate * joints.shape[1] * 3 > _MOST_COORDINATES:
        raise InputError(f"{path}: past the limit of {_MOST_COORDINATES:,} coordinates")
    tracked = np.isfinite(joints).all(axis=(1, 2)) & joints.any(axis=(1, 2))
    if not tracked.any():
        raise InputError(f"{path}: has no frame with a whole skeleton")
    grid = np.arange(round(times[-1] * rate) + 1) / rate
    columns = joints[tracked].reshape(tracked.sum(), -1).T
    return np.stack([np.interp(grid, times[tracked], each) for each in columns], axis=1).reshape(
        len(grid), -1, 3
    )


def _from_array(path: Path) -> tuple[Floats, None]:
    with file_errors(path):
        try:
            return np.load(path, mmap_mode="r", allow_pickle=False).astype(
                float, casting="same_kind"
            ), None
        except (ValueError, TypeError, EOFError, AttributeError):
            raise InputError(f"{path}: not a NumPy array of numbers") from None


def _is_number(cell: str) -> bool:
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def _is_frame(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    is_counting = filled == [str(number) for number in range(len(filled))]  # pandas' default header
    return sum(map(_is_number, filled)) > max(len(filled) / 2, 2) and not is_counting


def _from_table(path: Path, rate: float) -> tuple[Floats, Floats | None]:
    above, rows = read_rows(path, _is_frame)
    if not rows:
        raise InputError(f"{path}: not a skeleton: no row of numbers")
    filled = {place for row in rows for place, cell in enumerate(row.cells) if cell}
    width = max(filled) + 1
    header = _header([row.cells[:width] for row in above], width)
    lowered = list(map(str.lower, header))
    rows = [row for row in rows if list(map(str.lower, row.cells[:width])) != lowered]
    if short := next((row for row in rows if len(row.cells) < width), None):
        raise InputError(
            f"{path}, line {short.line}: {len(short.cells)} cells, where other rows have {width}"
        )
    names = ["".join(name_words(name)) for name in header]
    counters = {place for place, name in enumerate(names) if _COUNTER.fullmatch(name)}
    clocks = {
        place: TIME_UNITS.get(match["unit"])
        for place, name in enumerate(names)
        if place not in counters and (match := _CLOCK.fullmatch(name))
    }
    places = [
        place
        for place in range(width)
        if place not in {*counters, *clocks}
        and (_axis(header[place]) or any(_has_figures(row.cells[place]) for row in rows))
    ]
    _check_axes(path, [header[place] for place in places])
    frames = np.array(_parsed(path, rows, lambda cells: [_coordinate(cells[p]) for p in places]))
    if not clocks:
        return frames, None
    clock = min(clocks, key=lambda place: clocks[place] is None)  # one with a unit, if there is one
    return frames, _times(path, rows, Column(clock, header[clock], clocks[clock]), rate)


def _header(above: list[list[str]], width: int) -> list[str]:
    """Return the columns' names. A row of units under the names is joined to them."""
    full = [cells + [""] * (width - len(cells)) for cells in above]
    if (
        len(full) > 1
        and sum(bool(_axis(name)) for name in full[-2]) >= 3
        and not any(map(_axis, full[-1]))
    ):
        return [f"{name} {unit}".strip() for name, unit in zip(*full[-2:], strict=True)]
    if full and sum(map(bool, full[-1])) >= max(width - 1, 3):
        return full[-1]
    return ["unnamed column"] * width


def _axis(name: str) -> str:
    """Return the x, y or z that a column's name states, or an empty string."""
    return next((word for word in reversed(name_words(name)) if word in {"x", "y", "z"}), "")


def _has_figures(cell: str) -> bool:
    """Tell a number, even a badly written one, from a note, so that it is never passed over."""
    return _is_number(cell) or bool(re.fullmatch(r"[-−+(]?\d[\d\s.,']*[-)]?", cell))


def _parsed(path: Path, rows: list[Row], parse: Callable[[list[str]], T]) -> list[T]:
    found = []
    for line, cells in rows:
        try:
            found.append(parse(cells))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return found


def _coordinate(cell: str) -> float:
    return math.nan if cell.lower() in _GAPS else parse_number(cell)


def _times(path: Path, rows: list[Row], clock: Column, rate: float) -> Floats:
    """Return each row's time in seconds. Times that may be in another unit are refused."""

    def seconds(cells: list[str]) -> float:
        cell = cells[clock.place]
        return parse_number(cell) * (clock.unit or 1) if _is_number(cell) else parse_seconds(cell)

    times = np.array(_parsed(path, rows, seconds))
    if not np.isfinite(times).all() or ((steps := np.diff(times)) <= 0).any():
        raise InputError(f"{path}: the times in `{clock.name}` must increase from row to row")
    if len(steps) and not clock.unit and _is_number(rows[-1].cells[clock.place]):
        step = np.median(steps)
        if not _FEWEST_SECONDS <= step <= _MOST_INVENTED / rate:
            raise InputError(
                f"{path}: `{clock.name}` rises by {step:g} a row, so it may not be in seconds; "
                "name the column time_s, time_ms, time_us or time_ns, or frame if it counts frames"
            )
    if steps.max(initial=0) > _LONGEST_PAUSE:
        raise InputError(
            f"{path}, line {rows[steps.argmax() + 1].line}: `{clock.name}` jumps by "
            f"{steps.max():g} s; check its unit, or split the file at the pause"
        )
    return times


def _check_axes(path: Path, names: list[str]) -> None:
    """Where the header names the axes, they must come in the order that is assumed."""
    axes = list(map(_axis, names))
    if all(axes) and "".join(axes) != "xyz" * (len(names) // 3):
        raise InputError(
            f"{path}: the columns must be x, y and z of each joint in turn, not {', '.join(names[:4])}…"
        )
