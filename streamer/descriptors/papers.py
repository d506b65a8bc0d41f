"""The papers' own descriptors of stills and of face video, as cubes."""

from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled.simd import whole_lanes
from streamer.descriptors.cubes import CubeDescriptor
from streamer.descriptors.gaussians import cell_moments, gaussians
from streamer.descriptors.heads import OFFSET_GAUSSIANS
from streamer.descriptors.lbp_kernels import BINS
from streamer.descriptors.lbp_top import LbpTop
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.geometry.symmetric import of_eigenvalues


def _intensity_features(frame: Pixels) -> list[Floats]:
    grey = frame[0].astype(np.float32)
    orders = (1, 0), (0, 1), (2, 0), (0, 2)
    return [grey, *(np.abs(cv2.Sobel(grey, -1, *order, ksize=1)) for order in orders)]


def _head_features(frame: Pixels) -> list[Floats]:
    light, a, b = cv2.split(
        cv2.cvtColor(frame.transpose(1, 2, 0) / np.float32(255), cv2.COLOR_RGB2Lab)
    )
    across, down = (cv2.Sobel(light, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    angle = np.arctan(across / np.where(down, down, np.float32(1e-20)))
    return [
        light,
        a,
        b,
        np.hypot(across, down),
        angle,
        *(cv2.sepFilter2D(light, -1, *taps) for taps in OFFSET_GAUSSIANS),
    ]


class PlainCovariance(CubeDescriptor, frozen=True, kw_only=True, tag="plain-covariance"):
    """Describes a cube by the sample covariance of five intensity or thirteen head features."""

    space = SPDMatrices

    features: Literal["intensity", "head"]
    floor: Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)] = 1e-4
    """Eigenvalues below this are raised to it."""

    @property
    def lead(self) -> int:
        return 0

    @property
    def colour(self) -> Literal["grey", "rgb"]:
        return "rgb" if self.features == "head" else "grey"

    def cell_sums(self, frames: Pixels, times: Floats, rate: float) -> Floats:
        _, _, height, width = frames.shape
        features = np.array(
            list(map(_head_features if self.features == "head" else _intensity_features, frames))
        )
        d = features.shape[1] + 1
        planes = np.ones((len(frames), d, height, whole_lanes(width)), np.float32)
        offsets = np.eye(d - 1, 1, dtype=np.float32)[..., None] * (
            50 if self.features == "head" else 128
        )
        planes[:, :-1, :, :width] = features - offsets  # one shared offset spares the sums' digits
        sums = np.empty(
            (len(frames) // self.depth, height // self.cell, width // self.cell, d * (d + 1) // 2),
            np.float32,
        )
        for layer, out in enumerate(sums):
            cell_moments(planes[layer * self.depth : (layer + 1) * self.depth], self.cell, out)
        return sums

    def points(self, cubes: Floats) -> Floats:
        count = (self.cell * self.cube) ** 2 * self.length
        moments = gaussians(cubes.sum(axis=1, dtype=np.float64), 0)
        covariances = (
            (moments[:, :-1, :-1] - moments[:, :-1, -1:] * moments[:, -1:, :-1])
            * count
            / max(count - 1, 1)
        )

        def floored(values: Floats) -> Floats:
            # Points are kept in single precision, which must leave them positive definite.
            return np.maximum(values, np.maximum(self.floor, 1e-5 * values[:, -1:]))

        return of_eigenvalues(floored, covariances).astype(np.float32)


class BlockLbp(LbpTop, frozen=True, kw_only=True, tag="block-lbp"):
    """Describes `layers` successive faces by the span of their vectors.

    A face's vector is the LBP histograms of its cells, joined end to end.
    """

    def grid(self, width: int, height: int) -> tuple[int, int]:
        return (int(min(width, height) >= self.cell and self.cube == 1),) * 2

    def cell_sums(self, frames: Pixels, times: Floats, rate: float) -> Floats:
        sums = super().cell_sums(frames, times, rate)[..., :BINS]
        return sums.reshape(len(sums), 1, 1, -1)
