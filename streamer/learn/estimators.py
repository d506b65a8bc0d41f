"""The Stein kernels, and classifiers on any metric, for scikit-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats, Integers
from streamer.geometry import distances, metric_named
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.learn import stein
from streamer.learn.machine_fitting import one_against_rest
from streamer.learn.machines import votes


def numbered(y: ArrayLike, count: int) -> tuple[Floats, Integers]:
    if np.shape(y) != (count,):
        raise ValueError(f"y must have shape ({count},), not {np.shape(y)}")
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y must hold at least two classes")
    return classes, labels


def stein_kernel(X: ArrayLike, Y: ArrayLike, theta: float = 1.0) -> Floats:
    """exp(−θδ²) between SPD matrices (n, d, d) and (k, d, d), of shape (n, k)."""
    squared = distances(X, Y, "stein") ** 2
    stein.check_theta(theta, np.shape(X)[1])
    return np.exp(-theta * squared)  # type: ignore[no-any-return]


class DiscriminativeSteinKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learns `alpha_`, a power or coefficient for each eigenvalue of SPD matrices (n, d, d).

    `transform` gives the adjusted matrices, for any classifier under the `stein` metric.
    """

    def __init__(
        self,
        adjustment: stein.Adjustment = "power",
        criterion: str = "neighbours",
        theta: float = 1.0,
    ) -> None:
        self.adjustment, self.criterion, self.theta = adjustment, criterion, theta

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.adjustment not in {"power", "coefficient"} or self.criterion not in stein.CRITERIA:
            raise ValueError(
                f"adjustment is power or coefficient, and criterion one of {', '.join(stein.CRITERIA)}"
            )
        matrices = SPDMatrices.shaped(X, "X").checked("X").array
        stein.check_theta(self.theta, matrices.shape[1])
        labels = numbered(y, len(matrices))[1]
        self.alpha_ = stein.learn_alpha(
            matrices, labels, self.adjustment, self.criterion, self.theta
        )
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        matrices = SPDMatrices.shaped(X, "X").checked("X").array
        if matrices.shape[1] != len(self.alpha_):
            raise ValueError(
                f"X holds matrices of size {matrices.shape[1]}, not {len(self.alpha_)}"
            )
        return stein.Spectra(matrices, self.adjustment).adjusted(self.alpha_)

    def kernel(self, X: ArrayLike, Y: ArrayLike) -> Floats:
        return stein_kernel(self.transform(X), self.transform(Y), self.theta)


class _OnMetric(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    metric: str

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.points_ = metric_named(self.metric).space.shaped(X, "X").checked("X").array
        self.classes_, self.labels_ = numbered(y, len(self.points_))
        return self

    def _squared(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return distances(X, self.points_, self.metric) ** 2


class NearestNeighbours(_OnMetric):
    """A vote of the nearest training points, under any metric. Codes are points of `euclid`."""

    def __init__(self, metric: str = "euclid", n_neighbours: int = 1) -> None:
        self.metric, self.n_neighbours = metric, n_neighbours

    def predict(self, X: ArrayLike) -> Any:
        shares = votes(-self._squared(X), self.labels_, len(self.classes_), self.n_neighbours)
        return self.classes_[shares.argmax(axis=1)]


class KernelSVM(_OnMetric):
    """One-against-rest SVMs with the kernel exp(−γδ²). By default γ is 1 over the mean training δ²."""

    def __init__(
        self, metric: str = "logeuclid", C: float = 100.0, gamma: float | None = None
    ) -> None:
        self.metric, self.C, self.gamma = metric, C, gamma

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        squared = super().fit(X, y)._squared(X)
        self.gamma_ = self.gamma or 1 / (squared.mean() or 1)
        self.linear_ = one_against_rest(
            np.exp(-self.gamma_ * squared), self.labels_, len(self.classes_), self.C
        )
        return self

    def predict(self, X: ArrayLike) -> Any:
        squared = self._squared(X)
        return self.classes_[
            self.linear_.probabilities(np.exp(-self.gamma_ * squared)).argmax(axis=1)
        ]
