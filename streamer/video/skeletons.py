"""Skeleton sequences: `.npy`, or CSV with a row per frame."""

import math
import re
from pathlib import Path

import numpy as np

from streamer.arrays import Floats
from streamer.errors import InputError, StreamerError
from streamer.tables import parse_number, parse_seconds, read_rows
from streamer.userfiles import file_errors

SUFFIXES = frozenset({".npy", ".csv", ".tsv"})
MOST_JOINTS, _MOST_FRAMES = 200, 50_000_000

_GAPS = {"", "na", "n/a", "null"}
_COUNTERS, _CLOCKS = {"", "frame", "index"}, {"time", "timestamp", "t", "seconds"}


def read_skeleton(path: Path, rate: float) -> Floats:
    """Shape (frames, joints, 3), at `rate`. Frames in which tracking was lost are interpolated."""
    try:
        joints, times = _from_array(path) if path.suffix.lower() == ".npy" else _from_table(path)
    except StreamerError as error:
        raise InputError(str(error)) from None
    if joints.ndim == 2 and joints.shape[1] % 3 == 0:
        joints = joints.reshape(len(joints), joints.shape[1] // 3, 3)
    if joints.ndim != 3 or joints.shape[2] != 3 or not 1 <= joints.shape[1] <= MOST_JOINTS:
        expected = f"x, y and z of up to {MOST_JOINTS} joints in each frame"
        raise InputError(f"{path}: expected {expected}, not an array of shape {joints.shape}")
    times = np.arange(len(joints)) / rate if times is None else times - times[0]
    if not (np.diff(times) > 0).all() or times.max(initial=0) * rate > _MOST_FRAMES:
        raise InputError(f"{path}: its times must be increasing seconds")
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


def _from_table(path: Path) -> tuple[Floats, Floats | None]:
    above, rows = read_rows(path, _is_frame)
    if not rows:
        raise InputError(f"{path}: not a skeleton: no row of numbers")
    filled = {place for row in rows for place, cell in enumerate(row.cells) if cell}
    width = max(filled) + 1
    header = [cell.lower() for cell in above[-1].cells[:width]] if above else []
    header = (
        header + [""] * (width - len(header))
        if sum(map(bool, header)) >= max(width - 1, 3)
        else ["?"] * width
    )
    rows = [row for row in rows if [cell.lower() for cell in row.cells[:width]] != header]
    if short := next((row for row in rows if len(row.cells) < width), None):
        raise InputError(
            f"{path}, line {short.line}: {len(short.cells)} cells, where other rows have {width}"
        )
    clock = next((place for place, name in enumerate(header) if name in _CLOCKS), None)
    places = [
        place
        for place, name in enumerate(header)
        if name not in _COUNTERS | _CLOCKS and any(_is_number(row.cells[place]) for row in rows)
    ]
    _check_axes(path, [header[place] for place in places])
    frames, times = [], []
    for line, cells in rows:
        try:
            frames.append(
                [math.nan if cells[p].lower() in _GAPS else parse_number(cells[p]) for p in places]
            )
            if clock is not None:
                times.append(
                    (parse_number if _is_number(cells[clock]) else parse_seconds)(cells[clock])
                )
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return np.array(frames), np.array(times) if times else None


def _check_axes(path: Path, names: list[str]) -> None:
    """Where the header names the axes, they must come in the order that is assumed."""
    axes = [re.findall(r"(?<![a-z])[xyz](?![a-z])", name) for name in names]
    if all(axes) and "".join(each[-1] for each in axes) != "xyz" * (len(names) // 3):
        raise InputError(
            f"{path}: the columns must be x, y and z of each joint in turn, not {', '.join(names[:4])}…"
        )
