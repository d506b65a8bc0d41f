"""Eigenvalues and logarithms of small symmetric matrices, sixteen matrices at a time."""

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import (
    LANES,
    Lanes,
    absolute,
    aligned,
    any_lane,
    as_lanes,
    log,
    splat,
    sqrt,
    where,
)
from streamer.geometry.lane_factors import deinterleave, interleave

_MOST_QL_STEPS = 40


@inlined
def _tridiagonalise(a: Lanes, diagonal: Lanes, beside: Lanes) -> None:
    """Reduce a matrix to tridiagonal form by Householder reflections.

    Row i of `a` is left holding its reflector u, with uᵀu = 2 or 0.
    """
    d, zero = len(a), splat(0, a)
    update = diagonal  # entries below i are free until their turn
    beside[d - 1] = zero
    for i in range(d - 1, 0, -1):
        squared = zero
        for k in range(i):
            squared += a[i, k] * a[i, k]
        last, norm = a[i, i - 1], sqrt(squared)
        beside[i - 1] = where(last >= 0, 0 - norm, norm)
        half_length = squared - last * beside[i - 1]
        scale = where(half_length > 0, 1 / sqrt(half_length), 0)
        a[i, i - 1] = last - beside[i - 1]
        for k in range(i):
            a[i, k] *= scale
        for j in range(i):
            entry, reflector = a[j, j] * a[i, j], a[i, j]
            for k in range(j):
                entry += a[j, k] * a[i, k]
                update[k] += a[j, k] * reflector
            update[j] = entry
        overlap = zero
        for j in range(i):
            overlap += update[j] * a[i, j]
        for j in range(i):
            update[j] -= 0.5 * overlap * a[i, j]
            along, reflector = update[j], a[i, j]
            for k in range(j + 1):
                a[j, k] -= reflector * update[k] + along * a[i, k]
        diagonal[i] = a[i, i]
    diagonal[0] = a[0, 0]


@inlined
def _multiply_reflectors(a: Lanes, vectors: Lanes) -> None:
    d = len(vectors)
    for i in range(d):
        for j in range(d):
            vectors[i, j] = splat(i == j, a)
    for i in range(1, d):
        for j in range(i):
            overlap = splat(0, a)
            for k in range(i):
                overlap += vectors[j, k] * a[i, k]
            for k in range(i):
                vectors[j, k] -= overlap * a[i, k]


@inlined
def _ql_step(diagonal: Lanes, beside: Lanes, top: int, vectors: Lanes) -> None:
    """Take one QL step on rows `top` and below, with Wilkinson's shift.

    The shift is explicit: an implicit one would be lost in any lane whose matrix has split.
    """
    d = len(diagonal)
    gap, squared = 0.5 * (diagonal[top + 1] - diagonal[top]), beside[top] * beside[top]
    reach = absolute(gap) + sqrt(gap * gap + squared)
    shift = diagonal[top] - where(reach > 0, squared / where(gap >= 0, reach, 0 - reach), 0)
    cosine = splat(1, diagonal)
    sine = splat(0, diagonal)
    pivot = diagonal[d - 1] - shift
    for i in range(d - 2, top - 1, -1):
        entry, shifted = beside[i], diagonal[i] - shift
        carried, scaled_pivot = cosine * entry, cosine * pivot
        radius = sqrt(pivot * pivot + entry * entry)
        beside[i + 1] = sine * radius
        reciprocal = 1 / radius
        sine = where(radius > 0, entry * reciprocal, 0)
        cosine = where(radius > 0, pivot * reciprocal, 1)
        pivot = cosine * shifted - sine * carried
        diagonal[i + 1] = scaled_pivot + sine * (cosine * carried + sine * shifted) + shift
        for k in range(len(vectors)):
            upper, lower = vectors[i, k], vectors[i + 1, k]
            vectors[i, k] = cosine * upper - sine * lower
            vectors[i + 1, k] = sine * upper + cosine * lower
    beside[top] = sine * pivot
    diagonal[top] = cosine * pivot + shift


