"""Logarithms of large symmetric matrices, without their eigenvalues.

Reducing a matrix to tridiagonal form is a fifth of the work of diagonalising it. The logarithm of
that form is a sum of its shifted inverses, each of which costs only d². See docs/methods.md.
"""

import numpy as np
import scipy

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel

_STEP, _TAIL = 0.3, 3.6
"""Of the quadrature: good to about 1e-14 of the logarithm's size."""
_BLOCK = 32
_NEGLIGIBLE = 1e-100
"""Below this, entries are dropped before they reach the slow subnormals."""


def logarithm(matrix: Floats, epsilon: float) -> Floats:
    """Symmetric only to rounding."""
    reflectors, diagonal, beside, scales = _reduced(matrix)
    multiply = scipy.linalg.get_lapack_funcs("orghr", dtype=matrix.dtype)
    axes, _ = multiply(reflectors, scales, lwork=_BLOCK * len(matrix), overwrite_a=True)
    return axes @ _logarithm(diagonal, beside, epsilon, 0.0) @ axes.T  # type: ignore[no-any-return]


def squared_logs(matrix: Floats, epsilon: float, least_share: float) -> float:
    """Σ log² λ; 0 if the least λ is below about `least_share` of the largest."""
    _, diagonal, beside, _ = _reduced(matrix)
    entries = _logarithm(diagonal, beside, epsilon, least_share).ravel()
    return float(entries @ entries)


def _reduced(matrix: Floats) -> tuple[Floats, ...]:
    reduce = scipy.linalg.get_lapack_funcs("sytrd", dtype=matrix.dtype)
    return reduce(matrix.T, lower=True, lwork=_BLOCK * len(matrix))[:4]  # type: ignore[no-any-return]


@kernel
def _logarithm(diagonal: Floats, beside: Floats, epsilon: float, least_share: float) -> Floats:
    d = len(diagonal)
    middle, off = np.empty(d), np.zeros(d)  # the last 0 of `off` serves both ends
    largest = 0.0  # Gershgorin's bound
    for i in range(d):
        middle[i], off[i] = diagonal[i], beside[i] if i < d - 1 else 0
        largest = max(largest, middle[i] + abs(off[i - 1]) + abs(off[i]))
    for i in range(d):
        middle[i] /= largest
        off[i] /= largest
    least, lift = 0.25, 0.0
    while least > epsilon and not _spectrum_exceeds(middle, off, least):
        least /= 4
    while lift < 1 and not _spectrum_exceeds(middle, off, least - lift):
        lift += max(lift, least)  # eigenvalues lost in rounding are raised above zero
    out = np.zeros((d, d), diagonal.dtype)
    if least >= least_share:
        shifts, weights, constant = _quadrature(least)
        _subtract_inverses(np.log(largest) + constant, middle, off, shifts + lift, weights, out)
    return out


@inlined
def _spectrum_exceeds(middle: Floats, off: Floats, bound: float) -> bool:
    pivot = 1.0
    for i in range(len(middle)):
        if pivot > 0:
            pivot = middle[i] - bound - off[i - 1] ** 2 / pivot
    return pivot > 0


@inlined
def _quadrature(least: float) -> tuple[Floats, Floats, float]:
    """Shifts s, weights w and a constant c, with log x = c − Σ w/(x + s) from `least` to 1."""
    start = np.log(least)
    count = int((2 * _TAIL - start) / _STEP) + 2
    shifts, weights, constant = np.empty(count), np.empty(count), 0.0
    for k in range(count):
        node = start - _TAIL + k * _STEP
        below, above = np.exp(start - node), np.exp(node)
        shifts[k] = np.exp(node - below + above)
        weights[k] = _STEP * shifts[k] * (1 + below + above)
        constant += weights[k] / (1 + shifts[k])
    return shifts, weights, constant


@inlined
def _subtract_inverses(
    constant: float, middle: Floats, off: Floats, shifts: Floats, weights: Floats, out: Floats
) -> None:
    """`out` becomes cI − Σ w(T + sI)⁻¹."""
    d, count = len(middle), len(shifts)
    inverse_pivots = np.zeros((d + 1, count))
    for i in range(d):
        for k in range(count):
            pivot = middle[i] + shifts[k] - off[i - 1] ** 2 * inverse_pivots[i - 1, k]
            inverse_pivots[i, k] = 1 / pivot
    # Right of the diagonal, each row of an inverse is a multiple of the row below it.
    entries, multiples = np.zeros((d + 1, count)), np.empty(count)
    for i in range(d - 1, -1, -1):
        total = 0.0
        for k in range(count):
            multiples[k] = -off[i] * inverse_pivots[i, k]
            entries[i, k] = (
                weights[k] * inverse_pivots[i, k] + multiples[k] ** 2 * entries[i + 1, k]
            )
            total += entries[i, k]
        out[i, i] = constant - total
        for j in range(i + 1, d):
            total, column = 0.0, entries[j]
            for k in range(count):
                entry = column[k] * multiples[k]
                column[k] = entry if abs(entry) > _NEGLIGIBLE else 0
                total += entry
            out[i, j] = out[j, i] = -total
