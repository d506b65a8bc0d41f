"""Local binary patterns on three orthogonal planes, counted per cell."""

import math

import numpy as np

from streamer.arrays import Floats, Integers, Pixels
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, load, store, where

BINS = 59
DIAGONAL = math.sqrt(0.5)


def _uniform_bins() -> Pixels:
    """Give a bin to each of the 58 patterns with at most two transitions, and one to the rest."""
    uniform = np.array(
        [(code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 for code in range(256)]
    )
    return np.where(uniform, uniform.cumsum() - 1, BINS - 1).astype(np.uint8)


BIN_OF_PATTERN = _uniform_bins()


@inlined
def _between(start: Lanes, end: Lanes, fraction: float) -> Lanes:
    return start + (end - start) * fraction


@inlined
def _bits(threshold: Lanes, lowest: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    """Return the pattern's bits for four neighbours that lie a quarter turn apart."""
    zero = threshold - threshold
    first_half = where(a >= threshold, zero + lowest, 0) + where(
        b >= threshold, zero + 4 * lowest, 0
    )
    second_half = where(c >= threshold, zero + 16 * lowest, 0) + where(
        d >= threshold, zero + 64 * lowest, 0
    )
    return first_half + second_half


@inlined
def _diagonals(frames: Floats, t: int, y: int, x: int, dy: int, dx: int) -> tuple[Lanes, Lanes]:
    """Interpolate the values at 1/√2 of a step ahead of a pixel and behind it."""
    centre = load(frames, (t, y, x))
    return (
        _between(centre, load(frames, (t, y + dy, x + dx)), DIAGONAL),
        _between(centre, load(frames, (t, y - dy, x - dx)), DIAGONAL),
    )


@inlined
def _spatial_pattern(frames: Floats, t: int, y: int, x: int, threshold: Lanes) -> Lanes:
    right, left = _diagonals(frames, t, y, x, 0, 1)
    upper_right, upper_left = _diagonals(frames, t, y - 1, x, 0, 1)
    lower_right, lower_left = _diagonals(frames, t, y + 1, x, 0, 1)
    return _bits(
        threshold,
        1,
        load(frames, (t, y, x + 1)),
        load(frames, (t, y - 1, x)),
        load(frames, (t, y, x - 1)),
        load(frames, (t, y + 1, x)),
    ) + _bits(
        threshold,
        2,
        _between(right, upper_right, DIAGONAL),
        _between(left, upper_left, DIAGONAL),
        _between(left, lower_left, DIAGONAL),
        _between(right, lower_right, DIAGONAL),
    )


@inlined
def _temporal_pattern(moments: Floats, y: int, x: int, dy: int, dx: int, threshold: Lanes) -> Lanes:
    early_ahead, early_behind = _diagonals(moments, 1, y, x, dy, dx)
    late_ahead, late_behind = _diagonals(moments, 3, y, x, dy, dx)
    return _bits(
        threshold,
        1,
        load(moments, (2, y + dy, x + dx)),
        load(moments, (0, y, x)),
        load(moments, (2, y - dy, x - dx)),
        load(moments, (4, y, x)),
    ) + _bits(threshold, 2, early_ahead, early_behind, late_behind, late_ahead)


@kernel
def cell_histograms(
    padded: Pixels, earlier: Integers, fractions: Floats, tolerance: float, cell: int, out: Floats
) -> None:
    """Add the patterns of each time step to `out`, of shape (layers, rows, columns, 3·BINS).

    `padded` has a border of one pixel, and LANES more on the right. Step s samples the five
    moments of the circle at `fractions[s]` of the way from the frames `earlier[s]` to the next.
    """
    layers, rows, columns, _ = out.shape
    _, height, stride = padded.shape
    width, depth = columns * cell, len(earlier) // layers
    flat_frames = padded.reshape(len(padded), height * stride)
    flat_moments = np.empty((5, height * stride), np.float32)
    moments = flat_moments.reshape(5, height, stride)
    patterns = np.empty((3, stride), np.uint8)
    counts = np.zeros((layers, rows, columns, 3 * BINS), np.uint32)
    for step in range(len(earlier)):
        for moment in range(5):
            first = earlier[step, moment]
            second = min(first + 1, len(padded) - 1)
            fraction = np.float32(fractions[step, moment])
            for pixel in range(height * stride):
                start = np.float32(flat_frames[first, pixel])
                flat_moments[moment, pixel] = (
                    start + (np.float32(flat_frames[second, pixel]) - start) * fraction
                )
        for y in range(1, rows * cell + 1):
            for x in range(1, width + 1, LANES):
                threshold = load(moments, (2, y, x)) - tolerance
                store(patterns, (0, x - 1), _spatial_pattern(moments, 2, y, x, threshold))
                store(patterns, (1, x - 1), _temporal_pattern(moments, y, x, 0, 1, threshold))
                store(patterns, (2, x - 1), _temporal_pattern(moments, y, x, 1, 0, threshold))
            row = counts[step // depth, (y - 1) // cell]
            # Columns innermost: neighbours would wait on each other's update of one counter.
            for offset in range(cell):
                for column in range(columns):
                    place = np.uintp(column * cell + offset)
                    for plane in range(3):
                        slot = np.uintp(plane * BINS + BIN_OF_PATTERN[patterns[plane, place]])
                        row[column, slot] += np.uint32(1)
    flat_counts, flat_out = counts.reshape(-1), out.reshape(-1)
    for entry in range(len(flat_out)):
        flat_out[entry] = flat_counts[entry]
