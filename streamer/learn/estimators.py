"""Whole-sample representations, the Stein kernels and classifiers on any metric, for scikit-learn."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats, Integers
from streamer.descriptors import representations
from streamer.descriptors.representations import RIDGES
from streamer.geometry import Points, distances, metric_named
from streamer.geometry.spd import SPDMatrices
from streamer.learn import stein
from streamer.learn.choosing import rbf_loss
from streamer.learn.machine_fitting import balanced_sample, one_against_rest
from streamer.learn.machines import votes

_STACK_ENTRIES = 1 << 15
"""Few enough to stay in the cache."""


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

    _kind: ClassVar[type[representations.Representation]]

    def __init__(self, ridge: float | str = 0.1) -> None:
        self.ridge = ridge

    def _representation(self) -> representations.Representation:
        settings = {
            key: np.asarray(getattr(self, key)).item() for key in self._kind.__struct_fields__
        }
        return msgspec.convert(settings, self._kind)

    def fit(
        self, X: Sequence[ArrayLike], y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        (self.n_features_,) = {stack.shape[1] for stack in _stacks(X)}
        if self.ridge != "cv":
            if isinstance(self.ridge, str) or not 0 < self.ridge < np.inf:
                raise ValueError(f'ridge must be positive or "cv", not {self.ridge!r}')
            self.ridge_ = self.ridge
            return self
        if y is None:
            raise ValueError('ridge="cv" needs y')
        samples = [sample for stack in _stacks(X) for sample in stack]
        labels = _numbered(y, len(samples))[1]
        some = balanced_sample(labels, 1000)
        numbers = some if groups is None else np.unique(groups, return_inverse=True)[1][some]

        representation = self._representation()
        logs = np.stack([representation.logarithms(samples[i], RIDGES) for i in some], axis=1)
        self.ridge_ = RIDGES[np.argmin([rbf_loss(each, labels[some], numbers) for each in logs])]
        return self

    def fit_transform(
        self, X: Sequence[ArrayLike], y: ArrayLike | None = None, **groups: ArrayLike
    ) -> Floats:
        # With a fixed ridge there is nothing to learn, and `transform` checks every sample.
        return self.fit(X if self.ridge == "cv" else X[:1], y, **groups).transform(X)

    def transform(self, X: Sequence[ArrayLike]) -> Floats:
        check_is_fitted(self, "ridge_")
        representation, stacks = self._representation(), _stacks(X, self.n_features_)
        return np.concatenate([representation.matrices(stack, self.ridge_) for stack in stacks])


def _stacks(X: Sequence[ArrayLike], d: int | None = None) -> Iterator[Floats]:
    """The samples in order, checked, a few of one shape at a time."""
    if not len(X):
        raise ValueError("X is empty")
    runs: Iterable[Any] = [X]
    if not (isinstance(X, np.ndarray) and X.ndim == 3 and X.size and X.dtype.kind == "f"):
        shaped = (Points.shaped(each, f"X[{i}]").array for i, each in enumerate(X))
        runs = (list(run) for _, run in groupby(shaped, attrgetter("shape")))
    done = 0
    for samples in runs:
        rows, columns = samples[0].shape
        if rows != (d := d or rows):
            raise ValueError(f"X[{done}] has {rows} features (rows), not {d}")
        step = max(_STACK_ENTRIES // (rows * max(rows, columns)), 1)
        for first in range(0, len(samples), step):
            stack = np.asarray(samples[first : first + step], np.float64)
            if fault := Points(stack).fault():
                raise ValueError(f"X[{done + fault[0]}] {fault[1]}")
            done += len(stack)
            yield stack


class CovRP(_Represented):
    """The covariance."""

    _kind = representations.Covariance


class InverseCovRP(_Represented):
    """The inverse of the covariance."""

    _kind = representations.InverseCovariance


class SICERP(_Represented):
    """The sparse inverse covariance. `ridge` is its ℓ1 penalty, on the diagonal too."""

    _kind = representations.Sice

    def __init__(self, ridge: float | str = 0.1, tolerance: float = 1e-6) -> None:
        self.ridge, self.tolerance = ridge, tolerance


class KerRPRBF(_Represented):
    """The RBF kernel between features, with σ = `width` times their mean distance."""

    _kind = representations.RbfKernel

    def __init__(
        self, ridge: float | str = 0.1, width: float = 1.0, standardise: bool = False
    ) -> None:
        self.ridge, self.width, self.standardise = ridge, width, standardise


class KerRPPOL(_Represented):
    """The polynomial kernel g(1 + g)^(degree − 1) between features."""

    _kind = representations.PolynomialKernel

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
