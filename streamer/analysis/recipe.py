"""A recipe is data: which channels describe the footage, and over what windows."""

import math
from typing import Annotated, Literal, Self

import msgspec

from streamer.analysis.networks import network_view
from streamer.coding.coders import CoderSpec, MatrixSpec, MeanSpec, VladSpec
from streamer.deep.spec import NetworkSpec
from streamer.descriptors.covariance import CubeCovariance
from streamer.descriptors.lbp_top import LbpTop
from streamer.descriptors.papers import BlockLbp, PlainCovariance
from streamer.descriptors.regions import MovingRegions
from streamer.descriptors.sequences import DeepFeatures
from streamer.descriptors.versions import Versioned
from streamer.geometry import metric_named
from streamer.geometry.flat import FlatMetric
from streamer.learn.machines import ClassifierSpec, RidgeSpec
from streamer.video.hops import Colour, View

_Side = Annotated[int, msgspec.Meta(ge=8, le=2048)]
_Split = Annotated[int, msgspec.Meta(ge=1, le=16)]
_Seconds = Annotated[float, msgspec.Meta(ge=0.1, le=60)]


class ChannelSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    size: tuple[_Side, _Side] | None = None
    rate: Annotated[float, msgspec.Meta(gt=0, le=120)] | None = None
    descriptor: CubeCovariance | LbpTop | PlainCovariance | BlockLbp | DeepFeatures
    metric: str
    whiten: bool = False
    reduce: Annotated[int, msgspec.Meta(ge=2, le=4096)] = 128
    """The length that deep features are cut to, by PCA, before they span a subspace."""
    coder: CoderSpec = VladSpec()
    regions: tuple[_Split, _Split] = 1, 1
    """Rows and columns of the picture that are pooled apart, besides the whole."""
    weight: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1.0

    def __post_init__(self) -> None:
        metric = metric_named(self.metric)
        is_flat = isinstance(metric, FlatMetric)
        if metric.space is not self.descriptor.space or (is_flat and self.spans_deep_features):
            raise ValueError(f"metric {self.metric} does not suit this descriptor's points")
        if not is_flat and (self.whiten or isinstance(self.coder, MeanSpec)):
            raise ValueError(f"whiten and the mean coder need a flat metric, not {self.metric}")
        if isinstance(self.coder, MatrixSpec) and (
            self.metric != "stein" or self.regions != (1, 1)
        ):
            raise ValueError("the matrix coder needs the stein metric, and no regions")
        if isinstance(self.descriptor, DeepFeatures):
            if self.size or self.rate or self.whiten:
                raise ValueError("a deep channel takes no size, rate or whiten")
            if self.descriptor.frames > self.reduce:
                raise ValueError("reduce must be at least the number of frames")
        elif not (self.size and self.rate):
            raise ValueError("a cube channel needs a size and a rate")
        if any(cubes < parts for cubes, parts in zip(self.grid, self.regions, strict=True)):
            raise ValueError("the size leaves no room for a cube in each region")

    @property
    def spans_deep_features(self) -> bool:
        return isinstance(self.descriptor, DeepFeatures) and self.descriptor.frames > 1

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of points in a frame."""
        if isinstance(self.descriptor, DeepFeatures) or not self.size:
            return 1, 1
        return self.descriptor.grid(*self.size)


LOOKS = ChannelSpec(
    name="moving",
    size=(160, 120),
    rate=2,
    descriptor=CubeCovariance(features="appearance", cell=10, cube=2),
    metric="logeuclid",
)
"""How moving regions look. A channel with the same points, as in `fast`, shares this work."""

WORDS = ChannelSpec(
    name="words", descriptor=DeepFeatures(output="mean"), metric="euclid", coder=MeanSpec()
)
"""The channel whose codes can be compared with texts, where the network is of the kind `words`."""


class Recipe(Versioned, frozen=True, kw_only=True):
    """What the recipes of all tasks have in common. A subclass gives `task` its name, and adds keys."""

    task: str = ""
    window: _Seconds = 2.0
    hop: _Seconds = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_whole(self.window / self.hop):
            raise ValueError("the window must be a whole number of hops")

    @property
    def hops_per_window(self) -> int:
        return round(self.window / self.hop)

    @property
    def views(self) -> set[View]:
        """The ways in which the task needs to see the video."""
        return set()


class ChannelRecipe(Recipe, frozen=True, kw_only=True):
    """Describes the whole picture through one or more channels, for scenes and for indexes.

    From version 2 on, its views are quick ones.
    """

    newest = 2

    task: Literal["scene"] = "scene"
    network: NetworkSpec | None = None
    channels: Annotated[tuple[ChannelSpec, ...], msgspec.Meta(min_length=1, max_length=32)]
    classifier: ClassifierSpec = RidgeSpec()
    moving: MovingRegions | None = None
    """If it is given, the regions that move are classified too, each by itself."""
    degrade: bool = False
    """Whether to learn from darker, greyer and noisier copies of some windows as well."""
    tolerance: Annotated[float, msgspec.Meta(ge=0.1, le=100)] = 1.0
    """How many times the learned limit a window may differ from what was taught, and be named."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({channel.name for channel in self.channels}) < len(self.channels):
            raise ValueError("two channels have the same name")
        if any(isinstance(each.descriptor, DeepFeatures) for each in self.channels) != bool(
            self.network
        ):
            raise ValueError("deep channels and a [network] table need each other")
        if self.sees_words and any(
            getattr(each.descriptor, "output", "") == "kspd" for each in self.channels
        ):
            raise ValueError("a network of the kind words has only the output mean")
        is_one_matrix = [type(channel.coder) for channel in self.channels] == [MatrixSpec]
        if getattr(self.classifier, "kernel", None) == "stein" and not is_one_matrix:
            raise ValueError("the stein kernel needs a single channel, with the matrix coder")
        if self.moving and not isinstance(self.classifier, RidgeSpec):
            raise ValueError("the [moving] table needs the ridge classifier")
        if self.moving and not is_whole(self.hop * self.moving.rate):
            raise ValueError("moving: a hop must be a whole number of frames")
        for channel in self.channels + (LOOKS,) * bool(self.moving):
            name, rate = channel.name, self.view(channel).rate
            stride, length = channel.descriptor.stride, channel.descriptor.length
            if length > round(self.window * rate):
                raise ValueError(f"{name}: a cube of {length} frames does not fit the window")
            if not is_whole(self.hop * rate / stride):
                raise ValueError(f"{name}: a hop must be a whole multiple of {stride} frames")

    @property
    def sees_words(self) -> bool:
        """Whether its network's vectors can be compared with those of texts."""
        return self.network is not None and self.network.kind == "words"

    def describes_like(self, other: "ChannelRecipe") -> bool:
        """Whether codebooks that were learned for the other recipe suit this one.

        The backbone and its size are not compared, because `--backbone` overrules them.
        """
        network = self.network
        if network and other.network:
            backbone, size = other.network.backbone, other.network.size
            network = msgspec.structs.replace(network, backbone=backbone, size=size)
        return (self.channels, network) == (other.channels, other.network)

    def view(self, channel: ChannelSpec) -> View:
        if isinstance(channel.descriptor, DeepFeatures):
            assert self.network
            return network_view(self.network)
        assert channel.size and channel.rate
        return self._view(channel.size, channel.descriptor.colour, channel.rate)

    def _view(self, size: tuple[int, int], colour: Colour, rate: float) -> View:
        return View(*size, colour, rate, quick=self.version > 1 and colour != "rgb")

    @property
    def moving_view(self) -> View | None:
        return self._view(self.moving.size, "grey", self.moving.rate) if self.moving else None

    @property
    def thumbnail_view(self) -> View | None:
        """The smallest view of a cube channel. A network's frames are not always kept."""
        views = [self.view(each) for each in self.channels if each.size]
        return min(views, key=lambda view: view.width * view.height, default=None)

    @property
    def views(self) -> set[View]:
        views = set(map(self.view, self.channels))
        return views | {self.moving_view, self.view(LOOKS)} if self.moving_view else views

    def with_backbone(self, backbone: str | None) -> Self:
        if not (backbone and self.network):
            return self
        network = msgspec.structs.replace(self.network, backbone=backbone)
        return msgspec.structs.replace(self, network=network)

    def only_coding(self) -> Self:
        """Leave out the work that only a classifier needs. The codes stay the same."""
        return msgspec.structs.replace(self, moving=None, degrade=False)


def is_whole(ratio: float) -> bool:
    return round(ratio) >= 1 and math.isclose(ratio, round(ratio))
