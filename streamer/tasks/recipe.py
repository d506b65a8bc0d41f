"""A recipe is data: which channels describe the footage, and over what windows."""

import math
from pathlib import Path
from typing import Annotated

import msgspec

from streamer.descriptors.covariance import CubeCovariance
from streamer.descriptors.lbp_top import LbpTop
from streamer.errors import StreamerError
from streamer.geometry import metric_named
from streamer.geometry.metric import FlatMetric
from streamer.userfiles import read_toml, shipped
from streamer.video.hops import View

_Side = Annotated[int, msgspec.Meta(ge=8, le=2048)]
_Split = Annotated[int, msgspec.Meta(ge=1, le=16)]
_Seconds = Annotated[float, msgspec.Meta(ge=0.1, le=60)]


class VladSpec(
    msgspec.Struct, frozen=True, tag="vlad", tag_field="kind", forbid_unknown_fields=True
):
    atoms: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 16
    higher_order: bool = False


class ChannelSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    size: tuple[_Side, _Side]
    rate: Annotated[float, msgspec.Meta(gt=0, le=120)]
    descriptor: CubeCovariance | LbpTop
    metric: str
    whiten: bool = False
    coder: VladSpec = VladSpec()
    regions: tuple[_Split, _Split] = 1, 1
    """Rows and columns of the picture that are pooled apart, besides the whole."""
    weight: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1.0

    def __post_init__(self) -> None:
        metric = metric_named(self.metric)
        if metric.space is not self.descriptor.space:
            raise ValueError(f"metric {self.metric} does not suit this descriptor's points")
        if self.whiten and not isinstance(metric, FlatMetric):
            raise ValueError(f"whiten needs a flat metric such as logeuclid, not {self.metric}")
        rows, columns = self.descriptor.grid(*self.size)
        if rows < self.regions[0] or columns < self.regions[1]:
            raise ValueError("the size leaves no room for a cube in each region")

    @property
    def view(self) -> View:
        return View(*self.size, self.descriptor.colour, self.rate)


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    window: _Seconds = 2.0
    hop: _Seconds = 1.0
    channels: Annotated[tuple[ChannelSpec, ...], msgspec.Meta(min_length=1, max_length=32)]

    def __post_init__(self) -> None:
        if not _is_whole(self.window / self.hop):
            raise ValueError("the window must be a whole number of hops")
        if len({channel.name for channel in self.channels}) < len(self.channels):
            raise ValueError("two channels have the same name")
        for channel in self.channels:
            descriptor = channel.descriptor
            stride, length = (
                descriptor.depth * descriptor.every,
                descriptor.depth * descriptor.layers,
            )
            if length > round(self.window * channel.rate):
                raise ValueError(
                    f"{channel.name}: a cube of {length} frames does not fit the window"
                )
            if not _is_whole(self.hop * channel.rate / stride):
                raise ValueError(
                    f"{channel.name}: a hop must be a whole multiple of {stride} frames"
                )

    @property
    def hops_per_window(self) -> int:
        return round(self.window / self.hop)

    @property
    def views(self) -> set[View]:
        return {channel.view for channel in self.channels}


def _is_whole(ratio: float) -> bool:
    return round(ratio) >= 1 and math.isclose(ratio, round(ratio))


def load_recipe(name_or_file: str) -> Recipe:
    named = {path.stem: path for path in sorted(shipped("configs").glob("*.toml"))}
    path = named.get(name_or_file.lower(), Path(name_or_file))
    if not path.exists():
        raise StreamerError(f"{path}: no such file, and not one of the recipes {', '.join(named)}")
    return read_toml(path, Recipe)
