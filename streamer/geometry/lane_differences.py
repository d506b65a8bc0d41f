"""Difference vectors between SPD matrices, from whitening to packing, sixteen pairs at a time."""

import math

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import (
    LANES,
    Lanes,
    as_lanes,
    splat,
    sqrt,
    where,
)
from streamer.geometry.lane_factors import factorise, invert, log_determinant
from streamer.geometry.lane_spectra import take_logarithm
from streamer.geometry.metric import COINCIDENT

AIRM, STEIN, JEFFREY = range(3)


@inlined
def _whiten(whitener: Lanes, matrix: Lanes, triangular: bool, row: Lanes, out: Lanes) -> None:
    """Compute the lower triangle of TXTᵀ. A lower-triangular T takes a third of the work."""
    d = len(out)
    for i in range(d):
        reach = i + 1 if triangular else d
        for j in range(reach):
            product = splat(0, out)
            for k in range(reach):
                product += whitener[i, k] * matrix[j, k]
            row[j] = product
        for j in range(i + 1):
            product = splat(0, out)
            for k in range(j + 1 if triangular else d):
                product += row[k] * whitener[j, k]
            out[i, j] = product


@inlined
def _direction(w: Lanes, work: Lanes, metric: int, epsilon: float) -> Lanes:
    """Replace a whitened matrix by the direction towards it, and return its δ² (0 for airm)."""
    d, squared = len(w), splat(0, w)
    if metric == AIRM:
        take_logarithm(w, work, epsilon)
        return squared
    other, spare = work[:d], work[d]
    for i in range(d):
        for j in range(i + 1):
            other[i, j] = w[i, j] + (metric == STEIN and i == j) * 1.0
    factorise(other, spare)
    if metric == STEIN:
        factorise(w, spare)
        squared = log_determinant(other) - 0.5 * log_determinant(w) - d * math.log(2)
    invert(other, spare)
    for i in range(d):
        if metric == JEFFREY:
            squared += 0.5 * (w[i, i] + other[i, i]) - 1
        for j in range(i + 1):
            w[i, j] = (w[i, j] if metric == JEFFREY else splat(0.5 * (i == j), w)) - other[i, j]
    return squared


@kernel
def differences(
    whiteners: Floats,
    triangular: bool,
    matrices: Floats,
    bases: Integers,
    targets: Integers,
    metric: int,
    epsilon: float,
) -> Floats:
    """Return svec of the difference vector ψ from each base point to matrices[targets].

    The base points are given by the matrices that whiten them, whiteners[bases].
    """
    n, d = len(bases), matrices.shape[1]
    out = np.empty((n, d * (d + 1) // 2), matrices.dtype)
    blocks = np.empty((3, d, d, LANES), matrices.dtype)
    outer, inner, w = as_lanes(blocks[0]), as_lanes(blocks[1]), as_lanes(blocks[2])
    work = as_lanes(np.empty((d + 2, d, LANES), matrices.dtype))
    flat_blocks, row = blocks.reshape(3, d * d, LANES), work[d]
    flat_whiteners = whiteners.reshape(-1, d * d)
    flat_matrices = matrices.reshape(-1, d * d)
    for first in range(0, n, LANES):
        for lane in range(LANES):
            pair = min(first + lane, n - 1)
            base, target = bases[pair], targets[pair]
            if first == 0 or base != bases[first + lane - LANES]:  # else the lane still holds it
                for entry in range(d * d):
                    flat_blocks[0, entry, lane] = flat_whiteners[base, entry]
            for entry in range(d * d):
                flat_blocks[1, entry, lane] = flat_matrices[target, entry]
        _whiten(outer, inner, triangular, row, w)
        squared = _direction(w, work, metric, epsilon)
        length = splat(0, w)
        for i in range(d):
            for j in range(i + 1):
                w[i, j] *= 1.0 if i == j else math.sqrt(2)
                length += w[i, j] * w[i, j]
        squared = length if metric == AIRM else squared
        scale = where(squared >= COINCIDENT, where(length > 0, sqrt(squared / length), 0), 0)
        packed, place = as_lanes(flat_blocks[1]), 0
        for j in range(d):
            for i in range(j, d):
                packed[place] = w[i, j] * scale
                place += 1
        for lane in range(min(LANES, n - first)):
            for place in range(out.shape[1]):
                out[first + lane, place] = flat_blocks[1, place, lane]
    return out
