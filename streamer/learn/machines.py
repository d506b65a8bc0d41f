"""Classifiers that compare a code with stored examples: nearest neighbours and support vectors."""

import math
from functools import cached_property
from typing import Annotated, Literal, TypeAlias

import msgspec
import numpy as np

from streamer.arrays import Floats, Integers
from streamer.geometry.flat import squared_from_products
from streamer.geometry.symmetric import unsvec
from streamer.learn import stein
from streamer.learn.linear import LinearClassifier

_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class _Spec(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    pass


class RidgeSpec(_Spec, frozen=True, tag="ridge"):
    pass


class _KernelSpec(_Spec, frozen=True, kw_only=True):
    kernel: Literal["linear", "rbf", "stein"] = "rbf"
    """`stein` needs the code to be one matrix: a single channel, with the `matrix` coder."""
    theta: _Positive = 1.0
    adjustment: Literal["none", "power", "coefficient"] = "none"
    criterion: Literal["neighbours", "alignment", "separability", "radius-margin"] = "neighbours"


class SvmSpec(_KernelSpec, frozen=True, kw_only=True, tag="svm"):
    c: _Positive = 100.0


class NearestSpec(_KernelSpec, frozen=True, kw_only=True, tag="nearest"):
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1


ClassifierSpec: TypeAlias = RidgeSpec | SvmSpec | NearestSpec


class Kernel(msgspec.Struct, frozen=True, dict=True):
    """Measures how like a code is to each of some stored codes, the exemplars."""

    spec: SvmSpec | NearestSpec
    exemplars: Floats
    scales: Floats
    """Each entry of a code is multiplied by its scale. For `stein`, these are the eigenvalues' α."""

    def __call__(self, codes: Floats) -> Floats:
        if self.spec.kernel == "stein":
            return stein.kernel_between(self._matrices(codes), self.own_matrices, self.spec.theta)
        weighted = codes * self.scales**2  # for both sides, which spares a copy of the exemplars
        products: Floats = (weighted @ self.exemplars.T).astype(np.float64)
        if self.spec.kernel == "rbf":
            return rbf_of_products(products, np.vecdot(weighted, codes), self._own_lengths)
        return products

    @cached_property
    def _own_lengths(self) -> Floats:
        squares = self.scales**2
        return np.array([(exemplar * squares) @ exemplar for exemplar in self.exemplars])

    @cached_property
    def own_matrices(self) -> Floats:
        """For `stein`, the exemplars as adjusted matrices."""
        return self._matrices(self.exemplars)

    def _matrices(self, codes: Floats) -> Floats:
        matrices = unsvec(codes.astype(np.float64), math.isqrt(2 * codes.shape[1]))
        if self.spec.adjustment == "none":
            return matrices
        return stein.Spectra(matrices, self.spec.adjustment).adjusted(self.scales)


def rbf_of_products(products: Floats, row_lengths: Floats, column_lengths: Floats) -> Floats:
    """Turn each product ⟨x, y⟩ into exp(−‖x − y‖²), in place, given the squared lengths."""
    squared = squared_from_products(products, row_lengths, column_lengths)
    return np.exp(np.negative(squared, out=squared), out=squared)


def votes(likeness: Floats, labels: Integers, n_classes: int, neighbours: int) -> Floats:
    """Return each class's share of each row's nearest neighbours. The nearest of all breaks ties."""
    nearest = np.argsort(-likeness, axis=1, kind="stable")[:, :neighbours]
    weights = 1 + 1e-3 * 0.5 ** np.arange(nearest.shape[1])
    return np.einsum("k,nkc->nc", weights / weights.sum(), np.eye(n_classes)[labels[nearest]])  # type: ignore[no-any-return]


class KernelMachine(msgspec.Struct, frozen=True, tag="kernel"):
    kernel: Kernel
    labels: Integers
    linear: LinearClassifier
    """This reads the kernel's values for an SVM, and the votes for nearest neighbours."""

    @property
    def n_outputs(self) -> int:
        return self.linear.n_outputs

    def probabilities(self, codes: Floats) -> Floats:
        """Return the probability of each class, for one code or for each row of codes."""
        values = self.kernel(np.atleast_2d(codes))
        if isinstance(spec := self.kernel.spec, NearestSpec):
            values = votes(values, self.labels, self.n_outputs, spec.neighbours)
        return self.linear.probabilities(values).reshape(*codes.shape[:-1], -1)
