"""Operations on small maps of a picture, whose last two axes are its rows and columns."""

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import kernel


def box_means(maps: Floats, rows: int, columns: int, step: int = 1) -> Floats:
    """The mean of every box of that size that fits, starting at every `step`th row and column."""
    stack = _stacked(maps)
    out = _box_means(stack, rows, columns, step)
    return out.reshape(*maps.shape[:-2], *out.shape[1:])


def dilated(maps: Floats, rows: int, columns: int) -> Floats:
    """The greatest value within that many rows and columns of each place."""
    return _dilated(_stacked(maps), rows, columns).reshape(maps.shape)


def middle(values: Floats, axis: int = 0) -> Floats:
    """The median, in float32. For short axes a sort is several times quicker than numpy's own."""
    ordered = np.sort(values.astype(np.float32, copy=False), axis)
    count = values.shape[axis]
    both: Floats = ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)
    return both / 2


def _stacked(maps: Floats) -> Floats:
    return np.require(maps, np.float32, ["C", "W"]).reshape(-1, *maps.shape[-2:])


@kernel
def _box_means(maps: Floats, rows: int, columns: int, step: int) -> Floats:
    count, height, width = maps.shape
    shape = count, (height - rows) // step + 1, (width - columns) // step + 1
    out, band = np.empty(shape, np.float32), np.empty(width, np.float32)
    for plane in range(count):
        for row in range(shape[1]):
            band[:] = 0
            for y in range(row * step, row * step + rows):
                for x in range(width):
                    band[x] += maps[plane, y, x]
            for column in range(shape[2]):
                summed = np.float32(0)
                for x in range(column * step, column * step + columns):
                    summed += band[x]
                out[plane, row, column] = summed / np.float32(rows * columns)
    return out


@kernel
def _dilated(maps: Floats, rows: int, columns: int) -> Floats:
    count, height, width = maps.shape
    out = np.empty_like(maps)
    band = np.full(width + 2 * columns, -np.inf, np.float32)
    inner = band[columns : columns + width]
    for plane in range(count):
        for row in range(height):
            inner[:] = -np.inf
            for y in range(max(row - rows, 0), min(row + rows + 1, height)):
                for x in range(width):
                    inner[x] = max(inner[x], maps[plane, y, x])
            line = out[plane, row]
            line[:] = -np.inf
            for shift in range(2 * columns + 1):
                shifted = band[shift:]
                for x in range(width):
                    line[x] = max(line[x], shifted[x])
    return out
