"""Metrics on subspaces, given as orthonormal d×p bases. The formulas are in docs/methods.md.

Bases are worked on transposed, as p rows of length d: stacks of them then multiply in one matrix
product, and the long axis is the contiguous one. Tangent vectors are flattened the same way.
"""

from functools import cached_property

import numpy as np

from streamer.arrays import Floats, Integers, Mask
from streamer.compiled import kernel
from streamer.compiled.simd import LANES, as_lanes, splat, total
from streamer.geometry.flat import FlatMetric
from streamer.geometry.metric import (
    COINCIDENT,
    IterativeMetric,
    Metric,
    Points,
    first_failing,
    group_means,
    unless_coincident,
)

_CLOSE = 1e-4
"""Below this δ², a formula in cosines has cancelled too many digits."""


class Subspaces(Points):
    layout = "(n, d, p)"

    @staticmethod
    def _fits(shape: tuple[int, ...]) -> bool:
        return shape[1] >= shape[2]

    def fault(self, rounding: float = 0) -> tuple[int, str] | None:
        with np.errstate(invalid="ignore"):
            excess = np.abs(self.rows @ self.array - np.eye(self.array.shape[2]))
        fault = first_failing(excess < 1e-4, "is not an orthonormal basis of full rank")
        return fault and (super().fault() or fault)

    @cached_property
    def rows(self) -> Floats:
        """The transposed bases, shape (n, p, d)."""
        return np.ascontiguousarray(self.array.mT)

    @property
    def vectors(self) -> Floats:
        """The diagonals of the projectors XXᵀ."""
        return np.einsum("npd,npd->nd", self.rows, self.rows)  # type: ignore[no-any-return]

    def in_public_order(self, tangents: Floats) -> Floats:
        return tangents.reshape(-1, *self.rows.shape[1:]).mT.reshape(tangents.shape)

    @cached_property
    def coordinates(self) -> Floats:
        """The logarithms at the span of the first p axes."""
        origin = np.eye(*self.rows.shape[1:], dtype=self.array.dtype)
        return _log(origin, self.rows).reshape(len(self), -1)


def _overlaps(points: Subspaces, atoms: Subspaces) -> Floats:
    """Return XᵀD for every pair, from one matrix product, in shape (n, p, k, p)."""
    _, p, d = points.rows.shape
    product = points.rows.reshape(-1, d) @ atoms.rows.reshape(-1, d).T
    return product.reshape(len(points), p, len(atoms), p)


