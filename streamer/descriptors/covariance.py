"""Region covariances of cubes."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels, plain
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import aligned, whole_lanes
from streamer.descriptors.cubes import CubeDescriptor
from streamer.descriptors.even_contrast import even_contrast
from streamer.descriptors.gaussians import cell_moments, gaussians
from streamer.descriptors.pixel_features import (
    APPEARANCE_FEATURES,
    MOTION_FEATURES,
    appearance,
    bordered,
    colour_planes,
    flow_planes,
    motion,
)
from streamer.geometry.spd_matrices import SPDMatrices


class CubeCovariance(CubeDescriptor, frozen=True, kw_only=True, tag="covariance"):
    """Describes a cube's features as a Gaussian: [[C + μμᵀ, μ], [μᵀ, 1]] plus a ridge.

    The covariance C alone would not tell slow traffic from fast, or day from night.
    """

    space = SPDMatrices

    features: Literal["appearance", "motion"]
    ridge: Annotated[float, msgspec.Meta(ge=1e-4, le=1e4)] = 0.05

    @property
    def lead(self) -> int:
        return 1 if self.features == "motion" else 0

    @property
    def colour(self) -> Literal["grey", "yuv"]:
        return "grey" if self.features == "motion" else "yuv"

    def cell_sums(self, frames: Pixels, times: Floats, rate: float) -> Floats:
        _, _, height, width = frames.shape
        is_motion = self.features == "motion"
        d = 1 + (MOTION_FEATURES if is_motion else APPEARANCE_FEATURES)
        shape = (len(frames) - self.lead) // self.depth, height // self.cell, width // self.cell
        sums = np.empty((*shape, d * (d + 1) // 2), np.float32)
        if is_motion:
            seconds = np.maximum(times[1:] - times[:-1], 0.25 / rate)
            greys = even_contrast(plain(frames[:, 0]))
            _motion_sums(greys, width, seconds, self.cell, self.depth, sums)
        else:
            _appearance_sums(plain(frames), self.cell, self.depth, sums)
        return sums

    def points(self, cubes: Floats) -> Floats:
        return gaussians(cubes.sum(axis=1) if self.layers > 1 else cubes[:, 0], self.ridge)


# A row of cells is summed as soon as its features are made, while they are still in the cache.


@kernel
def _motion_sums(
    greys: Floats, width: int, seconds: Floats, cell: int, depth: int, out: Floats
) -> None:
    planes, work = bordered(4 * depth, greys.shape[1], width), bordered(10, greys.shape[1], width)
    band = _band(depth, MOTION_FEATURES, cell, width)
    for layer in range(len(out)):
        for level in range(depth):
            step, own = layer * depth + level, planes[4 * level : 4 * level + 4]
            flow_planes(greys[step], greys[step + 1], width, seconds[step], work, own)
        for row in range(out.shape[1]):
            for level in range(depth):
                motion(planes[4 * level : 4 * level + 4], row * cell, band[level])
            cell_moments(band, cell, out[layer, row : row + 1])


@kernel
def _appearance_sums(frames: Pixels, cell: int, depth: int, out: Floats) -> None:
    _, _, height, width = frames.shape
    planes, band = (
        bordered(3 * depth, height, width),
        _band(depth, APPEARANCE_FEATURES, cell, width),
    )
    for layer in range(len(out)):
        for level in range(depth):
            colour_planes(frames[layer * depth + level], planes[3 * level : 3 * level + 3])
        for row in range(out.shape[1]):
            for level in range(depth):
                appearance(planes[3 * level : 3 * level + 3], row * cell, band[level])
            cell_moments(band, cell, out[layer, row : row + 1])


@inlined
def _band(depth: int, features: int, cell: int, width: int) -> Floats:
    """Make room for the features of a row of cells, followed by the constant 1."""
    band = aligned((depth, features + 1, cell, whole_lanes(width)), np.float32)
    band[:, features] = 1
    return band
