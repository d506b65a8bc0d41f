"""Factorisations of small symmetric matrices, sixteen matrices at a time.

Each kernel interleaves sixteen matrices into one matrix of `Lanes` and runs the textbook
algorithm on it. A last, partial block repeats its final matrix. Only lower triangles are read.
"""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import (
    LANES,
    Lanes,
    as_lanes,
    log,
    splat,
    split_exponent,
    sqrt,
    where,
)


@inlined
def interleave(matrices: Floats, first: int, block: Floats) -> None:
    for lane in range(LANES):
        source = min(first + lane, len(matrices) - 1)
        for i in range(len(block)):
            for j in range(i + 1):
                block[i, j, lane] = matrices[source, i, j]


@inlined
def deinterleave(block: Floats, first: int, matrices: Floats) -> None:
    for lane in range(min(LANES, len(matrices) - first)):
        for i in range(len(block)):
            for j in range(i + 1):
                matrices[first + lane, i, j] = matrices[first + lane, j, i] = block[i, j, lane]


@inlined
def factorise(a: Lanes, scaled_row: Lanes) -> None:
    """Factorise A = LΔLᵀ in place, leaving L below the diagonal and 1/Δ on it."""
    d = len(a)
    for i in range(d):
        pivot = a[i, i]
        for j in range(i):
            entry = a[i, j]
            for k in range(j):
                entry -= scaled_row[k] * a[j, k]
            scaled_row[j] = entry
            a[i, j] = entry * a[j, j]
            pivot -= entry * a[i, j]
        a[i, i] = 1 / pivot


@inlined
def log_determinant(factors: Lanes) -> Lanes:
    """Return logdet A from its factors, or NaN where A was not positive definite."""
    product, exponents, poison = splat(1, factors), splat(0, factors), splat(0, factors)
    for i in range(len(factors)):
        reciprocal = factors[i, i]
        poison += where(reciprocal > 0, reciprocal * 0, math.nan)
        product, exponent = split_exponent(product * reciprocal)
        exponents += exponent
    return poison - log(product) - exponents * math.log(2)


@kernel
def asymmetries(matrices: Floats) -> Floats:
    """Return Σ|A − Aᵀ| as a share of Σ|A| for each matrix, or NaN where it is not finite."""
    n, d, _ = matrices.shape
    out = np.empty(n)
    for m in range(n):
        difference = size = 0.0
        for i in range(d):
            for j in range(i + 1):
                difference += abs(matrices[m, i, j] - matrices[m, j, i])
                size += abs(matrices[m, i, j])
        out[m] = difference / (size + 1e-300)
    return out


@kernel
def log_determinants_of_sums(left: Floats, right: Floats) -> Floats:
    """Return logdet(Aᵢ + Bⱼ) for every pair, in shape (n, k)."""
    n, d, _ = left.shape
    out = np.empty((n, len(right)), left.dtype)
    block = np.empty((d, d, LANES), left.dtype)
    results = np.empty((len(right), LANES), left.dtype)
    work = as_lanes(np.empty((d + 1, d, LANES), left.dtype))
    a = work[:d]
    row = work[d]
    lefts = as_lanes(block)
    result_lanes = as_lanes(results)
    for first in range(0, n, LANES):
        interleave(left, first, block)
        for other in range(len(right)):
            for i in range(d):
                for j in range(i + 1):
                    a[i, j] = lefts[i, j] + right[other, i, j]
            factorise(a, row)
            result_lanes[other] = log_determinant(a)
        for lane in range(min(LANES, n - first)):
            for other in range(len(right)):
                out[first + lane, other] = results[other, lane]
    return out


@kernel
def lowered_log_determinants(matrices: Floats, margin: float, least_share: float) -> Floats:
    """Return logdet of each matrix, with its diagonal lowered as `symmetric.are_definite` says."""
    n, d, _ = matrices.shape
    out = np.empty(((n + LANES - 1) // LANES, LANES), matrices.dtype)
    block = np.empty((d, d, LANES), matrices.dtype)
    a, row, results = as_lanes(block), as_lanes(np.empty((d, LANES), matrices.dtype)), as_lanes(out)
    for first in range(0, n, LANES):
        interleave(matrices, first, block)
        largest = splat(0, a)
        for i in range(d):
            largest = where(a[i, i] > largest, a[i, i], largest)
        for i in range(d):
            a[i, i] = where(a[i, i] > least_share * largest, (1 - margin) * a[i, i], 0)
        factorise(a, row)
        results[first // LANES] = log_determinant(a)
    return out.ravel()[:n]


@inlined
def invert(a: Lanes, column: Lanes) -> None:
    """Turn factors into the inverse in place. Each column follows from those right of it (Takahashi)."""
    d = len(a)
    for j in range(d - 1, -1, -1):
        for i in range(j + 1, d):
            column[i] = a[i, j]
        for i in range(j + 1, d):
            entry = splat(0, a)
            for k in range(j + 1, d):
                entry -= a[i, k] * column[k]
            a[i, j] = a[j, i] = entry
            a[j, j] -= entry * column[i]


@kernel
def inverses(matrices: Floats) -> Floats:
    n, d, _ = matrices.shape
    out = np.empty((n, d, d), matrices.dtype)
    block = np.empty((d, d, LANES), matrices.dtype)
    a, spare = as_lanes(block), as_lanes(np.empty((d, LANES), matrices.dtype))
    for first in range(0, n, LANES):
        interleave(matrices, first, block)
        factorise(a, spare)
        invert(a, spare)
        deinterleave(block, first, out)
    return out


@kernel
def cholesky_factors(matrices: Floats, inverted: bool) -> Floats:
    """Return the lower-triangular L of A = LLᵀ for each matrix, or the inverse of L."""
    n, d, _ = matrices.shape
    out = np.zeros((n, d, d), matrices.dtype)
    block = np.empty((d, d, LANES), matrices.dtype)
    a, spare = as_lanes(block), as_lanes(np.empty((d, LANES), matrices.dtype))
    for first in range(0, n, LANES):
        interleave(matrices, first, block)
        factorise(a, spare)
        for i in range(d):
            spare[i], a[i, i] = sqrt(a[i, i]), splat(1, a)
            for j in range(i if inverted else 0):
                entry = splat(0, a)
                for k in range(j, i):
                    entry -= a[i, k] * a[k, j]
                a[i, j] = entry
        for i in range(d):
            for j in range(i + 1):
                a[i, j] = a[i, j] * spare[i] if inverted else a[i, j] / spare[j]
        for lane in range(min(LANES, n - first)):
            for i in range(d):
                for j in range(i + 1):
                    out[first + lane, i, j] = block[i, j, lane]
    return out


@kernel
def inverse_row_sums(matrices: Floats) -> Floats:
    """Solve Ay = 1 for each matrix A."""
    n, d, _ = matrices.shape
    out = np.empty((n, d), matrices.dtype)
    block, results = np.empty((d, d, LANES), matrices.dtype), np.empty((d, LANES), matrices.dtype)
    a, y = as_lanes(block), as_lanes(results)
    for first in range(0, n, LANES):
        interleave(matrices, first, block)
        factorise(a, y)
        for i in range(d):
            y[i] = splat(1, a)
            for k in range(i):
                y[i] -= a[i, k] * y[k]
        for i in range(d - 1, -1, -1):
            y[i] *= a[i, i]
            for k in range(i + 1, d):
                y[i] -= a[k, i] * y[k]
        for lane in range(min(LANES, n - first)):
            for i in range(d):
                out[first + lane, i] = results[i, lane]
    return out
