"""Operations on small maps of a picture, whose last two axes are its rows and columns."""

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, load, store, where


def box_means(maps: Floats, rows: int, columns: int, step: int = 1) -> Floats:
    """The mean of every box of that size that fits, starting at every `step`th row and column."""
    stack = _stacked(maps)
    out = _box_means(stack, rows, columns, step)
    return out.reshape(*maps.shape[:-2], *out.shape[1:])


def dilated(maps: Floats, rows: int, columns: int) -> Floats:
    """The greatest value within that many rows and columns of each place."""
    return dilated_planes(_stacked(maps), rows, columns).reshape(maps.shape)


def middle(values: Floats, axis: int = 0) -> Floats:
    """The median, in float32. For short axes a sort is several times quicker than numpy's own."""
    ordered = np.sort(values.astype(np.float32, copy=False), axis)
    count = values.shape[axis]
    both: Floats = ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)
    return both / 2


def _stacked(maps: Floats) -> Floats:
    return np.array(maps, np.float32, order="C").reshape(-1, *maps.shape[-2:])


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
def dilated_planes(maps: Floats, rows: int, columns: int) -> Floats:
    """`dilated` for other kernels to call, on contiguous float32 maps with three axes."""
    count, height, width = maps.shape
    stride = width + LANES + 2 * columns
    padded = np.full((height + 2 * rows, stride), -np.inf, np.float32)
    band, out = np.empty((height + 2 * rows, width + LANES), np.float32), np.empty_like(maps)
    line = np.empty(width + LANES, np.float32)
    for plane in range(count):
        for y in range(height):
            for x in range(width):
                padded[y + rows, x + columns] = maps[plane, y, x]
        for y in range(len(padded)):
            for x in range(0, width, LANES):
                store(band, (y, x), _greatest(padded, y, x, 0, 1, 2 * columns))
        for y in range(height):
            for x in range(0, width, LANES):
                store(line, (x,), _greatest(band, y, x, 1, 0, 2 * rows))
            for x in range(width):
                out[plane, y, x] = line[x]
    return out


@inlined
def _greatest(plane: Floats, y: int, x: int, down: int, across: int, steps: int) -> Lanes:
    greatest = load(plane, (y, x))
    for step in range(1, steps + 1):
        other = load(plane, (y + step * down, x + step * across))
        greatest = where(other > greatest, other, greatest)
    return greatest
