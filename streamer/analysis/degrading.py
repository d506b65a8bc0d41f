"""Copies of footage as a camera might show it at night, for a model to learn from."""

import math
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from streamer.arrays import Floats
from streamer.video.hops import Hop, Slab

_NOISY_PIXELS = 320 * 240
"""Noise is given for a picture of this size. A smaller view has averaged some of it away."""
_BLACK, _NO_COLOUR = 16, 128


class Degradation(NamedTuple):
    light: float
    """The share of the light that is left."""
    colour: float
    """The share of the colour that is left, besides."""
    noise: float
    """Its standard deviation, in grey levels."""

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> Self:
        light = min(math.exp(rng.uniform(math.log(0.18), 0.6)), 1)
        noise = 52 * math.sqrt(light) * max(rng.uniform(-0.3, 1), 0)
        return cls(light, float(rng.random() < 0.5), noise)

    def applied(self, hop: Hop, rng: np.random.Generator) -> Hop:
        # The order of a hop's slabs differs from run to run, and must not change their noise.
        ordered = sorted(hop.slabs, key=lambda slab: repr(slab.view))
        slabs = [self._of_slab(slab, rng) for slab in ordered]
        return Hop(hop.length, hop.index, hop.start, hop.end, hop.whole, slabs)

    def _of_slab(self, slab: Slab, rng: np.random.Generator) -> Slab:
        view, values = slab.view, slab.frames.astype(np.float32)
        if view.colour == "rgb":
            grey = values.mean(axis=1, keepdims=True)
            values = (grey + (values - grey) * self.colour) * self.light
        else:
            values[:, 0] = (values[:, 0] - _BLACK) * self.light + _BLACK
            values[:, 1:] = (values[:, 1:] - _NO_COLOUR) * (self.light * self.colour) + _NO_COLOUR
        spread = self.noise * min(math.sqrt(view.width * view.height / _NOISY_PIXELS), 1)
        spreads = np.full((values.shape[1], 1, 1), spread, np.float32)
        if view.colour == "yuv":
            spreads[1:] *= self.colour
        # Drawing fresh noise for every frame would cost more than describing the frame.
        shape = values.shape[1:]
        size = math.prod(shape)
        for frame, start in zip(values, rng.integers(size, size=len(values)), strict=True):
            frame += spreads * _noise(2 * size)[start : start + size].reshape(shape)
        return Slab(view, np.rint(values).clip(0, 255).astype(np.uint8), slab.times)


@cache
def _noise(count: int) -> Floats:
    return np.random.default_rng(0).standard_normal(count, np.float32)
