"""A whole sample, d features by n observations, as one SPD matrix."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.descriptors.sice import sparse_inverse
from streamer.geometry import symmetric

RIDGES = 1e-3, 1e-2, 0.1, 1.0, 10.0
"""What cross-validation chooses from."""


class Representation(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    """`ridge` is relative: it is added to a matrix that has been scaled to a mean diagonal of 1."""

    @abstractmethod
    def _raw(self, sample: Floats) -> Floats: ...

    def matrix(self, sample: Floats, ridge: float) -> Floats:
        return self._unit(sample) + ridge * np.eye(len(sample))

    def logarithms(self, sample: Floats, ridges: Sequence[float]) -> Floats:
        """svec log of the matrix at each ridge, in single precision. A ridge moves no eigenvector."""
        values, vectors = self._spectrum(sample)
        vectors, r = vectors.astype(np.float32), np.array(ridges)[:, None]
        logs = (vectors * np.log1p(values / r).astype(np.float32)[:, None]) @ vectors.T
        np.einsum("rii->ri", logs)[:] += np.log(r)
        return symmetric.svec(logs)

    def _spectrum(self, sample: Floats) -> tuple[Floats, Floats]:
        """Of the matrix with no ridge. Eigenvalues of zero may be left out."""
        values, vectors = np.linalg.eigh(self._unit(sample))
        return np.maximum(values, 0), vectors

    def _unit(self, sample: Floats) -> Floats:
        raw = self._raw(sample)
        return raw / (np.trace(raw) / len(raw) or 1)


class Covariance(Representation, frozen=True, tag="cov"):
    def _raw(self, sample: Floats) -> Floats:
        centred = sample - sample.mean(axis=1, keepdims=True)
        return centred @ centred.T  # type: ignore[no-any-return]

    def _spectrum(self, sample: Floats) -> tuple[Floats, Floats]:
        d, n = sample.shape
        if n >= d:
            return super()._spectrum(sample)
        centred = sample - sample.mean(axis=1, keepdims=True)
        values, mixtures = np.linalg.eigh(centred.T @ centred)  # the same values, at less cost
        kept = values > 1e-12 * values[-1]
        values, mixtures = values[kept], mixtures[:, kept]
        return values / (values.sum() / d), centred @ (mixtures / np.sqrt(values))


class InverseCovariance(Covariance, frozen=True, tag="inverse-cov"):
    def matrix(self, sample: Floats, ridge: float) -> Floats:
        return symmetric.inverses(super().matrix(sample, ridge)[None])[0]  # type: ignore[no-any-return]

    def logarithms(self, sample: Floats, ridges: Sequence[float]) -> Floats:
        return -super().logarithms(sample, ridges)


class Sice(Covariance, frozen=True, tag="sice"):
    """Here the ridge is the ℓ1 penalty λ, which acts as one on the diagonal."""

    tolerance: Annotated[float, msgspec.Meta(gt=0, le=0.1)] = 1e-6

    def matrix(self, sample: Floats, ridge: float) -> Floats:
        return sparse_inverse(self._unit(sample), float(ridge), self.tolerance)

    def logarithms(self, sample: Floats, ridges: Sequence[float]) -> Floats:
        matrices = np.stack([self.matrix(sample, ridge) for ridge in ridges])
        return symmetric.svec(symmetric.logarithms(matrices)).astype(np.float32)


class _Kernel(Representation, frozen=True):
    standardise: bool = False
    """Centre each feature and scale it to unit length first."""

    def _products(self, sample: Floats) -> Floats:
        if self.standardise:
            sample = sample - sample.mean(axis=1, keepdims=True)
            sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1e-12)
        return sample @ sample.T


class RbfKernel(_Kernel, frozen=True, tag="rbf"):
    width: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1.0
    """σ, in mean distances between the features."""

    def _raw(self, sample: Floats) -> Floats:
        products = self._products(sample if self.standardise else sample - sample.mean(axis=0))
        squared = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
        sigma = self.width * np.sqrt(squared).mean() or 1
        return np.exp(-squared / (2 * sigma**2))  # type: ignore[no-any-return]


class PolynomialKernel(_Kernel, frozen=True, tag="pol"):
    standardise: bool = True
    degree: Annotated[int, msgspec.Meta(ge=1, le=10)] = 3

    def _raw(self, sample: Floats) -> Floats:
        products = self._products(sample)
        return products * (1 + products) ** (self.degree - 1)  # type: ignore[no-any-return]


AnyRepresentation: TypeAlias = Covariance | InverseCovariance | Sice | RbfKernel | PolynomialKernel
