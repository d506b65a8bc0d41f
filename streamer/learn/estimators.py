"""The Stein kernels, and classifiers on any metric, for scikit-learn."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats, Integers
from streamer.geometry import distances, metric_named
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.learn import stein
from streamer.learn.machine_fitting import (
    MOST_FOR_CALIBRATION,
    balanced_sample,
    calibration,
    one_against_rest,
)
from streamer.learn.machines import SvmSpec, votes
from streamer.learn.ridge import Examples


def numbered(y: ArrayLike, count: int) -> tuple[Floats, Integers]:
    if np.shape(y) != (count,):
        raise ValueError(f"y must have shape ({count},), not {np.shape(y)}")
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y must hold at least two classes")
    return classes, labels


def stein_kernel(X: ArrayLike, Y: ArrayLike, theta: float = 1.0) -> Floats:
    """Compute the Stein kernel between two stacks of SPD matrices.

        k(X, Y) = exp(−θδ²),  where δ² = logdet ½(X + Y) − ½ logdet XY

    Parameters
    ----------
    X : array of shape (n, d, d)
    Y : array of shape (k, d, d)
    theta : float
        θ. The kernel is positive definite only if θ is a multiple of ½ or is above (d − 1)/2.
        Any other value gives a warning.

    Returns
    -------
    array of shape (n, k)
    """
    squared = distances(X, Y, "stein") ** 2
    stein.check_theta(theta, np.shape(X)[1])
    return np.exp(-theta * squared)  # type: ignore[no-any-return]


class DiscriminativeSteinKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learn to adjust the eigenvalues of SPD matrices, so that the Stein kernel parts the classes.

    A matrix U diag(λ) Uᵀ, with its eigenvalues in falling order, becomes U diag(λ^α) Uᵀ or
    U diag(αλ) Uᵀ. The adjusted matrices suit any classifier under the `stein` metric.

    Parameters
    ----------
    adjustment : "power" or "coefficient"
        Whether each α is an exponent or a factor.
    criterion : "neighbours", "alignment", "separability" or "radius-margin"
        What α is chosen to optimise. docs/methods.md defines each.
    theta : float
        The θ of `stein_kernel`.

    Attributes
    ----------
    alpha_ : array of shape (d,)
        One α for each eigenvalue.
    """

    def __init__(
        self,
        adjustment: stein.Adjustment = "power",
        criterion: str = "neighbours",
        theta: float = 1.0,
    ) -> None:
        self.adjustment, self.criterion, self.theta = adjustment, criterion, theta

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn `alpha_` from matrices of shape (n, d, d) and their labels, of shape (n,)."""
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
        """Adjust matrices of shape (n, d, d). The result has the same shape."""
        check_is_fitted(self)
        matrices = SPDMatrices.shaped(X, "X").checked("X").array
        if matrices.shape[1] != len(self.alpha_):
            raise ValueError(
                f"X holds matrices of size {matrices.shape[1]}, not {len(self.alpha_)}"
            )
        return stein.Spectra(matrices, self.adjustment).adjusted(self.alpha_)

    def kernel(self, X: ArrayLike, Y: ArrayLike) -> Floats:
        """Return the (n, k) Stein kernel between the adjusted X (n, d, d) and Y (k, d, d)."""
        return stein_kernel(self.transform(X), self.transform(Y), self.theta)


class _OnMetric(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    metric: str

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from n points, shaped as `geometry.distances` takes them, and n labels."""
        self.points_ = metric_named(self.metric).space.shaped(X, "X").checked("X").array
        self.classes_, self.labels_ = numbered(y, len(self.points_))
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Return the label with the highest output for each of n points, in shape (n,)."""
        best = self._outputs(self._squared(X)).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return each class's output for n points, in shape (n, classes).

        With two classes the shape is (n,), and positive values stand for `classes_[1]`.
        """
        outputs = self._outputs(self._squared(X))
        return (outputs[:, 1] - outputs[:, 0]) / 2 if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return probabilities of shape (n, classes), in the order of `classes_`."""
        return self._probabilities(self._outputs(self._squared(X)))

    @abstractmethod
    def _outputs(self, squared: Floats) -> Floats:
        """Turn squared distances to the training points into an output for each class."""

    def _probabilities(self, outputs: Floats) -> Floats:
        return outputs

    def _squared(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return distances(X, self.points_, self.metric) ** 2


class NearestNeighbours(_OnMetric):
    """Classify a point by a vote of its nearest training points, under any metric.

    A class's output and its probability are both its share of the vote. The j-th nearest point,
    counting from 0, weighs 1 + 0.001 / 2ʲ, so that the nearest of all breaks a tie.

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`. Codes are points of `euclid`.
    n_neighbours : int
        How many training points vote.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    """

    def __init__(self, metric: str = "euclid", n_neighbours: int = 1) -> None:
        self.metric, self.n_neighbours = metric, n_neighbours

    def _outputs(self, squared: Floats) -> Floats:
        return votes(-squared, self.labels_, len(self.classes_), self.n_neighbours)


class KernelSVM(_OnMetric):
    """Classify a point by support vector machines, one for each class against the rest.

        f(X) = Σᵢ aᵢ exp(−γδ²(X, Xᵢ)) + b,  with the margins at ±1

    The probabilities are the softmax of the classes' f, times one factor, so the likeliest class is
    always the predicted one. The first call of `predict_proba` fits that factor by
    cross-validation on up to 1,500 of the training points.

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`. Codes are points of `euclid`.
    C : float
        The penalty on the hinge loss.
    gamma : float or None
        γ. By default it is 1 over the mean δ² between the training points.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    gamma_ : float
    """

    def __init__(
        self, metric: str = "logeuclid", C: float = 100.0, gamma: float | None = None
    ) -> None:
        self.metric, self.C, self.gamma = metric, C, gamma

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from n points, shaped as `geometry.distances` takes them, and n labels."""
        squared = super().fit(X, y)._squared(X)
        self.gamma_ = self.gamma or 1 / (squared.mean() or 1)
        self.linear_ = one_against_rest(
            np.exp(-self.gamma_ * squared), self.labels_, len(self.classes_), self.C
        )
        self.__dict__.pop("_sharpness", None)
        return self

    def _outputs(self, squared: Floats) -> Floats:
        return 2 * (np.exp(-self.gamma_ * squared) @ self.linear_.weights.T + self.linear_.bias)  # type: ignore[no-any-return]

    def _probabilities(self, outputs: Floats) -> Floats:
        return softmax(self._sharpness * outputs / 2, axis=1)  # type: ignore[no-any-return]

    @cached_property
    def _sharpness(self) -> float:
        """It takes three more fits, which a caller who wants only labels should not pay for."""
        some = balanced_sample(self.labels_, MOST_FOR_CALIBRATION)
        points = self.points_[some]
        gram = np.exp(-self.gamma_ * distances(points, points, self.metric) ** 2)
        examples = Examples(self.labels_[some], some, some)
        return calibration(SvmSpec(c=self.C), gram, examples).sharpness
