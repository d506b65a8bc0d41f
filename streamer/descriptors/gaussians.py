"""Second moments of pixel features per cell, and the Gaussians that their sums stand for."""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import kernel
from streamer.compiled.simd import LANES, load, splat, store


@kernel
def cell_moments(features: Floats, cell: int, out: Floats) -> None:
    """Write each cell's Σ ooᵀ as a packed lower triangle, where o is one pixel's features.

    The features have shape (depth, d, height, stride).
    """
    depth, d, _, stride = features.shape
    rows, columns, pairs = out.shape
    strip = np.empty((d, depth * cell, LANES), np.float32)
    column_sums = np.empty((pairs, stride), np.float32)
    for row in range(rows):
        for x in range(0, columns * cell, LANES):
            for i in range(d):
                for t in range(depth):
                    for y in range(cell):
                        store(
                            strip, (i, t * cell + y, 0), load(features, (t, i, row * cell + y, x))
                        )
            pair = 0
            for i in range(d):
                for j in range(i + 1):
                    moment = splat(0, strip)
                    for line in range(depth * cell):
                        moment += load(strip, (i, line, 0)) * load(strip, (j, line, 0))
                    store(column_sums, (pair, x), moment)
                    pair += 1
        for column in range(columns):
            for pair in range(pairs):
                out[row, column, pair] = 0
            for x in range(column * cell, (column + 1) * cell):
                for pair in range(pairs):
                    out[row, column, pair] += column_sums[pair, x]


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
