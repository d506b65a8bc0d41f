"""Hops of footage become each channel's points."""

from collections.abc import Callable
from typing import Generic, TypeAlias, TypeVar

from streamer.analysis.context import Context
from streamer.analysis.networks import network_outputs
from streamer.analysis.recipe import ChannelRecipe, ChannelSpec
from streamer.analysis.windows import WindowStream
from streamer.arrays import Floats
from streamer.deep.network import Network
from streamer.descriptors.cubes import CubeStream
from streamer.descriptors.sequences import DeepFeatures, RunStream
from streamer.geometry import metric_named
from streamer.geometry.flat import FlatMetric
from streamer.video.hops import Hop

HopPoints: TypeAlias = list[Floats | None]
"""Each channel's points in one hop; None while its first cube is still incomplete."""

T = TypeVar("T")


class PointStream:
    """A channel's points, hop by hop. Under a flat metric they come as their coordinates."""

    def __init__(self, spec: ChannelSpec, recipe: ChannelRecipe, network: Network | None) -> None:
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

    def push(self, hop: Hop, context: Context) -> Floats | None:
        self._stream.remember(self._per_frame(hop, context), hop.slab(self._view).times)
        return context.once(hop, self._key, self._advance) if hop.whole else None

    def _advance(self, hop: Hop) -> Floats | None:
        points = self._stream.advance()
        return None if points is None else self._flattened(points)

    def tail(self) -> Floats:
        return self._flattened(self._stream.tail())

    def _per_frame(self, hop: Hop, context: Context) -> Floats:
        if not isinstance(self._spec.descriptor, DeepFeatures):
            return hop.slab(self._view).frames
        assert self._network
        return network_outputs(hop, self._network, context.runtime)[self._spec.descriptor.output]

    def _flattened(self, points: Floats) -> Floats:
        metric = metric_named(self._spec.metric)
        return metric.space(points).coordinates if isinstance(metric, FlatMetric) else points


class _PointReader(Generic[T]):
    def __init__(
        self,
        recipe: ChannelRecipe,
        network: Network | None,
        summarise: Callable[[HopPoints], T],
        context: Context,
    ) -> None:
        self._context = context
        self._recipe, self._network, self._summarise = recipe, network, summarise
        self.reset()

    def reset(self) -> None:
        self._streams = [
            PointStream(each, self._recipe, self._network) for each in self._recipe.channels
        ]
        self.is_complete = False

    def push(self, hop: Hop) -> T | None:
        points = [stream.push(hop, self._context) for stream in self._streams]
        self.is_complete = all(each is not None for each in points)
        return self._summarise(points) if hop.whole else None

    def tail(self) -> T:
        return self._summarise([stream.tail() for stream in self._streams])


def point_windows(
    recipe: ChannelRecipe,
    network: Network | None,
    summarise: Callable[[HopPoints], T],
    context: Context,
) -> WindowStream[T]:
    """Make a stream of windows that hold what `summarise` keeps of each hop's points."""
    return WindowStream(recipe.hops_per_window, _PointReader(recipe, network, summarise, context))
