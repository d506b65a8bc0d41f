"""The whole-sample representations, as scikit-learn transformers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats
from streamer.descriptors import representations
from streamer.descriptors.representations import RIDGES
from streamer.geometry import Points
from streamer.learn.choosing import rbf_loss
from streamer.learn.estimators import numbered
from streamer.learn.machine_fitting import balanced_sample

_STACK_ENTRIES = 1 << 15
"""This many entries of samples are worked on at once, so that they stay in the cache."""


class _Represented(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a list of samples into SPD matrices, by the representation that `_kind` names."""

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
        """Check the samples, each of shape (d, n), and choose `ridge_`.

        With `ridge="cv"` this needs the labels `y`, and `groups` if some samples belong together.
        Both have shape (samples,).
        """
        (self.n_features_,) = {stack.shape[1] for stack in _stacks(X)}
        if self.ridge != "cv":
            if isinstance(self.ridge, str) or not 0 < self.ridge < np.inf:
                raise ValueError(f'ridge must be positive or "cv", not {self.ridge!r}')
            self.ridge_ = self.ridge
            return self
        if y is None:
            raise ValueError('ridge="cv" needs y')
        samples = [sample for stack in _stacks(X) for sample in stack]
        labels = numbered(y, len(samples))[1]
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
        """Turn samples of shape (d, n) into SPD matrices of shape (samples, d, d)."""
        check_is_fitted(self, "ridge_")
        representation, stacks = self._representation(), _stacks(X, self.n_features_)
        return np.concatenate([representation.matrices(stack, self.ridge_) for stack in stacks])


def _stacks(X: Sequence[ArrayLike], d: int | None = None) -> Iterator[Floats]:
    """Check the samples and yield them in order, in small stacks that each have one shape."""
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
    """Represent each sample by its covariance.

        C + rI,  where C is the covariance, scaled to a mean diagonal of 1

    `transform` takes a list of samples of shape (d, n), with a row for each feature, and returns
    SPD matrices of shape (samples, d, d). The samples may differ in n.

    Parameters
    ----------
    ridge : float or "cv"
        r. With "cv", `fit` chooses it by cross-validation, and keeps it as `ridge_`.
    """

    _kind = representations.Covariance


class InverseCovRP(_Represented):
    """Represent each sample by the inverse of its covariance.

        (C + rI)⁻¹,  where C is the covariance, scaled to a mean diagonal of 1

    `transform` takes a list of samples of shape (d, n), with a row for each feature, and returns
    SPD matrices of shape (samples, d, d). The samples may differ in n.

    Parameters
    ----------
    ridge : float or "cv"
        r. With "cv", `fit` chooses it by cross-validation, and keeps it as `ridge_`.
    """

    _kind = representations.InverseCovariance


class SICERP(_Represented):
    """Represent each sample by its sparse inverse covariance.

        S = argmax logdet S − tr CS − rΣ|Sᵢⱼ|

    C is the covariance, scaled to a mean diagonal of 1. The penalty covers the diagonal too.

    `transform` takes a list of samples of shape (d, n), with a row for each feature, and returns
    SPD matrices of shape (samples, d, d). The samples may differ in n.

    Parameters
    ----------
    ridge : float or "cv"
        r. With "cv", `fit` chooses it by cross-validation, and keeps it as `ridge_`.
    tolerance : float
        The solver stops when S⁻¹ moves by less than this share of r.
    """

    _kind = representations.Sice

    def __init__(self, ridge: float | str = 0.1, tolerance: float = 1e-6) -> None:
        self.ridge, self.tolerance = ridge, tolerance


class KerRPRBF(_Represented):
    """Represent each sample by the RBF kernel between its features fᵢ.

        K + rI,  where Kᵢⱼ = exp(−‖fᵢ − fⱼ‖² / 2σ²)

    `transform` takes a list of samples of shape (d, n), with a row for each feature, and returns
    SPD matrices of shape (samples, d, d). The samples may differ in n.

    Parameters
    ----------
    ridge : float or "cv"
        r. With "cv", `fit` chooses it by cross-validation, and keeps it as `ridge_`.
    width : float
        σ is this many times the mean distance between the features.
    standardise : bool
        Whether to centre each feature and scale it to unit length first.
    """

    _kind = representations.RbfKernel

    def __init__(
        self, ridge: float | str = 0.1, width: float = 1.0, standardise: bool = False
    ) -> None:
        self.ridge, self.width, self.standardise = ridge, width, standardise


class KerRPPOL(_Represented):
    """Represent each sample by a polynomial kernel between its features fᵢ.

        K + rI,  where Kᵢⱼ ∝ g(1 + g)^(degree − 1), g = fᵢᵀfⱼ, and K has a mean diagonal of 1

    `transform` takes a list of samples of shape (d, n), with a row for each feature, and returns
    SPD matrices of shape (samples, d, d). The samples may differ in n.

    Parameters
    ----------
    ridge : float or "cv"
        r. With "cv", `fit` chooses it by cross-validation, and keeps it as `ridge_`.
    degree : int
        The degree of the polynomial, from 1 to 10.
    standardise : bool
        Whether to centre each feature and scale it to unit length first.
    """

    _kind = representations.PolynomialKernel

    def __init__(self, ridge: float | str = 0.1, degree: int = 3, standardise: bool = True) -> None:
        self.ridge, self.degree, self.standardise = ridge, degree, standardise
