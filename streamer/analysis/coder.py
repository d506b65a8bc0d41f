"""All the channels of a recipe together, which turn the points of a window into its code."""

import math
from functools import reduce
from typing import TypeAlias

import numpy as np

from streamer.analysis.channels import Channel, Codebook, Summary
from streamer.analysis.context import Context
from streamer.analysis.points import HopPoints, point_windows
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import WindowStream
from streamer.arrays import Floats
from streamer.deep.network import KspdNetwork
from streamer.descriptors.sequences import DeepFeatures

HopSummaries: TypeAlias = list[Summary | None]


class WindowCoder:
    def __init__(
        self, recipe: ChannelRecipe, codebooks: list[Codebook], network: KspdNetwork | None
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
        pairs = zip(self.channels, points, strict=True)
        return [None if each is None else channel.summarise(each) for channel, each in pairs]

    def encode(self, hops: list[HopSummaries]) -> tuple[list[Floats], Floats]:
        """Give each channel's code for the window made of these hops, and the window's profile."""
        totals = [reduce(Summary.plus, filter(None, each)) for each in zip(*hops, strict=True)]
        pairs = list(zip(self.channels, totals, strict=True))
        parts = [channel.profile(total) for channel, total in pairs if channel in self.profiled]
        codes = [channel.code(total) for channel, total in pairs]
        return codes, np.concatenate(parts) / math.sqrt(len(parts))
