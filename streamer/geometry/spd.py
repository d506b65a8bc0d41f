"""Metrics on symmetric positive definite matrices. The formulas are in docs/methods.md."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.geometry import lane_differences, spd_means, symmetric
from streamer.geometry.flat import FlatMetric
from streamer.geometry.metric import (
    COINCIDENT,
    Metric,
    grams_of,
    group_means,
    row_minima,
)
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.geometry.symmetric import of_eigenvalues, svec, symmetrised

_CLOSE = 1e-3
"""Below this δ², the fast formulas have cancelled too many digits."""


def _sandwich(outer: Floats, inner: Floats) -> Floats:
    return outer @ inner @ outer  # type: ignore[no-any-return]


def _log_spectra(points: SPDMatrices, atoms: SPDMatrices, i: Integers, j: Integers) -> Floats:
    """Return the log-eigenvalues of each point whitened by its atom, to full precision."""
    whiteners = atoms.inverse_factors[j]
    spectra = 2 * np.log(np.linalg.svdvals(whiteners @ points.factors[i]))
    close = np.abs(spectra).max(axis=1) < 0.1
    whiteners = whiteners[close]
    excess = whiteners @ (points.array[i[close]] - atoms.array[j[close]]) @ whiteners.mT
    spectra[close] = np.log1p(np.linalg.eigvalsh(excess))
    return spectra


class _SpectralMetric(Metric[SPDMatrices]):
    """A metric whose δ² is a sum over the log-eigenvalues of one point whitened by the other.

    Such a metric does not change when both points X become AXAᵀ.
    """

    space = SPDMatrices
    _number: ClassVar[int]
    """The number by which the compiled kernels know this metric."""

    @staticmethod
    @abstractmethod
    def _term(log_eigenvalues: Floats) -> Floats: ...

    @staticmethod
    @abstractmethod
    def _heading(log_eigenvalues: Floats) -> Floats:
        """Return the eigenvalues of the direction from the atom towards the point."""

    def differences(self, points: SPDMatrices, atoms: SPDMatrices, index: Integers) -> Floats:
        # The symmetric root: any other whitener turns the coordinates, which codes would show.
        return self._differences(atoms.inverse_roots, points.array, index, np.arange(len(points)))

    def tangent_grams(self, points: SPDMatrices, atoms: SPDMatrices, index: Integers) -> Floats:
        bases = np.arange(len(points)).repeat(index.shape[1])
        whiteners, targets = points.inverse_factors, index.ravel()
        differences = self._differences(whiteners, atoms.array, bases, targets, triangular=True)
        return grams_of(differences, index)

    def _differences(
        self,
        whiteners: Floats,
        matrices: Floats,
        bases: Integers,
        targets: Integers,
        triangular: bool = False,
    ) -> Floats:
        if symmetric.suits_lanes(len(bases), matrices):
            epsilon = symmetric.epsilon(matrices)
            return lane_differences.differences(
                whiteners, triangular, matrices, bases, targets, self._number, epsilon
            )
        values, vectors = np.linalg.eigh(whiteners[bases] @ matrices[targets] @ whiteners[bases].mT)
        spectra = np.log(symmetric.floored(values))
        headings = self._heading(spectra)
        squared = self._term(spectra).sum(axis=1)
        scales = np.sqrt(squared / np.maximum(np.vecdot(headings, headings), COINCIDENT))
        scales[squared < COINCIDENT] = 0
        return svec((vectors * (headings * scales[:, None])[:, None]) @ vectors.mT)

    def _screened(self, points: SPDMatrices, atoms: SPDMatrices) -> Floats:
        """Return δ² by the fastest formula. It is small or NaN wherever it cannot be trusted."""
        return self.squared_distances(points, atoms)

    def accurate_squared_distances(self, points: SPDMatrices, atoms: SPDMatrices) -> Floats:
        squared = self._screened(points, atoms)
        rows, columns = np.nonzero(~(squared >= _CLOSE))
        for first in range(0, len(rows), len(points)):
            i, j = rows[first : first + len(points)], columns[first : first + len(points)]
            squared[i, j] = self._term(_log_spectra(points, atoms, i, j)).sum(axis=1)
        return squared


class AffineInvariant(_SpectralMetric):
    name = "airm"
    _number = lane_differences.AIRM

    @staticmethod
    def _heading(log_eigenvalues: Floats) -> Floats:
        return log_eigenvalues

    @staticmethod
    def _term(log_eigenvalues: Floats) -> Floats:
        return np.square(log_eigenvalues)

    def _paired(
        self,
        points: SPDMatrices,
        atoms: SPDMatrices,
        i: Integers,
        j: Integers,
        screen: bool = False,
    ) -> Floats:
        factors, whiteners = points.factors, atoms.inverse_factors
        return symmetric.whitened_squared_logs(factors, whiteners, i, j, 1e-7 * screen)

    def _screened(self, points: SPDMatrices, atoms: SPDMatrices, screen: bool = True) -> Floats:
        rows, columns = np.indices((len(points), len(atoms))).reshape(2, -1)
        return self._paired(points, atoms, rows, columns, screen).reshape(len(points), len(atoms))

    def squared_distances(self, points: SPDMatrices, atoms: SPDMatrices) -> Floats:
        return self._screened(points, atoms, screen=False)

    def nearest_few(
        self, points: SPDMatrices, atoms: SPDMatrices, count: int
    ) -> tuple[Integers, Floats]:
        """Measure only the distances that a log-Euclidean lower bound cannot rule out."""
        whitener = SPDMatrices(atoms.array.mean(axis=0, keepdims=True)).inverse_roots
        bounds = LogEuclid().squared_distances(
            SPDMatrices(_sandwich(whitener, points.array)),
            SPDMatrices(_sandwich(whitener, atoms.array)),
        )
        rows = np.arange(len(points)).repeat(count)
        likeliest = row_minima(bounds, count)[0].ravel()
        squared = np.full_like(bounds, np.inf)
        squared[rows, likeliest] = found = self._paired(points, atoms, rows, likeliest)
        bounds[rows, likeliest] = np.inf
        worst = found.reshape(-1, count).max(axis=1, keepdims=True)
        i, j = np.ascontiguousarray(np.nonzero(bounds <= worst * 1.001 + 1e-6))
        if len(i):
            squared[i, j] = self._paired(points, atoms, i, j)
        return row_minima(squared, count)

    def means(self, points: SPDMatrices, index: Integers, count: int) -> SPDMatrices:
        return spd_means.descended_means(points, index, count, self._descent, longest_step=1)

    def improved_means(
        self, points: SPDMatrices, index: Integers, current: SPDMatrices
    ) -> SPDMatrices:
        pulls, steps = self._descent(points, index, current.factors)
        frames = spd_means.moved(current.factors, steps[:, None] * pulls)
        return SPDMatrices(frames @ frames.mT)

    def _descent(
        self, points: SPDMatrices, index: Integers, frames: Floats
    ) -> tuple[Floats, Floats]:
        whiteners = np.linalg.inv(frames)
        if not symmetric.suits_lanes(len(points), points.array):
            return spd_means.newton_steps(whiteners[index] @ points.factors, index), np.ones(
                len(frames)
            )
        tangents = self._differences(whiteners, points.array, index, np.arange(len(points)))
        spread = np.maximum(np.sqrt(np.vecdot(tangents, tangents) / 2), 1e-8)  # ≥ ½ log cond(W)
        steps = 2 / (1 + group_means(spread / np.tanh(spread), index, len(frames)))
        return group_means(tangents, index, len(frames)), steps


class Stein(_SpectralMetric):
    name = "stein"
    _number = lane_differences.STEIN

    @staticmethod
    def _heading(log_eigenvalues: Floats) -> Floats:
        return np.tanh(log_eigenvalues / 2) / 2

    @staticmethod
    def _term(log_eigenvalues: Floats) -> Floats:
        return np.log1p(2 * np.sinh(log_eigenvalues / 4) ** 2)  # type: ignore[no-any-return]

    def squared_distances(self, points: SPDMatrices, atoms: SPDMatrices) -> Floats:
        squared = symmetric.log_determinants_of_sums(points.array, atoms.array)
        squared -= points.log_determinants[:, None] / 2
        squared -= atoms.log_determinants / 2 + points.array.shape[1] * math.log(2)
        return np.maximum(squared, 0, out=squared)

    def means(self, points: SPDMatrices, index: Integers, count: int) -> SPDMatrices:
        return spd_means.descended_means(points, index, count, self._descent, longest_step=1e4)

    def improved_means(
        self, points: SPDMatrices, index: Integers, current: SPDMatrices
    ) -> SPDMatrices:
        return SPDMatrices(symmetric.inverses(self._precisions(points, index, current.array)))

    def _descent(
        self, points: SPDMatrices, index: Integers, frames: Floats
    ) -> tuple[Floats, Floats]:
        whitened = frames.mT @ self._precisions(points, index, frames @ frames.mT) @ frames
        return 2 * svec(np.eye(frames.shape[1]) - whitened), np.ones(len(frames))

    @staticmethod
    def _precisions(points: SPDMatrices, index: Integers, centres: Floats) -> Floats:
        """Return each group's mean of (½(X + D))⁻¹, which equals D⁻¹ when D is the group's mean."""
        return 2 * group_means(
            symmetric.inverses(points.array + centres[index]), index, len(centres)
        )


class Jeffrey(_SpectralMetric):
    name = "jeffrey"
    _number = lane_differences.JEFFREY

    @staticmethod
    def _heading(log_eigenvalues: Floats) -> Floats:
        return 2 * np.sinh(log_eigenvalues)

    @staticmethod
    def _term(log_eigenvalues: Floats) -> Floats:
        return 2 * np.sinh(log_eigenvalues / 2) ** 2  # type: ignore[no-any-return]

    def squared_distances(self, points: SPDMatrices, atoms: SPDMatrices) -> Floats:
        n, d, _ = points.array.shape
        traces = points.array.reshape(n, -1) @ atoms.inverses.reshape(-1, d * d).T
        traces += points.inverses.reshape(n, -1) @ atoms.array.reshape(-1, d * d).T
        return np.maximum(traces / 2 - d, 0)  # type: ignore[no-any-return]

    def means(self, points: SPDMatrices, index: Integers, count: int) -> SPDMatrices:
        return spd_means.middle_means(points, index, count)


class LogEuclid(FlatMetric[SPDMatrices]):
    name = "logeuclid"
    space = SPDMatrices

    def from_coordinates(self, vectors: Floats, like: SPDMatrices) -> SPDMatrices:
        logarithms = symmetric.unsvec(vectors, like.array.shape[1])
        return SPDMatrices(symmetrised(of_eigenvalues(np.exp, logarithms)))
