"""All the channels of a recipe together, which turn the points of a window into its code."""

import math
from functools import reduce
from typing import TypeAlias

import numpy as np

from streamer.analysis.channels import Channel, Codebook, Summary
from streamer.analysis.context import Context
from streamer.analysis.points import HopParts, HopPoints, point_windows
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import WindowStream
from streamer.arrays import Floats
from streamer.deep.network import SceneNetwork
from streamer.descriptors.sequences import DeepFeatures

HopSummaries: TypeAlias = HopParts[Summary]


class WindowCoder:
    def __init__(
        self, recipe: ChannelRecipe, codebooks: list[Codebook], network: SceneNetwork | None
    ) -> None:
        self.recipe, self.codebooks, self.network = recipe, codebooks, network
        self.channels = [Channel(*pair) for pair in zip(recipe.channels, codebooks, strict=True)]
        # Cubes vary within one picture, which gives their profiles a unit that whole frames lack.
        cubes = [c for c in self.channels if not isinstance(c.spec.descriptor, DeepFeatures)]
        self.profiled = cubes or self.channels

    def windows(self, context: Context) -> WindowStream[HopSummaries]:
        """Make a stream of windows, whose parts `encode` takes."""
        return point_windows(self.recipe, self.network, self.summarise, context)

    def summarise(self, points: HopPoints) -> HopSummaries:
        pairs = zip(self.channels, points.channels, strict=True)
        summaries = [None if each is None else channel.summarise(each) for channel, each in pairs]
        return HopParts(summaries, points.regions, points.thumbnail)

    def encode(self, hops: list[HopSummaries]) -> tuple[list[Floats], Floats]:
        """Give each channel's code for the window made of these hops, and the window's profile."""
        by_channel = zip(*(hop.channels for hop in hops), strict=True)
        totals = [reduce(Summary.plus, filter(None, each)) for each in by_channel]
        pairs = list(zip(self.channels, totals, strict=True))
        parts = [channel.profile(total) for channel, total in pairs if channel in self.profiled]
        codes = [channel.code(total) for channel, total in pairs]
        return codes, np.concatenate(parts) / math.sqrt(len(parts))


def regions_of(hops: list[HopSummaries]) -> list[Floats]:
    """Give the moving regions of each hop of a window, whose recipe asks for them."""
    return [hop.regions for hop in hops if hop.regions is not None]


def thumbnail_of(hops: list[HopSummaries]) -> Floats | None:
    """Give a window's mean thumbnail. A recipe with only deep channels has none."""
    found = [hop.thumbnail for hop in hops if hop.thumbnail is not None]
    return np.mean(found, axis=0) if found else None
