"""Hops of footage become each channel's points."""

from collections.abc import Callable
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from streamer.analysis.context import HopMemo
from streamer.analysis.recipe import ChannelSpec, Recipe, network_view
from streamer.analysis.windows import WindowStream
from streamer.arrays import Floats
from streamer.deep.network import Network, Runner
from streamer.descriptors.cubes import CubeStream
from streamer.descriptors.sequences import DeepFeatures, RunStream
from streamer.geometry import metric_named
from streamer.geometry.flat import FlatMetric
from streamer.video.hops import Hop, Slab, View


def run_network(network: Network, runner: Runner, slabs: list[Slab]) -> None:
    """Attach the network's outputs to the slabs, from one batch of all their frames."""
    outputs = runner(np.concatenate([slab.frames for slab in slabs]))
    end = 0
    for slab in slabs:
        start, end = end, end + len(slab.frames)
        slab.features[network.graph.digest] = {
            name: rows[start:end] for name, rows in outputs.items()
        }


def blank_hop(recipe: Recipe, network: Network | None) -> Hop:
    """One frame of nothing, which takes every kernel through its paces and leaves the network idle."""
    hop = Hop.blank(recipe.hop, recipe.views)
    if network:
        blanks = {
            name: np.zeros((1, length), np.float32) for name, length in network.lengths.items()
        }
        hop.slab(network_view(network.spec)).features[network.graph.digest] = blanks
    return hop


def can_describe(views: set[View], network: Network | None, slabs: dict[View, Slab]) -> bool:
    """False where the frames were cut for other models, or already used up by another network."""
    if not (views <= slabs.keys() and network):
        return views <= slabs.keys()
    slab = slabs[network_view(network.spec)]
    return len(slab.frames) > 0 or network.graph.digest in slab.features


HopPoints: TypeAlias = list[Floats | None]
"""Each channel's points in one hop; None while its first cube is still incomplete."""

T = TypeVar("T")


class PointStream:
    """A channel's points, hop by hop. Under a flat metric they come as their coordinates."""

    def __init__(self, spec: ChannelSpec, recipe: Recipe, network: Network | None) -> None:
        self._spec = spec
        self._view = recipe.view(spec)
        self._network = network
        self._key = self._view, spec.descriptor, spec.metric, network and network.graph.digest
        """Equal for streams that give equal points."""
        frames_per_hop = round(recipe.hop * self._view.rate)
        self._stream: CubeStream | RunStream
        if isinstance(spec.descriptor, DeepFeatures):
            self._stream = RunStream(spec.descriptor.frames, frames_per_hop)
        else:
            self._stream = CubeStream(spec.descriptor, self._view.rate, frames_per_hop)

    def push(self, hop: Hop, memo: HopMemo) -> Floats | None:
        slab = hop.slab(self._view)
        self._stream.remember(self._per_frame(slab), slab.times)
        return memo.once(hop, self._key, self._advance) if hop.whole else None

    def _advance(self, hop: Hop) -> Floats | None:
        points = self._stream.advance()
        return None if points is None else self._flattened(points)

    def tail(self) -> Floats:
        return self._flattened(self._stream.tail())

    def _per_frame(self, slab: Slab) -> Floats:
        if not isinstance(self._spec.descriptor, DeepFeatures):
            return slab.frames
        assert self._network
        if self._network.graph.digest not in slab.features:  # else another channel or process has
            run_network(self._network, self._network.runner, [slab])
        return slab.features[self._network.graph.digest][self._spec.descriptor.output]

    def _flattened(self, points: Floats) -> Floats:
        metric = metric_named(self._spec.metric)
        return metric.space(points).coordinates if isinstance(metric, FlatMetric) else points


class _PointReader(Generic[T]):
    def __init__(
        self,
        recipe: Recipe,
        network: Network | None,
        summarise: Callable[[HopPoints], T],
        memo: HopMemo,
    ) -> None:
        self._memo = memo
        self._recipe, self._network, self._summarise = recipe, network, summarise
        self.reset()

    def reset(self) -> None:
        self._streams = [
            PointStream(each, self._recipe, self._network) for each in self._recipe.channels
        ]
        self.is_complete = False

    def push(self, hop: Hop) -> T | None:
        points = [stream.push(hop, self._memo) for stream in self._streams]
        self.is_complete = all(each is not None for each in points)
        return self._summarise(points) if hop.whole else None

    def tail(self) -> T:
        return self._summarise([stream.tail() for stream in self._streams])


def point_windows(
    recipe: Recipe,
    network: Network | None,
    summarise: Callable[[HopPoints], T],
    memo: HopMemo | None = None,
) -> WindowStream[T]:
    """Windows of a recipe's points, with each hop kept as `summarise` makes it."""
    return WindowStream(
        recipe.hops_per_window, _PointReader(recipe, network, summarise, memo or HopMemo())
    )