def _principal(bases: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
    """Find the principal angles θ between bases D and X, which are given as rows.

    With DᵀX = U cos θ Vᵀ, the results are U, the rows of (XV − DU cos θ)ᵀ, and θ.
    """
    left, cosines, right = np.linalg.svd(bases @ targets.mT)
    residuals = right @ targets - cosines[..., None] * (left.mT @ bases)
    return left, residuals, np.arctan2(np.linalg.norm(residuals, axis=-1), cosines)


def _log(bases: Floats, targets: Floats) -> Floats:
    left, residuals, angles = _principal(bases, targets)
    return left @ (residuals / np.sinc(angles / np.pi)[..., None])


def _exp(bases: Floats, tangents: Floats) -> Subspaces:
    turn, angles, headings = np.linalg.svd(tangents, full_matrices=False)
    angles = angles[..., None]
    moved = turn @ (np.cos(angles) * (turn.mT @ bases) + np.sin(angles) * headings)
    left, _, right = np.linalg.svd(moved, full_matrices=False)  # the nearest orthonormal basis
    return Subspaces((left @ right).mT)


def _close_angles(
    points: Subspaces, atoms: Subspaces, squared: Floats
) -> tuple[tuple[Integers, ...], Floats]:
    close = np.nonzero(squared < _CLOSE)
    return close, _principal(atoms.rows[close[1]], points.rows[close[0]])[2]


class Projection(Metric[Subspaces]):
    name = "projection"
    space = Subspaces

    def squared_distances(self, points: Subspaces, atoms: Subspaces) -> Floats:
        return _projection_distances(_overlaps(points, atoms))

    def accurate_squared_distances(self, points: Subspaces, atoms: Subspaces) -> Floats:
        squared = self.squared_distances(points, atoms)
        close, angles = _close_angles(points, atoms, squared)
        squared[close] = 2 * np.square(np.sin(angles)).sum(axis=1)
        return squared

    def differences(self, points: Subspaces, atoms: Subspaces, index: Integers) -> Floats:
        differences, flat = _projection_differences(points.rows, atoms.rows, index)
        if flat.any():  # every angle is 0 or π/2, and the gradient vanishes: take a geodesic
            differences[flat] = _log(atoms.rows[index[flat]], points.rows[flat]) * (8**0.5 / np.pi)
        return differences.reshape(len(points), -1)

    def means(self, points: Subspaces, index: Integers, count: int) -> Subspaces:
        _, p, d = points.rows.shape
        leading = []
        for group in range(count):
            stacked = points.rows[index == group].reshape(-1, d)
            if len(stacked) < d:
                leading.append(np.linalg.svd(stacked, full_matrices=False).Vh[:p])
            else:
                leading.append(np.linalg.eigh(stacked.T @ stacked).eigenvectors[:, : -p - 1 : -1].T)
        return Subspaces(np.stack(leading).mT)

    def improved_means(self, points: Subspaces, index: Integers, current: Subspaces) -> Subspaces:
        """Take one step of orthogonal iteration towards the leading eigenvectors of Σ XXᵀ."""
        pulled = (current.rows[index] @ points.rows.mT) @ points.rows
        pulls = group_means(pulled, index, len(current)) + 1e-3 * current.rows  # keeps the rank
        return Subspaces(np.linalg.qr(pulls.mT).Q)


class Grassmann(IterativeMetric[Subspaces]):
    name = "grassmann"
    space = Subspaces

    def squared_distances(self, points: Subspaces, atoms: Subspaces) -> Floats:
        cosines = np.linalg.svdvals(_overlaps(points, atoms).swapaxes(1, 2))
        return np.square(np.arccos(np.minimum(cosines, 1))).sum(axis=2)  # type: ignore[no-any-return]

    def accurate_squared_distances(self, points: Subspaces, atoms: Subspaces) -> Floats:
        squared = self.squared_distances(points, atoms)
        close, angles = _close_angles(points, atoms, squared)
        squared[close] = np.square(angles).sum(axis=1)
        return squared

    def differences(self, points: Subspaces, atoms: Subspaces, index: Integers) -> Floats:
        return unless_coincident(_log(atoms.rows[index], points.rows).reshape(len(points), -1))

    def rough_means(self, points: Subspaces, index: Integers, count: int) -> Subspaces:
        return Projection().means(points, index, count)

    def improved_means(self, points: Subspaces, index: Integers, current: Subspaces) -> Subspaces:
        tangents = _log(current.rows[index], points.rows)
        return _exp(current.rows, group_means(tangents, index, len(current)))


class GrassmannLog(FlatMetric[Subspaces]):
    """The Euclidean metric of the tangent space at the span of the first p axes."""

    name = "grassmann-log"
    space = Subspaces

    def from_coordinates(self, vectors: Floats, like: Subspaces) -> Subspaces:
        shape = like.rows.shape[1:]
        return _exp(np.eye(*shape, dtype=vectors.dtype), vectors.reshape(-1, *shape))


@kernel
def _projection_distances(overlaps: Floats) -> Floats:
    n, p, k, _ = overlaps.shape
    rows = overlaps.reshape(n, p, k * p)
    squared, sums = np.empty((n, k), overlaps.dtype), np.empty(k * p, overlaps.dtype)
    for point in range(n):
        for column in range(k * p):
            sums[column] = 0
        for row in range(p):
            for column in range(k * p):
                sums[column] += rows[point, row, column] * rows[point, row, column]
        for atom in range(k):
            cosines = 0.0
            for column in range(p):
                cosines += sums[atom * p + column]
            squared[point, atom] = max(2 * (p - cosines), 0)
    return squared


@kernel
def _projection_differences(points: Floats, atoms: Floats, index: Integers) -> tuple[Floats, Mask]:
    """Return the rows of (X − DM)Mᵀ scaled to length δ, and a mask of where it has no direction."""
    n, p, d = points.shape
    out = np.empty((n, p, d), points.dtype)
    flat = np.zeros(n, np.bool_)
    blocks = np.zeros((3, p, (d + LANES - 1) // LANES, LANES), points.dtype)
    x, base, heading = as_lanes(blocks[0]), as_lanes(blocks[1]), as_lanes(blocks[2])
    entries = blocks.reshape(3, p, -1)
    overlaps = np.empty((p, p), points.dtype)
    for point in range(n):
        atom = index[point]
        for i in range(p):
            for k in range(d):
                entries[0, i, k], entries[1, i, k] = points[point, i, k], atoms[atom, i, k]
        for i in range(p):
            for j in range(p):
                products = splat(0, x)
                for k in range(x.shape[1]):
                    products += base[i, k] * x[j, k]
                overlaps[i, j] = total(products)
        residuals, lengths = splat(0, x), splat(0, x)
        for k in range(x.shape[1]):
            for j in range(p):
                residual = x[j, k]
                for i in range(p):
                    residual -= overlaps[i, j] * base[i, k]
                x[j, k] = residual
                residuals += residual * residual
            for i in range(p):
                entry = splat(0, x)
                for j in range(p):
                    entry += overlaps[i, j] * x[j, k]
                heading[i, k] = entry
                lengths += entry * entry
        squared, length = 2 * total(residuals), total(lengths)
        flat[point] = squared >= COINCIDENT and length < 1e-12 * squared
        scale = points.dtype.type(0)
        if squared >= COINCIDENT and not flat[point]:
            scale = points.dtype.type(np.sqrt(squared / length))
        for i in range(p):
            for k in range(d):
                out[point, i, k] = entries[2, i, k] * scale
    return out, flat
