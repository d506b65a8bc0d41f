"""Giving a frame the same contrast everywhere, with the local means taken at a quarter of its size.

`even_contrast` takes them at every pixel, which costs several times as much. Stored
scene models depend on its exact numbers.
"""

import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, load, splat, sqrt, store
from streamer.descriptors.pixel_features import BORDER, mirror_borders, smoothed

_STEP = 4
_CONTRAST = 24.0


@kernel
def evened(frame: Pixels, faint: float) -> Floats:
    """Take away the local mean, and divide by the local deviation plus `faint` grey levels.

    The frame's sides must be multiples of 16. The result is one plane with a border.
    """
    height, width = frame.shape
    out = np.empty((1, height + 2 * BORDER, width + 2 * BORDER), np.float32)
    bands = np.empty((height // _STEP, width), np.float32)
    for band in range(len(bands)):
        for x in range(0, width, LANES):
            summed = splat(0, out)
            for y in range(band * _STEP, (band + 1) * _STEP):
                summed += load(frame, (y, x))
            store(bands, (band, x), summed)
    means = _local_means(bands)
    for band in range(len(bands)):
        for x in range(0, width, LANES):
            summed = splat(0, out)
            for y in range(band * _STEP, (band + 1) * _STEP):
                detail = load(frame, (y, x)) - _between_bands(means, y, x)
                store(out, (0, y + BORDER, x + BORDER), detail)
                summed += detail * detail
            store(bands, (band, x), summed)
    gains = _local_means(bands)
    for band in range(len(gains)):
        for x in range(0, width, LANES):
            store(gains, (band, x), _CONTRAST / (sqrt(load(gains, (band, x))) + faint))
    for y in range(height):
        for x in range(0, width, LANES):
            at = 0, y + BORDER, x + BORDER
            store(out, at, load(out, at) * _between_bands(gains, y, x))
    mirror_borders(out, width)
    return out


@inlined
def _local_means(bands: Floats) -> Floats:
    """From the sums of every four rows to the smoothed mean at each column of each such band."""
    rows, columns = len(bands), bands.shape[1] // _STEP
    small = np.zeros((3, rows + 2 * BORDER, columns + 2 * BORDER + LANES), np.float32)
    for row in range(rows):
        for column in range(columns):
            summed = np.float32(0)
            for x in range(_STEP):
                summed += bands[row, column * _STEP + x]
            small[0, row + BORDER, column + BORDER] = summed * np.float32(1 / _STEP**2)
    for axis in range(2):
        mirror_borders(small[axis : axis + 1], columns)
        for y in range(BORDER, BORDER + rows):
            for x in range(BORDER, BORDER + columns, LANES):
                store(small, (axis + 1, y, x), smoothed(small, axis, y, x, 1 - axis, axis))
    mirror_borders(small[2:], columns)
    means = np.empty((rows + 2, bands.shape[1]), np.float32)
    for row in range(rows + 2):
        line, wide = small[2, row + BORDER - 1, BORDER - 1 :], means[row]
        for column in range(columns):
            left, own, right = line[column], line[column + 1], line[column + 2]
            wide[_STEP * column] = own + np.float32(0.375) * (left - own)
            wide[_STEP * column + 1] = own + np.float32(0.125) * (left - own)
            wide[_STEP * column + 2] = own + np.float32(0.125) * (right - own)
            wide[_STEP * column + 3] = own + np.float32(0.375) * (right - own)
    return means


@inlined
def _between_bands(means: Floats, y: int, x: int) -> Lanes:
    """Interpolate a row of pixels. The means have one mirrored band above and one below."""
    above, offset = divmod(y + _STEP // 2, _STEP)
    upper = load(means, (above, x))
    return upper + (offset + 0.5) / _STEP * (load(means, (above + 1, x)) - upper)
