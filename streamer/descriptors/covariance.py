"""Region covariances of cubes."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled.simd import LANES
from streamer.descriptors import pixel_features
from streamer.descriptors.cubes import CubeDescriptor
from streamer.descriptors.gaussians import cell_moments, gaussians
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
        d = 1 + (
            pixel_features.MOTION_FEATURES if is_motion else pixel_features.APPEARANCE_FEATURES
        )
        planes = np.empty((self.depth, d, height, math.ceil(width / LANES) * LANES), np.float32)
        planes[:, -1] = 1
        shape = (len(frames) - self.lead) // self.depth, height // self.cell, width // self.cell
        sums = np.empty((*shape, d * (d + 1) // 2), np.float32)
        # One layout, so that one compiled version serves all callers.
        frames = np.require(frames, requirements=["C", "W"])
        greys = np.empty((len(frames) * is_motion, *planes.shape[2:]), np.float32)
        for frame, grey in zip(frames, greys, strict=False):
            pixel_features.even_contrast(frame[0], grey)
        seconds = np.maximum(np.diff(times), 0.25 / rate).tolist()
        for step in range(len(frames) - self.lead):
            layer, level = divmod(step, self.depth)
            if is_motion:
                pixel_features.motion(
                    greys[step], greys[step + 1], width, seconds[step], planes[level]
                )
            else:
                pixel_features.appearance(frames[step], planes[level])
            if level == self.depth - 1:
                cell_moments(planes, self.cell, sums[layer])
        return sums

    def points(self, cubes: Floats) -> Floats:
        return gaussians(cubes.sum(axis=1) if self.layers > 1 else cubes[:, 0], self.ridge)
