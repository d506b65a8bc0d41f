"""The coders that a recipe can name, behind one interface."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Literal, Protocol, TypeAlias

import msgspec
import numpy as np

from streamer.arrays import Floats, Integers
from streamer.coding.kmeans import kmeans
from streamer.coding.local import LocalCoder, nearest_atom, ridge_weights, sparse_weights
from streamer.coding.vlad import Sums, Vlad, power_normalised, unit
from streamer.geometry import Metric, Points
from streamer.geometry.symmetric import svec


class Coder(Protocol):
    def sums(self, points: Points, regions: Integers | None = None, n_regions: int = 1) -> Sums:
        """Sum up some points by region. The sums of different points can be combined later."""

    def code(self, sums: Sums) -> Floats:
        """Turn the sums into one code for each region of the picture."""


class _Spec(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    atoms: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 16

    def learn(
        self, metric: Metric[Any], points: Points, rng: np.random.Generator
    ) -> tuple[Points, Floats | None]:
        """Return the atoms, and anything else that the coder keeps of the training points."""
        return kmeans(metric, points, self.atoms, rng), None

    @abstractmethod
    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder: ...


class VladSpec(_Spec, frozen=True, kw_only=True, tag="vlad"):
    higher_order: bool = False

    def learn(
        self, metric: Metric[Any], points: Points, rng: np.random.Generator
    ) -> tuple[Points, Floats | None]:
        atoms, _ = super().learn(metric, points, rng)
        return atoms, Vlad.higher_order(
            metric, atoms, points
        ).reference if self.higher_order else None

    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return Vlad(metric, atoms, reference)


class MeanSpec(_Spec, frozen=True, kw_only=True, tag="mean"):
    """This coder has no codebook. Its code is the mean of the points' flat coordinates."""

    atoms: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    normalise: Literal["power", "unit", "none"] = "unit"

    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return _Mean(self.normalise)


@dataclass(frozen=True)
class _Mean:
    normalise: str
    flatten: Callable[[Points], Floats] = attrgetter("vectors")

    def sums(self, points: Points, regions: Integers | None = None, n_regions: int = 1) -> Sums:
        return Sums.of(self.flatten(points), np.zeros(len(points), np.intp), 1, regions, n_regions)

    def code(self, sums: Sums) -> Floats:
        means = sums.powers[:, 0, 0] / np.maximum(sums.counts, 1)
        if self.normalise == "none":
            return means
        return power_normalised(means) if self.normalise == "power" else unit(means)


class MatrixSpec(_Spec, frozen=True, kw_only=True, tag="matrix"):
    """This coder serves the Stein kernels. Its code is svec of the window's mean matrix."""

    atoms: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1

    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return _Mean("none", lambda points: svec(points.array))


class BowSpec(_Spec, frozen=True, kw_only=True, tag="bow"):
    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return LocalCoder(partial(nearest_atom, metric, atoms), "mean")


class _LocalSpec(_Spec, frozen=True, kw_only=True):
    penalty: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 0.01
    """The penalty λ is a share of the point's mean squared distance from the atoms in use."""
    pooling: Literal["mean", "max"] = "mean"


class CollaborativeSpec(_LocalSpec, frozen=True, kw_only=True, tag="cc"):
    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return LocalCoder(
            partial(ridge_weights, metric, atoms, len(atoms), self.penalty), self.pooling
        )


class LocalitySpec(_LocalSpec, frozen=True, kw_only=True, tag="llc"):
    penalty: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1e-4
    neighbours: Annotated[int, msgspec.Meta(ge=1)] = 5

    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return LocalCoder(
            partial(ridge_weights, metric, atoms, self.neighbours, self.penalty), self.pooling
        )


class SparseSpec(_LocalSpec, frozen=True, kw_only=True, tag="sc"):
    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return LocalCoder(partial(sparse_weights, metric, atoms, self.penalty), self.pooling)


CoderSpec: TypeAlias = (
    VladSpec | MeanSpec | MatrixSpec | BowSpec | CollaborativeSpec | LocalitySpec | SparseSpec
)
