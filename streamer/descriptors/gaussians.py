"""Second moments of pixel features per cell, and the Gaussians that their sums stand for."""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, aligned, as_lanes, load, splat, store, transpose


@kernel
def cell_moments(features: Floats, cell: int, out: Floats) -> None:
    """Write each cell's Σ ooᵀ as a packed lower triangle, where o is one pixel's features.

    The features have shape (depth, d, height, stride).
    """
    depth, d, _, stride = features.shape
    rows, columns, pairs = out.shape
    padded = (pairs // LANES + 1) * LANES
    strip = aligned((d + 2, depth * cell, LANES), np.float32)
    by_pair = aligned((padded + 2 * d, LANES), np.float32)
    by_column, sums = aligned((stride, padded), np.float32), aligned((padded,), np.float32)
    strip[d:], by_pair[pairs:] = 0, 0
    for row in range(rows):
        for x in range(0, columns * cell, LANES):
            for i in range(d):
                for t in range(depth):
                    for y in range(cell):
                        lanes = load(features, (t, i, row * cell + y, x))
                        store(strip, (i, t * cell + y, 0), lanes)
            _products(as_lanes(strip), as_lanes(by_pair))
            for pair in range(0, pairs, LANES):
                transpose(by_pair, (pair, 0), by_column, (x, pair))
        for column in range(columns):
            for pair in range(0, pairs, LANES):
                summed = splat(0, sums)
                for x in range(column * cell, (column + 1) * cell):
                    summed += load(by_column, (x, pair))
                store(sums, (pair,), summed)
            for pair in range(pairs):
                out[row, column, pair] = sums[pair]


@inlined
def _products(strip: Lanes, out: Lanes) -> None:
    """Pack the products of the rows but the last two, which are spare, two rows by three at a time."""
    d = len(strip) - 2
    for i in range(0, d, 2):
        upper, lower = i * (i + 1) // 2, (i + 1) * (i + 2) // 2
        for j in range(0, i + 2, 3):
            a0 = a1 = a2 = b0 = b1 = b2 = splat(0, strip)
            for line in range(strip.shape[1]):
                a, b = strip[i, line], strip[i + 1, line]
                x, y, z = strip[j, line], strip[j + 1, line], strip[min(j + 2, d), line]
                a0, a1, a2 = a0 + a * x, a1 + a * y, a2 + a * z
                b0, b1, b2 = b0 + b * x, b1 + b * y, b2 + b * z
            for k, (first, second) in enumerate(((a0, b0), (a1, b1), (a2, b2))):
                if j + k <= i:
                    out[upper + j + k] = first
                if j + k <= i + 1:
                    out[lower + j + k] = second


def gaussians(packed: Floats, ridge: float) -> Floats:
    """Unpack rows of summed moments into matrices of means. The last feature must be 1."""
    d = math.isqrt(2 * packed.shape[1])
    out = np.empty((len(packed), d, d), packed.dtype)
    _unpack(np.ascontiguousarray(packed), float(ridge), out)
    return out


@kernel
def _unpack(packed: Floats, ridge: float, out: Floats) -> None:
    for point in range(len(packed)):
        scale, pair = packed.dtype.type(1) / packed[point, -1], 0
        for i in range(out.shape[1]):
            for j in range(i + 1):
                out[point, i, j] = out[point, j, i] = packed[point, pair] * scale
                pair += 1
            out[point, i, i] += ridge
