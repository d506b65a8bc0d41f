"""Giving frames the same contrast everywhere, with the local means taken at every pixel."""

import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import (
    LANES,
    Lanes,
    aligned,
    load,
    splat,
    sqrt,
    store,
    transpose,
    whole_lanes,
)

_CONTRAST, _FAINT = 24.0, 4.0
_REACH = 16
_BLUR = np.exp(-0.5 * np.square(np.arange(_REACH + 1, dtype=np.float32) / 4))
_BLUR /= 2 * _BLUR.sum() - _BLUR[0]


@inlined
def _blurred(values: Floats, start: int, step: int) -> Lanes:
    """Apply the Gaussian to sixteen runs of a flat array. Two sums do not wait on each other."""
    middle = start + _REACH * step
    even, odd = _BLUR[0] * load(values, (middle,)), splat(0, values)
    for tap in range(1, _REACH, 2):
        near, far = tap * step, (tap + 1) * step
        odd += _BLUR[tap] * (load(values, (middle - near,)) + load(values, (middle + near,)))
        even += _BLUR[tap + 1] * (load(values, (middle - far,)) + load(values, (middle + far,)))
    return even + odd


@inlined
def _blur_columns(plane: Floats, length: int, out: Floats) -> None:
    """Blur the `length` rows that follow the first `_REACH`, which are mirrored, and transpose them.

    Taps along a row would straddle cache lines, and cost several times as much.
    """
    flat, stride = plane.reshape(-1), plane.shape[1]
    for offset in range(_REACH):
        for y in -1 - offset, length + offset:
            mirrored = abs((y + length - 1) % (2 * length - 2) - length + 1)
            for x in range(0, stride, LANES):
                store(plane, (_REACH + y, x), load(plane, (_REACH + mirrored, x)))
    square = aligned((LANES, LANES), np.float32)
    square[:] = 0
    for top in range(0, length, LANES):
        for x in range(0, stride, LANES):
            for y in range(min(LANES, length - top)):
                store(square, (y, 0), _blurred(flat, (top + y) * stride + x, stride))
            transpose(square, (0, 0), out, (_REACH + x, top))


@kernel
def even_contrast(greys: Pixels) -> Floats:
    """Give frames the same contrast everywhere, so that motion looks alike in sun, dusk and rain."""
    count, height, width = greys.shape
    tall, wide = whole_lanes(height), whole_lanes(width)
    out = aligned((count, height, wide), np.float32)
    values = aligned((tall + 2 * _REACH, wide), np.float32)
    turned = aligned((wide + 2 * _REACH, tall), np.float32)
    means = aligned((tall + _REACH, wide), np.float32)
    values[:] = 0
    for frame in range(count):
        for y in range(height):
            line, grey = values[_REACH + y], greys[frame, y]
            for x in range(width):
                line[x] = grey[x]
        for is_second_pass in range(2):
            _blur_columns(values, height, turned)
            _blur_columns(turned, width, means)
            for y in range(height):
                for x in range(0, width, LANES):
                    at, mean = (frame, y, x), load(means, (_REACH + y, x))
                    if is_second_pass:
                        store(out, at, load(out, at) * _CONTRAST / (sqrt(mean) + _FAINT))
                    else:
                        detail = load(values, (_REACH + y, x)) - mean
                        store(out, at, detail)
                        store(values, (_REACH + y, x), detail * detail)
    return out
