"""A channel: one view of the footage, described as points and coded against a codebook."""

import math
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from streamer.arrays import Floats, Integers
from streamer.coding.kmeans import kmeans
from streamer.coding.vlad import Sums, Vlad, unit
from streamer.coding.whitening import whitening_matrix
from streamer.descriptors.cubes import CubeStream
from streamer.geometry import Metric, Points, metric_named
from streamer.geometry.metric import Euclid, FlatMetric
from streamer.tasks.recipe import ChannelSpec
from streamer.video.hops import Hop


class PointStream:
    """A channel's points, hop by hop. Under a flat metric they come as their coordinates."""

    def __init__(self, spec: ChannelSpec, hop: float) -> None:
        self._view, self._metric = spec.view, metric_named(spec.metric)
        self._cubes = CubeStream(spec.descriptor, spec.rate, round(hop * spec.rate))

    def push(self, hop: Hop) -> Floats | None:
        slab = hop.slab(self._view)
        if not hop.whole:
            self._cubes.remember(slab.frames, slab.times)
            return None
        points = self._cubes.push(slab.frames, slab.times)
        return None if points is None else self._flattened(points)

    def tail(self) -> Floats:
        return self._flattened(self._cubes.tail())

    def _flattened(self, points: Floats) -> Floats:
        if isinstance(self._metric, FlatMetric):
            return self._metric.coordinates(self._metric.space(points))
        return points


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
    whitening: Floats | None
    spread: float
    """The root mean square distance of the training points from their centre, as flat vectors."""


class Channel:
    def __init__(self, spec: ChannelSpec, codebook: Codebook) -> None:
        self.spec, self.codebook = spec, codebook
        self._metric = _coding_metric(spec)
        self._coder = Vlad(self._metric, self._metric.space(codebook.atoms), codebook.reference)
        self.n_regions = spec.regions[0] * spec.regions[1]

    @classmethod
    def fit(cls, spec: ChannelSpec, sample: Floats, rng: np.random.Generator) -> Self:
        metric, n_atoms = _coding_metric(spec), spec.coder.atoms
        whitening = whitening_matrix(sample) if spec.whiten else None
        sample = sample if whitening is None else sample @ whitening
        points = metric.space(sample if len(sample) >= n_atoms else sample.repeat(n_atoms, axis=0))
        atoms = kmeans(metric, points, n_atoms, rng)
        reference = (
            Vlad.higher_order(metric, atoms, points).reference if spec.coder.higher_order else None
        )
        spread = float(np.sqrt(points.vectors.var(axis=0).sum()))
        return cls(spec, Codebook(np.ascontiguousarray(atoms.array), reference, whitening, spread))

    @cached_property
    def _region_of_cube(self) -> Integers:
        grid = self.spec.descriptor.grid(*self.spec.size)
        rows, columns = (
            (2 * np.arange(cubes) + 1) * parts // (2 * cubes)
            for cubes, parts in zip(grid, self.spec.regions, strict=True)
        )
        return (rows[:, None] * self.spec.regions[1] + columns).ravel()

    def summarise(self, array: Floats) -> Summary:
        """From the points of one hop, as `PointStream` gives them."""
        whitening = self.codebook.whitening
        points: Points = self._metric.space(array if whitening is None else array @ whitening)
        regions = np.resize(self._region_of_cube, len(points))
        members = (regions == np.arange(self.n_regions)[:, None]).astype(np.float32)
        profile_sums = np.column_stack([members @ points.vectors, members.sum(axis=1)])
        return Summary(self._coder.sums(points, regions, self.n_regions), profile_sums)

    def profile(self, summary: Summary) -> Floats:
        """Each region's mean point, in units of the spread of single points."""
        unit_length = max(self.codebook.spread, 1e-3) * math.sqrt(self.n_regions)
        return (summary.profile_sums[:, :-1] / (summary.profile_sums[:, -1:] * unit_length)).ravel()

    def code(self, summary: Summary) -> Floats:
        """Of unit length. The regions together weigh as much as the whole picture."""
        regional = unit(self._coder.code(summary.sums).ravel())
        if self.n_regions == 1:
            return regional
        whole = Sums(*(part.sum(axis=0, keepdims=True) for part in summary.sums))
        return unit(np.concatenate([regional, self._coder.code(whole)[0]]))


def _coding_metric(spec: ChannelSpec) -> Metric[Any]:
    metric = metric_named(spec.metric)
    return Euclid() if isinstance(metric, FlatMetric) else metric
