"""Skeleton sequences: `.npy`, or CSV with a row per frame."""

import math
from pathlib import Path

import numpy as np

from streamer.arrays import Floats
from streamer.errors import InputError, StreamerError
from streamer.tables import parse_number, parse_seconds, read_rows
from streamer.userfiles import naming

SUFFIXES = frozenset({".npy", ".csv", ".tsv"})
MOST_JOINTS, _MOST_FRAMES = 200, 50_000_000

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
    with naming(path):
        try:
            return np.load(path, mmap_mode="r", allow_pickle=False).astype(
                float, casting="same_kind"
            ), None
        except (ValueError, TypeError, EOFError, AttributeError):
            raise InputError(f"{path}: not a NumPy array of numbers") from None


def _is_frame(cells: list[str]) -> bool:
    try:
        return (
            len([parse_number(cell) for cell in cells[1:] if cell]) >= 2
            and not cells[0][:1].isalpha()
        )
    except ValueError:
        return False


def _from_table(path: Path) -> tuple[Floats, Floats | None]:
    above, rows = read_rows(path, _is_frame)
    if not rows:
        raise InputError(f"{path}: not a skeleton: no row of numbers")
    width = max(len(row.cells) for row in rows)
    while not any(row.cells[width - 1 :] and row.cells[width - 1] for row in rows):
        width -= 1
    header = [cell.lower() for cell in above[-1].cells[:width]] if above else []
    header = header if sum(map(bool, header)) >= max(width - 1, 3) else ["?"] * width
    header += [""] * (width - len(header))
    clock = next((place for place, name in enumerate(header) if name in _CLOCKS), None)
    places = [place for place, name in enumerate(header) if name not in _COUNTERS | _CLOCKS]
    frames, times = [], []
    for line, cells in rows:
        if [cell.lower() for cell in cells[:width]] == header:
            continue
        try:
            if len(cells) < width:
                raise ValueError(f"{len(cells)} cells, where other rows have {width}")
            frames.append(
                [parse_number(cells[place]) if cells[place] else math.nan for place in places]
            )
            times += [] if clock is None else [parse_seconds(cells[clock])]
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return np.array(frames), np.array(times) if times else None
