"""A channel: one view of the footage, described as points and coded against a codebook."""

import math
from functools import cache
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from streamer.analysis.recipe import ChannelSpec
from streamer.arrays import Floats, Integers
from streamer.coding.vlad import Sums, unit
from streamer.coding.whitening import principal_axes, whitening_matrix
from streamer.descriptors.bases import orthonormalise
from streamer.geometry import Metric, Points, metric_named
from streamer.geometry.flat import Euclid, FlatMetric


class Summary(NamedTuple):
    """What a channel keeps of some hops."""

    sums: Sums
    profile_sums: Floats
    """Per region, the sum of the points as flat vectors, and last their number."""

    def plus(self, other: Self) -> "Summary":
        return Summary(self.sums.plus(other.sums), self.profile_sums + other.profile_sums)


class Codebook(msgspec.Struct, frozen=True):
    """What a channel learns without labels."""

    atoms: Floats
    reference: Floats | None
    projection: Floats | None
    """Applied to the points first: a whitening, or the PCA of deep features."""
    spread: float
    """The root mean square distance of the training points from their centre, as flat vectors."""


class Channel:
    def __init__(self, spec: ChannelSpec, codebook: Codebook) -> None:
        self.spec, self.codebook = spec, codebook
        self._metric = _coding_metric(spec)
        atoms = self._metric.space(codebook.atoms)
        self._coder = spec.coder.coder(self._metric, atoms, codebook.reference)
        self._grid = spec.grid
        self.n_regions = spec.regions[0] * spec.regions[1]

    def summarise(self, array: Floats) -> Summary:
        """From the points of one hop, as `PointStream` gives them."""
        points: Points = self._metric.space(_projected(array, self.codebook.projection))
        regions, members = _membership(self._grid, self.spec.regions, len(points))
        profile_sums = np.column_stack([members @ points.vectors, members.sum(axis=1)])
        return Summary(self._coder.sums(points, regions, self.n_regions), profile_sums)

    def profile(self, summary: Summary) -> Floats:
        """Each region's mean point, in units of the spread of single points."""
        unit_length = max(self.codebook.spread, 1e-3) * math.sqrt(self.n_regions)
        return (summary.profile_sums[:, :-1] / (summary.profile_sums[:, -1:] * unit_length)).ravel()

    @property
    def profile_length(self) -> int:
        return self._metric.space(self.codebook.atoms).vectors.shape[1] * self.n_regions  # type: ignore[no-any-return]

    def code(self, summary: Summary) -> Floats:
        """The regions together weigh as much as the whole picture."""
        regional = self._coder.code(summary.sums).ravel()
        if self.n_regions == 1:
            return regional
        whole = summary.sums.whole()
        return unit(np.concatenate([unit(regional), unit(self._coder.code(whole)[0])]))


def fit_codebook(spec: ChannelSpec, sample: Floats, rng: np.random.Generator) -> Codebook:
    """Learn a channel's codebook from a sample of its points."""
    metric, n_atoms = _coding_metric(spec), spec.coder.atoms
    projection = whitening_matrix(sample) if spec.whiten else None
    if spec.spans_deep_features:
        projection = principal_axes(sample[..., -1], spec.reduce)
    sample = _projected(sample, projection)
    points = metric.space(sample if len(sample) >= n_atoms else sample.repeat(n_atoms, axis=0))
    atoms, reference = spec.coder.learn(metric, points, rng)
    spread = float(np.sqrt(points.vectors.var(axis=0).sum()))
    return Codebook(np.ascontiguousarray(atoms.array), reference, projection, spread)


def region_of_cell(grid: tuple[int, ...], regions: tuple[int, int]) -> Integers:
    """For each cell of a grid, in raster order, the region that holds its centre."""
    pairs = zip(grid, regions, strict=True)
    rows, columns = ((2 * np.arange(cells) + 1) * parts // (2 * cells) for cells, parts in pairs)
    return (rows[:, None] * regions[1] + columns).ravel()


@cache
def _membership(
    grid: tuple[int, int], regions: tuple[int, int], count: int
) -> tuple[Integers, Floats]:
    """The region of each of the points of some whole grids: as a number, and as a column."""
    numbers = np.resize(region_of_cell(grid, regions), count)
    return numbers, (numbers == np.arange(regions[0] * regions[1])[:, None]).astype(np.float32)


def _projected(points: Floats, projection: Floats | None) -> Floats:
    if projection is None:
        return points
    if points.ndim == 2:
        return points @ projection
    rows = points.mT @ projection
    orthonormalise(rows)
    return rows.mT


def _coding_metric(spec: ChannelSpec) -> Metric[Any]:
    metric = metric_named(spec.metric)
    return Euclid() if isinstance(metric, FlatMetric) else metric
