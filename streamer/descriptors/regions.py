"""Describing the parts of a picture that move, by numbers that do not depend on where they are."""

import math
from typing import Annotated

import msgspec
import numpy as np

from streamer.arrays import Floats, Mask, Pixels, plain
from streamer.compiled import inlined, kernel
from streamer.descriptors.cell_flow import CELL, cell_products, halved
from streamer.descriptors.region_features import FEATURES, region_rows
from streamer.descriptors.region_sums import cell_flows, cell_means, fastest_regions
from streamer.descriptors.versions import Versioned

_Side = Annotated[int, msgspec.Meta(ge=128, le=2048)]

MOTION, BOX = slice(FEATURES), slice(-4, None)
"""The parts of a region's row. `with_looks` puts further features between them."""

_SIZES = 3
_CONTRAST, _FAINT = 55.0, 5.0
_DAMPING = 1.0
_NOISE = 1.5
_LEAST_SPEED = 0.01
_CANDIDATES = 8


class MovingRegions(Versioned, frozen=True, kw_only=True):
    """Describes the squares that move most in each hop, at three sizes.

    The smallest squares have a side of 24 pixels, and each further size is found in a picture
    that has been halved. A region is a row that holds its features, and then its box as fractions
    of the picture. The first feature is the logarithm of its speed.
    """

    size: tuple[_Side, _Side] = 192, 128
    rate: Annotated[float, msgspec.Meta(gt=0, le=120)] = 10.0
    most: Annotated[int, msgspec.Meta(ge=4, le=1024)] = 48
    """The most regions of the smallest size. Each further size has half as many."""

    def regions(self, frames: Pixels, times: Floats) -> Floats:
        """Describe grey frames of shape (n, height, width), of which there are at least three."""
        pyramid = [plain(frames)]
        for _ in range(_SIZES):
            pyramid.append(halved(pyramid[-1]))
        levels, spread = _levels_and_spread(pyramid[-1])
        gain = _CONTRAST / (spread + _FAINT)
        tenths = (10 * np.maximum(times[1:] - times[:-1], 0.25 / self.rate)).astype(np.float32)
        camera = np.zeros((len(tenths), 2))
        cell_products(pyramid[-1], levels, gain, camera)
        found = []
        for size in reversed(range(_SIZES)):
            camera *= 2
            cells = cell_products(pyramid[size], levels, gain, camera)
            found.append(self._of_size(cells, tenths, size, *pyramid[size].shape[1:]))
        return np.concatenate(found)

    def _of_size(self, cells: Floats, tenths: Floats, size: int, height: int, width: int) -> Floats:
        # Most cells are still, so the change in a typical one is the camera's noise.
        changes = cells[:, 5, 1::4, 1 : width // CELL : 4].flatten()
        changes.partition(middle := len(changes) // 2)
        flows = cell_flows(cells, tenths, _DAMPING, _NOISE * max(changes.item(middle), 0) + 0.01)
        corners, means, courses = fastest_regions(
            cell_means(cells, flows), flows, width // CELL, self.most >> size, _LEAST_SPEED
        )
        return region_rows(corners, means, courses, size, CELL / width, CELL / height)


@kernel
def _levels_and_spread(frames: Pixels) -> tuple[Floats, float]:
    """Give each frame's mean grey level, and the last one's standard deviation."""
    levels, pixels = np.empty(len(frames), np.float32), frames.reshape(len(frames), -1)
    variance = 0.0
    for n in range(len(frames)):
        summed = squared = 0
        for pixel in pixels[n]:
            summed, squared = summed + pixel, squared + pixel * pixel
        levels[n] = mean = summed / pixels.shape[1]
        variance = squared / pixels.shape[1] - mean * mean
    return levels, math.sqrt(max(variance, 0))


@kernel
def with_looks(regions: Floats, cubes: Floats) -> Floats:
    """Add to each region the point of the cube that lies nearest to its centre.

    `cubes` has shape (rows, columns, length). Each cube covers two cells both ways.
    """
    rows, columns, length = cubes.shape
    out = np.empty((len(regions), FEATURES + length + 4), regions.dtype)
    for n in range(len(regions)):
        x, y = _centre(regions[n])
        row = min(max(round(y * (rows + 1) - 1), 0), rows - 1)
        column = min(max(round(x * (columns + 1) - 1), 0), columns - 1)
        for k in range(FEATURES):
            out[n, k] = regions[n, k]
        for k in range(length):
            out[n, FEATURES + k] = cubes[row, column, k]
        for k in range(1, 5):
            out[n, -k] = regions[n, -k]
    return out


@inlined
def _centre(region: Floats) -> tuple[float, float]:
    return float(region[-4]) + float(region[-2]) / 2, float(region[-3]) + float(region[-1]) / 2


def lasting_motion(hops: list[Floats]) -> Floats:
    """Give the motion of a window's regions, each averaged with the nearest in a neighbouring hop.

    An event goes on in one place, while a chance likeness to it seldom comes twice running.
    """
    neighbours = hops[1:] + hops[-2:-1] or hops
    return np.concatenate(list(map(_averaged_with_nearest, hops, neighbours)))


@kernel
def _averaged_with_nearest(regions: Floats, others: Floats) -> Floats:
    """Every hop has a region of each size, and only those of one size are compared."""
    out = np.empty((len(regions), FEATURES), regions.dtype)
    for n in range(len(regions)):
        (x, y), least, nearest = _centre(regions[n]), math.inf, 0
        for m in range(len(others)):
            if others[m, FEATURES - 1] == regions[n, FEATURES - 1]:
                other_x, other_y = _centre(others[m])
                gap = ((x - other_x) / regions[n, -2]) ** 2 + ((y - other_y) / regions[n, -1]) ** 2
                if gap < least - 1e-4:  # of equally near ones, the first is the fastest
                    least, nearest = gap, m
        for k in range(FEATURES):
            out[n, k] = (regions[n, k] + others[nearest, k]) / 2
    return out


def box_around(regions: Floats, shares: Floats) -> tuple[tuple[float, float, float, float], Mask]:
    """Give the box where the regions' `shares` gather, and say which regions overlap it.

    It holds the region that has the most share in and around it, and those around it that matter.
    """
    corners, sizes = regions[:, -4:-2], regions[:, -2:]
    # The largest regions cover so much of the picture that they say little about where.
    shares = shares * np.where(sizes[:, 0] > 3 * sizes[:, 0].min(), 1e-6, 1)
    leading = np.argsort(-shares)[:_CANDIDATES]
    x, y = (corners + sizes / 2).T
    is_near = np.abs(x[leading, None] - x) <= sizes[leading, :1]
    is_near &= np.abs(y[leading, None] - y) <= sizes[leading, 1:]
    near = is_near[(is_near @ shares * np.sqrt(shares[leading])).argmax()]
    kept = near & (shares >= shares[near].max() / 3)
    start, end = corners[kept].min(axis=0), (corners + sizes)[kept].max(axis=0)
    (left, top), (width, height) = start.tolist(), (end - start).tolist()
    return (left, top, width, height), ((corners < end) & (corners + sizes > start)).all(axis=1)
