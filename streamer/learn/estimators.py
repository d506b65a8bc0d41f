"""Whole-sample representations, the Stein kernels and classifiers on any metric, for scikit-learn."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats, Integers
from streamer.descriptors.representations import RIDGES, AnyRepresentation, Representation
from streamer.geometry import Points, distances, metric_named
from streamer.geometry.spd import SPDMatrices
from streamer.learn import stein
from streamer.learn.choosing import rbf_loss
from streamer.learn.machine_fitting import balanced_sample, one_against_rest
from streamer.learn.machines import votes


def _numbered(y: ArrayLike, count: int) -> tuple[Floats, Integers]:
    if np.shape(y) != (count,):
        raise ValueError(f"y must have shape ({count},), not {np.shape(y)}")
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y must hold at least two classes")
    return classes, labels


class _Represented(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """From a list of samples, each (d, n) with a row per feature, to matrices (samples, d, d).

    `ridge` is added after scaling to a mean diagonal of 1. With "cv", `fit` chooses `ridge_` by
    cross-validation, for which it needs `y`, and `groups` if some samples belong together.
    """

    _kind = ""

    def __init__(self, ridge: float | str = 0.1) -> None:
        self.ridge = ridge

    def _representation(self) -> Representation:
        settings = {
            key: np.asarray(v).item() for key, v in self.get_params().items() if key != "ridge"
        }
        return msgspec.convert({"kind": self._kind} | settings, AnyRepresentation)  # type: ignore[no-any-return]

    def fit(
        self, X: Sequence[ArrayLike], y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        samples = _samples(X)
        self.n_features_ = len(samples[0])
        if self.ridge != "cv":
            if isinstance(self.ridge, str) or not 0 < self.ridge < np.inf:
                raise ValueError(f'ridge must be positive or "cv", not {self.ridge!r}')
            self.ridge_ = self.ridge
            return self
        if y is None:
            raise ValueError('ridge="cv" needs y')
        labels = _numbered(y, len(samples))[1]
        some = balanced_sample(labels, 1000)
        numbers = some if groups is None else np.unique(groups, return_inverse=True)[1][some]

        representation = self._representation()
        logs = np.stack([representation.logarithms(samples[i], RIDGES) for i in some], axis=1)
        self.ridge_ = RIDGES[np.argmin([rbf_loss(each, labels[some], numbers) for each in logs])]
        return self

    def transform(self, X: Sequence[ArrayLike]) -> Floats:
        check_is_fitted(self)
        representation, samples = self._representation(), _samples(X, self.n_features_)
        return np.stack([representation.matrix(sample, self.ridge_) for sample in samples])


def _samples(X: Sequence[ArrayLike], d: int | None = None) -> list[Floats]:
    samples = [Points.shaped(each, f"X[{i}]").checked(f"X[{i}]").array for i, each in enumerate(X)]
    if not samples:
        raise ValueError("X is empty")
    for number, sample in enumerate(samples):
        if len(sample) != (d := d or len(samples[0])):
            raise ValueError(f"X[{number}] has {len(sample)} features (rows), not {d}")
    return samples


class CovRP(_Represented):
    """The covariance."""

    _kind = "cov"


class InverseCovRP(_Represented):
    """The inverse of the covariance."""

    _kind = "inverse-cov"


class SICERP(_Represented):
    """The sparse inverse covariance. `ridge` is its ℓ1 penalty, on the diagonal too."""

    _kind = "sice"

    def __init__(self, ridge: float | str = 0.1, tolerance: float = 1e-6) -> None:
        self.ridge, self.tolerance = ridge, tolerance


class KerRPRBF(_Represented):
    """The RBF kernel between features, with σ = `width` times their mean distance."""

    _kind = "rbf"

    def __init__(
        self, ridge: float | str = 0.1, width: float = 1.0, standardise: bool = False
    ) -> None:
        self.ridge, self.width, self.standardise = ridge, width, standardise


class KerRPPOL(_Represented):
    """The polynomial kernel g(1 + g)^(degree − 1) between features."""

    _kind = "pol"

    def __init__(self, ridge: float | str = 0.1, degree: int = 3, standardise: bool = True) -> None:
        self.ridge, self.degree, self.standardise = ridge, degree, standardise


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
        criterion: str = "alignment",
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
        labels = _numbered(y, len(matrices))[1]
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
        self.classes_, self.labels_ = _numbered(y, len(self.points_))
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
