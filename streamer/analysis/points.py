"""Hops of footage become each channel's points."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from streamer.analysis.context import Context
from streamer.analysis.networks import network_outputs
from streamer.analysis.recipe import LOOKS, ChannelRecipe, ChannelSpec
from streamer.analysis.windows import WindowStream
from streamer.arrays import Floats, Pixels
from streamer.deep.network import Network
from streamer.descriptors.cubes import CubeStream, latest_frames, mirrored_in_time
from streamer.descriptors.layouts import thumbnail
from streamer.descriptors.regions import with_looks
from streamer.descriptors.sequences import DeepFeatures, RunStream
from streamer.geometry import metric_named
from streamer.geometry.flat import FlatMetric
from streamer.video.hops import Hop

T = TypeVar("T")


class HopParts(NamedTuple, Generic[T]):
    """What is kept of one hop."""

    channels: list[T | None]
    """An entry is None while its channel's first cube is still incomplete."""
    regions: Floats | None
    """The regions that move, if the recipe asks for them."""
    thumbnail: Floats | None


HopPoints: TypeAlias = HopParts[Floats]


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


class _RegionStream:
    """The regions that move, hop by hop."""

    def __init__(self, recipe: ChannelRecipe, network: Network | None) -> None:
        assert recipe.moving and recipe.moving_view
        self._descriptor, self._view = recipe.moving, recipe.moving_view
        self._needed = max(round(recipe.hop * self._view.rate), 2) + 1
        self._recent: tuple[Pixels, Floats] | None = None
        self._looks = PointStream(LOOKS, recipe, network)

    def push(self, hop: Hop, context: Context) -> Floats | None:
        slab = hop.slab(self._view)
        self._recent = latest_frames(self._recent, slab.frames, slab.times, self._needed)
        if (looks := self._looks.push(hop, context)) is None:
            return None
        return context.once(hop, self._descriptor, lambda _: self._latest(looks))

    def tail(self) -> Floats:
        return self._latest(self._looks.tail())

    def _latest(self, looks: Floats) -> Floats:
        assert self._recent
        frames, times = mirrored_in_time(*self._recent, self._needed, self._view.rate)
        cubes = looks.reshape(-1, *LOOKS.grid, looks.shape[1])[-1]
        return with_looks(self._descriptor.regions(frames[:, 0], times), cubes)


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
        self._thumbnail_view = recipe.thumbnail_view
        self.reset()

    def reset(self) -> None:
        self._streams = [
            PointStream(each, self._recipe, self._network) for each in self._recipe.channels
        ]
        self._regions = _RegionStream(self._recipe, self._network) if self._recipe.moving else None
        self._thumbnail: Floats | None = None
        self.is_complete = False

    def push(self, hop: Hop) -> T | None:
        points = [stream.push(hop, self._context) for stream in self._streams]
        self.is_complete = all(each is not None for each in points)
        if self._thumbnail_view:
            self._thumbnail = thumbnail(hop.slab(self._thumbnail_view).frames)
        regions = self._regions.push(hop, self._context) if self._regions else None
        return self._summarise(HopParts(points, regions, self._thumbnail)) if hop.whole else None

    def tail(self) -> T:
        points: list[Floats | None] = [stream.tail() for stream in self._streams]
        regions = self._regions.tail() if self._regions else None
        return self._summarise(HopParts(points, regions, self._thumbnail))


def point_windows(
    recipe: ChannelRecipe,
    network: Network | None,
    summarise: Callable[[HopPoints], T],
    context: Context,
) -> WindowStream[T]:
    """Make a stream of windows that hold what `summarise` keeps of each hop's points."""
    return WindowStream(recipe.hops_per_window, _PointReader(recipe, network, summarise, context))
