"""The Stein kernel, and its discriminative form (Zhang et al.), which reshapes the eigenvalues."""

import itertools
import warnings
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.geometry import symmetric
from streamer.geometry.spd import Stein
from streamer.geometry.spd_matrices import SPDMatrices

Adjustment: TypeAlias = Literal["power", "coefficient"]
Criterion: TypeAlias = Callable[[Floats, Integers], tuple[float, Floats]]
"""A function from a kernel matrix and labels to a loss and its gradient in that matrix."""

_PULL_TO_ONE, _LEAST_ALPHA, _MOST_ITERATIONS = 0.01, 0.01, 100
_MARGIN_C = 10.0


def kernel_between(left: Floats, right: Floats, theta: float) -> Floats:
    return np.exp(-theta * Stein().squared_distances(SPDMatrices(left), SPDMatrices(right)))


def check_theta(theta: float, d: int) -> None:
    if not theta > 0:
        raise ValueError(f"theta must be positive, not {theta}")
    if theta < (d - 1) / 2 and not float(2 * theta).is_integer():
        message = f"theta = {theta} is neither a multiple of ½ nor above {(d - 1) / 2}"
        warnings.warn(f"{message}, so the kernel may not be positive definite", stacklevel=3)


class Spectra:
    """The eigenvectors and eigenvalues of some matrices, with the eigenvalues in falling order."""

    def __init__(self, matrices: Floats, adjustment: Adjustment) -> None:
        values, vectors = np.linalg.eigh(matrices.astype(np.float64))
        self._values = symmetric.floored(values[:, ::-1])
        self._vectors = vectors[..., ::-1]
        self._is_power = adjustment == "power"

    def _adjusted_values(self, alpha: Floats) -> Floats:
        return symmetric.floored(self._values**alpha if self._is_power else self._values * alpha)

    def adjusted(self, alpha: Floats) -> Floats:
        return (self._vectors * self._adjusted_values(alpha)[:, None]) @ self._vectors.mT  # type: ignore[no-any-return]

    def loss(
        self, alpha: Floats, labels: Integers, theta: float, criterion: Criterion
    ) -> tuple[float, Floats]:
        """Return the criterion's loss, and its gradient in α."""
        matrices = self.adjusted(alpha)
        values = self._adjusted_values(alpha)
        kernel = kernel_between(matrices, matrices, theta)
        loss, by_kernel = criterion(kernel, labels)
        weights, flat = by_kernel * kernel, (len(matrices), -1)
        pulls = np.stack(
            [
                row @ symmetric.inverses(matrices + each).reshape(flat)
                for row, each in zip(weights, matrices, strict=True)
            ]
        ).reshape(matrices.shape)
        along = np.einsum("aiz,aiz->az", self._vectors, pulls @ self._vectors)
        slopes = values * np.log(self._values) if self._is_power else self._values
        return loss, -2 * theta * (
            slopes * (along - weights.sum(axis=1)[:, None] / (2 * values))
        ).sum(axis=0)


def _alignment(kernel: Floats, labels: Integers) -> tuple[float, Floats]:
    ideal = np.where(labels[:, None] == labels, 1.0, -1.0) / len(labels)
    norm = np.linalg.norm(kernel)
    value = float(np.vdot(kernel, ideal) / norm)
    return -value, value * kernel / norm**2 - ideal / norm


def _separability(kernel: Floats, labels: Integers) -> tuple[float, Floats]:
    between = (labels[:, None] == labels) / np.bincount(labels)[labels] - 1 / len(labels)
    total = np.eye(len(labels)) - 1 / len(labels)
    spread = max(np.vdot(kernel, total), 1e-12)
    value = np.vdot(kernel, between) / spread
    return -value, (value * total - between) / spread


def _radius_margin(kernel: Floats, labels: Integers) -> tuple[float, Floats]:
    """The criterion is the radius-margin bound R²w², as a mean over the pairs of classes."""
    from sklearn.svm import SVC, OneClassSVM

    pairs = list(itertools.combinations(np.unique(labels), 2))
    value, gradient = 0.0, np.zeros_like(kernel)
    for pair in pairs:
        members = np.flatnonzero(np.isin(labels, pair))
        block = kernel[np.ix_(members, members)] + np.eye(len(members)) / _MARGIN_C
        margin = SVC(C=1e8, kernel="precomputed", tol=1e-7).fit(block, labels[members])
        # With a constant diagonal, the smallest enclosing ball is a one-class machine.
        ball = OneClassSVM(kernel="precomputed", nu=1 / len(members), tol=1e-8).fit(block)
        q, beta = np.zeros((2, len(members)))
        q[margin.support_], beta[ball.support_] = margin.dual_coef_[0], ball.dual_coef_[0]
        width = 2 * np.abs(q).sum() - q @ block @ q
        radius = beta @ block.diagonal() - beta @ block @ beta
        value += radius * width
        gradient[np.ix_(members, members)] += width * (
            np.diag(beta) - np.outer(beta, beta)
        ) - radius * np.outer(q, q)
    return value / len(pairs), gradient / len(pairs)


def _neighbours(kernel: Floats, labels: Integers) -> tuple[float, Floats]:
    """The criterion is the chance that another point, drawn by its likeness, is of the same class.

    Neighbourhood components analysis uses the same one.
    """
    others, same = 1 - np.eye(len(labels)), labels[:, None] == labels
    totals = np.vecdot(kernel, others)[:, None] + 1e-300
    chances = np.vecdot(kernel, others * same)[:, None] / totals
    gradient = (chances - same) * others / totals / len(labels)
    return -float(chances.mean()), (gradient + gradient.T) / 2


def _local_theta(matrices: Floats) -> float:
    """Return the θ at which a typical point's fifth neighbour has a likeness of e⁻⁵."""
    points = SPDMatrices(matrices.astype(np.float64))
    fifth = np.sort(Stein().squared_distances(points, points), axis=1)[:, :6].max(axis=1)
    return 5 / max(float(np.median(fifth)), 1e-6)


CRITERIA: dict[str, Criterion] = {
    "neighbours": _neighbours,
    "alignment": _alignment,
    "separability": _separability,
    "radius-margin": _radius_margin,
}


def learn_alpha(
    matrices: Floats, labels: Integers, adjustment: Adjustment, criterion: str, theta: float
) -> Floats:
    """Learn one α for each eigenvalue, starting from α = 1, which is the plain kernel."""

    spectra = Spectra(matrices, adjustment)
    pull = _PULL_TO_ONE * (criterion != "radius-margin")
    theta = _local_theta(matrices) if criterion == "neighbours" else theta

    def objective(alpha: Floats) -> tuple[float, Floats]:
        loss, gradient = spectra.loss(alpha, labels, theta, CRITERIA[criterion])
        return loss + pull * np.square(alpha - 1).sum(), gradient + 2 * pull * (alpha - 1)

    start = np.ones(matrices.shape[1])
    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-7}
    bounds = [(_LEAST_ALPHA, 10 if adjustment == "power" else None)] * len(start)
    return scipy.optimize.minimize(  # type: ignore[no-any-return]
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
