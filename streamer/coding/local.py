"""Coders that give each point a weight for every atom: R-BoW, R-CC, R-LLC and R-SC.

The last three rebuild the point from the atoms, in its own tangent space, with weights that add up
to 1. G is the Gram matrix of the difference vectors from the point to the atoms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.coding.vlad import Sums, unit
from streamer.compiled import kernel
from streamer.compiled.simd import LANES, absolute, any_lane, as_lanes, splat, total, where
from streamer.geometry import Metric, Points, symmetric

_TOLERANCE, _MOST_STEPS = 1e-8, 20_000
_PAIRS_AT_ONCE = 1 << 18
"""This many entries of points times atoms are worked on at once, so that they stay in the cache."""


class _Maxima(Sums):
    def whole(self) -> Sums:
        return _Maxima(
            self.counts.sum(axis=0, keepdims=True), self.powers.max(axis=0, keepdims=True)
        )

    def plus(self, other: Sums) -> Sums:
        return _Maxima(self.counts + other.counts, np.maximum(self.powers, other.powers))


@dataclass(frozen=True)
class LocalCoder:
    weights: Callable[[Points], Floats]
    """This gives each point's weight for each atom, in shape (points, atoms)."""
    pooling: str

    def sums(self, points: Points, regions: Integers | None = None, n_regions: int = 1) -> Sums:
        weights = self.weights(points)
        zeros = np.zeros(len(points), np.intp)
        sums = Sums.of(weights.astype(points.array.dtype), zeros, 1, regions, n_regions)
        if self.pooling == "mean":
            return sums
        maxima = np.full_like(sums.powers, -np.inf)
        np.maximum.at(maxima[:, 0, 0], zeros if regions is None else regions, weights)
        return _Maxima(sums.counts, maxima)

    def code(self, sums: Sums) -> Floats:
        return unit(np.where(sums.counts > 0, sums.powers[:, 0, 0], 0))


def nearest_atom(metric: Metric[Any], atoms: Points, points: Points) -> Floats:
    return metric.nearest(points, atoms)[0][:, None] == np.arange(len(atoms))  # type: ignore[no-any-return]


def ridge_weights(
    metric: Metric[Any], atoms: Points, neighbours: int, penalty: float, points: Points
) -> Floats:
    """Return the weights y that minimise yᵀGy + λ‖y‖², using only each point's nearest atoms."""

    def solve(grams: Floats) -> Floats:
        np.einsum("nii->ni", grams)[:] += penalty
        weights = symmetric.inverse_row_sums(grams)
        return weights / weights.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    return _solved(metric, atoms, points, neighbours, solve)


def sparse_weights(metric: Metric[Any], atoms: Points, penalty: float, points: Points) -> Floats:
    """Return the weights y that minimise yᵀGy + λ‖y‖₁, using all the atoms."""

    def solve(grams: Floats) -> Floats:
        stiffness = penalty**0.5
        systems = symmetric.inverses(2 / stiffness * grams + np.eye(grams.shape[1]))
        return _admm(systems, penalty / stiffness)

    return _solved(metric, atoms, points, len(atoms), solve)


def _solved(
    metric: Metric[Any],
    atoms: Points,
    points: Points,
    count: int,
    solve: Callable[[Floats], Floats],
) -> Floats:
    """Return each point's weights for its `count` nearest atoms, and 0 for the others.

    `solve` finds them from Gram matrices that have been scaled to a mean diagonal of 1.
    """
    # In single precision, the Gram matrices' rounding would be as large as the penalty.
    points, atoms = points.in_double_precision, atoms.in_double_precision
    if count < len(atoms):
        index, _ = metric.nearest_few(points, atoms, count)
    else:
        index = np.broadcast_to(np.arange(len(atoms)), (len(points), len(atoms)))
    weights = np.zeros((len(points), len(atoms)))
    step = max(_PAIRS_AT_ONCE // (index.shape[1] * points.array[0].size) // LANES, 1) * LANES
    for first in range(0, len(points), step):
        span = slice(first, first + step)
        grams = metric.tangent_grams(points[span], atoms, index[span])
        scales = np.linalg.trace(grams) / grams.shape[1]
        grams *= 1 / np.where(scales > 0, scales, 1)[:, None, None]
        found = solve(grams)
        found[scales <= 0] = np.eye(1, grams.shape[1])  # the point is every atom at once
        np.put_along_axis(weights[span], index[span], found, axis=1)
    return weights


@kernel
def _admm(systems: Floats, threshold: float) -> Floats:
    """Solve the sparse coding problems by ADMM, with the lanes running along the atoms.

    Each of the `systems` is ρ(2G + ρI)⁻¹, and `threshold` is λ/ρ.
    """
    n, k, _ = systems.shape
    out, width = np.empty((n, k)), (k + LANES - 1) // LANES
    blocks = np.zeros((k + 4, width, LANES))
    entries, lanes = blocks.reshape(k + 4, -1), as_lanes(blocks)
    offset, pull, z, u = lanes[k], lanes[k + 1], lanes[k + 2], lanes[k + 3]
    for point in range(n):
        # The step that keeps Σy = 1 is affine in z − u: y = offset + P(z − u).
        mass = 0.0
        for i in range(k):
            entries[k, i] = 0
            for j in range(k):
                entries[k, i] += systems[point, i, j]
            mass += entries[k, i]
        for i in range(k):
            for j in range(k):
                entries[i, j] = systems[point, i, j] - entries[k, i] * entries[k, j] / mass
        for i in range(k):
            entries[k, i] /= mass
            entries[k + 1, i], entries[k + 2, i], entries[k + 3, i] = 1 / k, 1 / k, 0
        for _ in range(_MOST_STEPS):
            moving = False
            for block in range(width):
                y = offset[block]
                for j in range(k):
                    y += entries[k + 1, j] * lanes[j, block]
                relaxed = 1.7 * y - 0.7 * z[block] + u[block]  # over-relaxation halves the steps
                shrunk = where(
                    relaxed > threshold,
                    relaxed - threshold,
                    where(0 - threshold > relaxed, relaxed + threshold, 0),
                )
                moving |= any_lane(absolute(y - shrunk) + absolute(shrunk - z[block]) > _TOLERANCE)
                z[block], u[block] = shrunk, relaxed - shrunk
            for block in range(width):
                pull[block] = z[block] - u[block]
            if not moving:
                break
        sums = splat(0, z)
        for block in range(width):
            sums += z[block]
        for i in range(k):
            out[point, i] = entries[k + 2, i] / total(sums)
    return out
