"""The numerical work behind the means of SPD matrices. A frame F stands for the matrix FFᵀ."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.geometry import symmetric
from streamer.geometry.metric import (
    MEAN_TOLERANCE,
    MOST_MEAN_STEPS,
    group_means,
)
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.geometry.symmetric import of_eigenvalues, svec

Descent: TypeAlias = Callable[[SPDMatrices, Integers, Floats], tuple[Floats, Floats]]
"""A function that takes points, their groups and a frame for each group.

It returns the downhill direction in each frame, and a safe length of step along it.
"""

_TINY = 1e-300


def middle_means(points: SPDMatrices, index: Integers, count: int) -> SPDMatrices:
    """Return the geometric mean of each group's arithmetic and harmonic means."""
    precisions = SPDMatrices(group_means(points.inverses, index, count))
    factors, whiteners = precisions.factors, precisions.inverse_factors
    middle = factors.mT @ group_means(points.array, index, count) @ factors
    values, vectors = np.linalg.eigh(middle)
    frames = whiteners.mT @ (vectors * symmetric.floored(values)[:, None] ** 0.25)
    return SPDMatrices(frames @ frames.mT)


def descended_means(
    points: SPDMatrices, index: Integers, count: int, descent: Descent, longest_step: float
) -> SPDMatrices:
    """Find each group's mean by gradient descent, with the step lengths of Barzilai and Borwein."""
    start = middle_means(points, index, count)
    if np.bincount(index).max() <= 2:  # a midpoint is the same under every such metric
        return start
    frames = start.factors
    moves = earlier_pulls = None
    for _ in range(MOST_MEAN_STEPS):
        pulls, steps = descent(points, index, frames)
        if moves is not None:
            curvatures = np.vecdot(moves, earlier_pulls - pulls) / (np.vecdot(moves, moves) + _TINY)
            # Where the cost is nearly flat, no bold move is longer than 1.
            bounds = np.maximum(np.linalg.norm(pulls, axis=1), 1 / longest_step)
            steps = np.maximum(steps, 1 / np.maximum(curvatures, bounds))
        moves, earlier_pulls = steps[:, None] * pulls, pulls
        frames = moved(frames, moves)
        if (np.linalg.norm(moves, axis=1) <= MEAN_TOLERANCE).all():
            break
    return SPDMatrices(frames @ frames.mT)


def moved(frames: Floats, tangents: Floats) -> Floats:
    """Move each frame along the geodesic of its tangent vector.

    The frame is transported in parallel, so tangents from before and after can be compared.
    """
    halves = symmetric.unsvec(tangents / 2, frames.shape[1])
    if np.linalg.norm(tangents, axis=1).max() < 0.1:  # the next step mends what the series lacks
        return frames + frames @ (halves + halves @ halves / 2)  # type: ignore[no-any-return]
    return frames @ of_eigenvalues(np.exp, halves)


def newton_steps(factors: Floats, index: Integers) -> Floats:
    """Return Newton steps from the identity towards each group's affine-invariant mean.

    The points are given as frames. Where eigenvectors are dear, they are worth using again: they
    diagonalise each point's Hessian.
    """
    values, vectors = np.linalg.eigh(factors @ factors.mT)
    logs, count = np.log(symmetric.floored(values)), index.max() + 1
    pulls = group_means((vectors * logs[:, None]) @ vectors.mT, index, count)
    vectors, halves = vectors.astype(np.float32), logs.astype(np.float32) / 2
    gaps = np.abs(halves[:, :, None] - halves[:, None]) + 1e-6
    curvatures = gaps / np.tanh(gaps)

    def hessian(flat: Floats) -> Floats:
        turned = vectors.mT @ flat.reshape(pulls.shape)[index] @ vectors
        return group_means(vectors @ (turned * curvatures) @ vectors.mT, index, count).ravel()

    operator = scipy.sparse.linalg.LinearOperator((pulls.size,) * 2, hessian, dtype=np.float32)
    steps, _ = scipy.sparse.linalg.cg(
        operator, pulls.ravel().astype(np.float32), rtol=2e-3, atol=MEAN_TOLERANCE / 10, maxiter=20
    )
    return svec(steps.reshape(pulls.shape).astype(factors.dtype))
