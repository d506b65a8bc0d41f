"""The coders that a recipe can name, behind one interface."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol, TypeAlias

import msgspec
import numpy as np

from streamer.arrays import Floats, Integers
from streamer.coding.kmeans import kmeans
from streamer.coding.vlad import Sums, Vlad, power_normalised, unit
from streamer.geometry import Metric, Points


class Coder(Protocol):
    def sums(self, points: Points, regions: Integers | None = None, n_regions: int = 1) -> Sums:
        """What the code needs to know of some points; sums of different points combine."""

    def code(self, sums: Sums) -> Floats:
        """One code for each region."""


class _Spec(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    atoms: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 16

    def learn(
        self, metric: Metric[Any], points: Points, rng: np.random.Generator
    ) -> tuple[Points, Floats | None]:
        """The atoms, and whatever else the coder keeps of the training points."""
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
    """No codebook: the code is the mean of the points' flat coordinates."""

    atoms: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1
    normalise: Literal["power", "unit", "none"] = "unit"

    def coder(self, metric: Metric[Any], atoms: Points, reference: Floats | None) -> Coder:
        return _Mean(self.normalise)


@dataclass(frozen=True)
class _Mean:
    normalise: str

    def sums(self, points: Points, regions: Integers | None = None, n_regions: int = 1) -> Sums:
        return Sums.of(points.vectors, np.zeros(len(points), np.intp), 1, regions, n_regions)

    def code(self, sums: Sums) -> Floats:
        means = sums.powers[:, 0, 0] / np.maximum(sums.counts, 1)
        if self.normalise == "none":
            return means  # type: ignore[no-any-return]
        return power_normalised(means) if self.normalise == "power" else unit(means)


CoderSpec: TypeAlias = VladSpec | MeanSpec
