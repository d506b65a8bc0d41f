"""Subspaces of local binary patterns on three orthogonal planes (LBP-TOP)."""

from typing import Annotated

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled.simd import LANES
from streamer.descriptors.bases import orthonormalise
from streamer.descriptors.cubes import Count, CubeDescriptor
from streamer.descriptors.lbp_kernels import BINS, DIAGONAL, cell_histograms
from streamer.geometry.subspaces import Subspaces

_HEIGHTS_ON_CIRCLE = np.array([-1, -DIAGONAL, 0, DIAGONAL, 1])


class LbpTop(CubeDescriptor, frozen=True, kw_only=True, tag="lbp-top"):
    """Describes a cube by the span of its layers' histograms: a basis of shape (177, layers)."""

    space = Subspaces

    radius: Count = 1
    """The radius of the pattern in time, in frames. In space the radius is one pixel."""
    tolerance: Annotated[float, msgspec.Meta(ge=0, le=255)] = 1.5
    """A neighbour this much darker still counts as equal, so that codec noise is not texture."""
    root: bool = True
    """Whether to take square roots of the histograms, which gives rare patterns more weight."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layers > BINS:
            raise ValueError(f"layers must be at most {BINS}")

    @property
    def lead(self) -> int:
        return 2 * self.radius

    def cell_sums(self, frames: Pixels, times: Floats, rate: float) -> Floats:
        count, _, height, width = frames.shape
        padded = np.zeros((count, height + 2, width + 2 + LANES), np.uint8)
        padded[:, 1:-1, 1 : width + 1] = frames[:, 0]
        padded[:, :, 0], padded[:, :, width + 1] = padded[:, :, 2], padded[:, :, width - 1]
        padded[:, 0], padded[:, -1] = padded[:, 2], padded[:, -3]
        # The circle spans a fixed time, whichever frames happen to lie around its centre.
        moments = times[self.radius : -self.radius, None] + _HEIGHTS_ON_CIRCLE * self.radius / rate
        fractions, earlier = np.modf(np.interp(moments, times, np.arange(count)).round(4))
        shape = (count - self.lead) // self.depth, height // self.cell, width // self.cell
        sums = np.empty((*shape, 3 * BINS), np.float32)
        cell_histograms(
            padded, earlier.astype(np.intp), fractions, float(self.tolerance), self.cell, sums
        )
        return sums

    def points(self, cubes: Floats) -> Floats:
        rows = np.sqrt(cubes) if self.root else cubes.copy()
        orthonormalise(rows)
        return rows.mT
