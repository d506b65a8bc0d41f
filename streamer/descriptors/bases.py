"""Orthonormal bases for the spans of vectors."""

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel

_DEPENDENT = 1e-6
"""A vector with less than this share of its squared length outside the span adds nothing."""


@inlined
def _dot(rows: Floats, i: int, j: int) -> float:
    product = rows.dtype.type(0)
    for k in range(rows.shape[1]):
        product += rows[i, k] * rows[j, k]
    return product  # type: ignore[no-any-return]


@kernel
def orthonormalise(stacks: Floats) -> None:
    """Gram–Schmidt on each stack of rows (n, p, d), in place.

    Frozen video repeats its rows. A repeated row is replaced by the next axis that is not yet in
    the span, so that the basis is always whole and always the same.
    """
    _, p, d = stacks.shape
    for stack in range(len(stacks)):
        rows, i, axis = stacks[stack], 0, 0
        while i < p:
            before = _dot(rows, i, i)
            for _ in range(2):  # twice is enough for orthogonality to rounding
                for j in range(i):
                    overlap = _dot(rows, i, j)
                    for k in range(d):
                        rows[i, k] -= overlap * rows[j, k]
            after = _dot(rows, i, i)
            if after > _DEPENDENT * before or axis == d:
                scale = rows.dtype.type(1 / np.sqrt(after))
                for k in range(d):
                    rows[i, k] *= scale
                i += 1
            else:
                for k in range(d):
                    rows[i, k] = k == axis
                axis += 1
