"""Orthonormal bases for the spans of vectors."""

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, as_lanes, splat, total

_DEPENDENT = 1e-6
"""A vector with less than this share of its squared length outside the span adds nothing."""


@inlined
def _dot(rows: Lanes, i: int, j: int) -> float:
    products = splat(0, rows)
    for k in range(rows.shape[1]):
        products += rows[i, k] * rows[j, k]
    return total(products)  # type: ignore[no-any-return]


@kernel
def orthonormalise(stacks: Floats) -> None:
    """Make the rows of each stack in (n, p, d) orthonormal, in place, by Gram–Schmidt.

    Frozen video repeats its rows. A repeated row is replaced by the next axis that is not yet in
    the span, so that the basis is always whole and always the same.
    """
    _, p, d = stacks.shape
    blocks = np.zeros((p, (d + LANES - 1) // LANES, LANES), stacks.dtype)
    rows, entries = as_lanes(blocks), blocks.reshape(p, -1)
    for stack in range(len(stacks)):
        axis = 0
        for i in range(p):
            for k in range(d):
                entries[i, k] = stacks[stack, i, k]
            while True:
                before = _dot(rows, i, i)
                for _ in range(2):  # twice is enough for orthogonality to rounding
                    for j in range(i):
                        overlap = _dot(rows, i, j)
                        for k in range(rows.shape[1]):
                            rows[i, k] -= overlap * rows[j, k]
                after = _dot(rows, i, i)
                if after > _DEPENDENT * before or axis == d:
                    break
                for k in range(d):
                    entries[i, k] = k == axis
                axis += 1
            for k in range(rows.shape[1]):
                rows[i, k] *= 1 / np.sqrt(after)
            for k in range(d):
                stacks[stack, i, k] = entries[i, k]