@inlined
def _diagonalise(a: Lanes, values: Lanes, beside: Lanes, vectors: Lanes, epsilon: float) -> None:
    """Write the unsorted eigenvalues, and the eigenvectors as rows unless `vectors` is empty."""
    d, largest = len(a), splat(0, a)
    for i in range(d):
        largest = where(a[i, i] > largest, a[i, i], largest)
    # At unit scale no square overflows, and a floor keeps squares out of the slow subnormals.
    scale, negligible = 1 / largest, epsilon * epsilon
    for i in range(d):
        for j in range(i + 1):
            entry = a[i, j] * scale
            a[i, j] = where(negligible > absolute(entry), 0, entry)
    _tridiagonalise(a, values, beside)
    _multiply_reflectors(a, vectors)
    for top in range(d - 1):
        for _ in range(_MOST_QL_STEPS):
            for i in range(top, d - 1):
                beside[i] = where(negligible > absolute(beside[i]), 0, beside[i])
            tolerance = epsilon * (absolute(values[top]) + absolute(values[top + 1]))
            if not any_lane(absolute(beside[top]) > tolerance):
                break
            _ql_step(values, beside, top, vectors)
    for i in range(d):
        values[i] *= largest


@inlined
def take_logarithm(a: Lanes, work: Lanes, epsilon: float) -> None:
    """Replace a matrix by its logarithm.

    Eigenvalues below `epsilon` of the largest are only rounding, and are raised to that level.
    """
    d = len(a)
    vectors, values, spare = work[:d], work[d], work[d + 1]
    _diagonalise(a, values, spare, vectors, epsilon)
    floor = splat(0, a)
    for k in range(d):
        floor = where(values[k] * epsilon > floor, values[k] * epsilon, floor)
    for k in range(d):
        values[k] = log(where(floor > values[k], floor, values[k]))
    for i in range(d):
        for k in range(d):
            spare[k] = values[k] * vectors[k, i]
        for j in range(i + 1):
            entry = splat(0, a)
            for k in range(d):
                entry += spare[k] * vectors[k, j]
            a[i, j] = entry


@kernel
def logarithms(matrices: Floats, epsilon: float) -> Floats:
    n, d, _ = matrices.shape
    out = np.empty((n, d, d), matrices.dtype)
    block = aligned((d, d, LANES), matrices.dtype)
    a, work = as_lanes(block), as_lanes(aligned((d + 2, d, LANES), matrices.dtype))
    for first in range(0, n, LANES):
        interleave(matrices, first, block)
        take_logarithm(a, work, epsilon)
        deinterleave(block, first, out)
    return out


@kernel
def whitened_eigenvalues(
    factors: Floats, whiteners: Floats, left: Integers, right: Integers, epsilon: float
) -> Floats:
    """Return the unsorted eigenvalues of (TL)(TL)ᵀ for each pair.

    L = factors[left] and T = whiteners[right] are both triangular.
    """
    n, d = len(left), factors.shape[1]
    out = np.empty((n, d), factors.dtype)
    blocks = np.empty((3, d, d, LANES), factors.dtype)
    spectra = np.empty((2, d, LANES), factors.dtype)
    factor, whitener, a = as_lanes(blocks[0]), as_lanes(blocks[1]), as_lanes(blocks[2])
    values, spare = as_lanes(spectra[0]), as_lanes(spectra[1])
    for first in range(0, n, LANES):
        for lane in range(LANES):
            pair = min(first + lane, n - 1)
            for i in range(d):
                for j in range(i + 1):
                    blocks[0, i, j, lane] = factors[left[pair], i, j]
                    blocks[1, i, j, lane] = whiteners[right[pair], i, j]
        for i in range(d):
            for j in range(i + 1):
                entry = splat(0, a)
                for k in range(j, i + 1):
                    entry += whitener[i, k] * factor[k, j]
                whitener[i, j] = entry
            for j in range(i + 1):
                entry = splat(0, a)
                for k in range(j + 1):
                    entry += whitener[i, k] * whitener[j, k]
                a[i, j] = entry
        _diagonalise(a, values, spare, a[:0], epsilon)
        for lane in range(min(LANES, n - first)):
            for i in range(d):
                out[first + lane, i] = spectra[0, i, lane]
    return out


@kernel
def squared_logs(eigenvalues: Floats, epsilon: float, least_share: float) -> Floats:
    """Return Σ log² λ of each row, or 0 where the least λ is below `least_share` of the largest."""
    out = np.zeros(len(eigenvalues), eigenvalues.dtype)
    for row in range(len(eigenvalues)):
        least = largest = eigenvalues[row, 0]
        for value in eigenvalues[row]:
            least, largest = min(least, value), max(largest, value)
        if least_share == 0 or least >= least_share * largest:
            for value in eigenvalues[row]:
                out[row] += np.log(max(value, epsilon * largest)) ** 2
    return out
