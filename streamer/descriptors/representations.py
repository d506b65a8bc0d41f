"""Representations, which turn a sample of d features by n observations into one SPD matrix."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.compiled import kernel
from streamer.descriptors.sice import sparse_inverse
from streamer.geometry import symmetric

RIDGES = 1e-3, 1e-2, 0.1, 1.0, 10.0
"""Cross-validation chooses among these ridges."""


class Representation(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    """A way to make an SPD matrix of a sample.

    The `ridge` is relative: it is added after the matrix is scaled to a mean diagonal of 1.
    """

    @abstractmethod
    def _raw(self, samples: Floats) -> Floats: ...

    def matrices(self, samples: Floats, ridge: float) -> Floats:
        """Turn samples of shape (count, d, n) into matrices of shape (count, d, d)."""
        return self._unit(samples, ridge)

    def logarithms(self, sample: Floats, ridges: Sequence[float]) -> Floats:
        """Return svec of the matrix's logarithm for each ridge, in single precision.

        A ridge moves no eigenvector, so one decomposition serves all of them.
        """
        values, vectors = self._spectrum(sample)
        vectors, r = vectors.astype(np.float32), np.array(ridges)[:, None]
        logs = (vectors * np.log1p(values / r).astype(np.float32)[:, None]) @ vectors.T
        np.einsum("rii->ri", logs)[:] += np.log(r)
        return symmetric.svec(logs)

    def _spectrum(self, sample: Floats) -> tuple[Floats, Floats]:
        """Return the eigenvalues and eigenvectors with no ridge. Those of zero may be left out."""
        values, vectors = np.linalg.eigh(self._unit(sample[None])[0])
        return np.maximum(values, 0), vectors

    def _unit(self, samples: Floats, ridge: float = 0) -> Floats:
        return _scaled(self._raw(samples), float(ridge))


@kernel
def _scaled(matrices: Floats, ridge: float) -> Floats:
    """Scale to a mean diagonal of 1, add the ridge, and make exactly symmetric, all in place."""
    count, d, _ = matrices.shape
    for number in range(count):
        matrix, trace = matrices[number], 0.0
        for i in range(d):
            trace += matrix[i, i]
        scale = d / trace if trace else 1
        for i in range(d):
            for j in range(i + 1):
                matrix[i, j] = matrix[j, i] = matrix[i, j] * scale
            matrix[i, i] += ridge
    return matrices


@kernel
def _centred(samples: Floats) -> Floats:
    count, d, n = samples.shape
    out = np.empty((count, d, n))
    for number in range(count):
        for i in range(d):
            row, total = samples[number, i], 0.0
            for j in range(n):
                total += row[j]
            for j in range(n):
                out[number, i, j] = row[j] - total / n
    return out


def _row_products(samples: Floats) -> Floats:
    # A copy steers NumPy from BLAS's symmetric product, which is slow on few rows.
    return samples @ (samples.copy() if samples.shape[1] <= 24 else samples).mT


class Covariance(Representation, frozen=True, tag="cov"):
    def _raw(self, samples: Floats) -> Floats:
        return _row_products(_centred(samples))

    def _spectrum(self, sample: Floats) -> tuple[Floats, Floats]:
        d, n = sample.shape
        if n >= d:
            return super()._spectrum(sample)
        centred = _centred(sample[None])[0]
        values, mixtures = np.linalg.eigh(centred.T @ centred)  # the same values, at less cost
        kept = values > 1e-12 * values[-1]
        values, mixtures = values[kept], mixtures[:, kept]
        return values / (values.sum() / d), centred @ (mixtures / np.sqrt(values))


class InverseCovariance(Covariance, frozen=True, tag="inverse-cov"):
    def matrices(self, samples: Floats, ridge: float) -> Floats:
        return symmetric.inverses(super().matrices(samples, ridge))

    def logarithms(self, sample: Floats, ridges: Sequence[float]) -> Floats:
        return -super().logarithms(sample, ridges)


class Sice(Covariance, frozen=True, tag="sice"):
    """The sparse inverse covariance. Its ℓ1 penalty λ is the `ridge`, and acts as one on the diagonal."""

    tolerance: Annotated[float, msgspec.Meta(gt=0, le=0.1)] = 1e-6

    def matrices(self, samples: Floats, ridge: float) -> Floats:
        return np.stack(
            [sparse_inverse(each, float(ridge), self.tolerance) for each in self._unit(samples)]
        )

    def logarithms(self, sample: Floats, ridges: Sequence[float]) -> Floats:
        matrices = np.concatenate([self.matrices(sample[None], ridge) for ridge in ridges])
        return symmetric.svec(symmetric.logarithms(matrices)).astype(np.float32)


class _Kernel(Representation, frozen=True):
    standardise: bool = False
    """Centre each feature and scale it to unit length first."""

    def _products(self, samples: Floats) -> Floats:
        if self.standardise:
            samples = _centred(samples)
            samples /= np.maximum(np.linalg.norm(samples, axis=2, keepdims=True), 1e-12)
        return _row_products(samples)


class RbfKernel(_Kernel, frozen=True, tag="rbf"):
    width: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1.0
    """The kernel's σ is this many times the mean distance between the features."""

    def _raw(self, samples: Floats) -> Floats:
        products = self._products(samples if self.standardise else _centred(samples.mT).mT)
        lengths = products.diagonal(0, 1, 2)
        squared = np.maximum(lengths[:, :, None] + lengths[:, None] - 2 * products, 0)
        sigmas = self.width * np.sqrt(squared).mean(axis=(1, 2), keepdims=True)
        return np.exp(squared * (-0.5 / np.where(sigmas, sigmas, 1) ** 2))  # type: ignore[no-any-return]


class PolynomialKernel(_Kernel, frozen=True, tag="pol"):
    standardise: bool = True
    degree: Annotated[int, msgspec.Meta(ge=1, le=10)] = 3

    def _raw(self, samples: Floats) -> Floats:
        products = self._products(samples)
        return products * (1 + products) ** (self.degree - 1)  # type: ignore[no-any-return]


AnyRepresentation: TypeAlias = Covariance | InverseCovariance | Sice | RbfKernel | PolynomialKernel
