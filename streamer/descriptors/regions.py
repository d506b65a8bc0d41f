"""Describing the parts of a picture that move, by numbers that do not depend on where they are."""

from typing import Annotated

import msgspec
import numpy as np

from streamer.arrays import Floats, Mask, Pixels
from streamer.descriptors.cell_flow import CELL, cell_products, halved
from streamer.descriptors.region_sums import SIDE, Means, cell_flows, cell_means, fastest_regions
from streamer.descriptors.versions import Versioned

_Side = Annotated[int, msgspec.Meta(ge=128, le=2048)]

MOTION, BOX = slice(49), slice(-4, None)
"""The parts of a region's row. `with_looks` puts further features between them."""

_SIZES = 3
_CONTRAST, _FAINT = 55.0, 5.0
_DAMPING = 1.0
_NOISE = 1.5
_LEAST_SPEED = 0.01
_CANDIDATES = 8
_TINY = 0.003
"""A speed that is added to both sides of each ratio, so that still regions have steady ratios."""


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
        pyramid = [np.require(frames, requirements=["C", "W"])]
        for _ in range(_SIZES):
            pyramid.append(halved(pyramid[-1]))
        coarsest = pyramid[-1].reshape(len(frames), -1).astype(np.float32)
        levels, gain = coarsest.mean(axis=1), _CONTRAST / (coarsest[-1].std() + _FAINT)
        tenths = (10 * np.maximum(np.diff(times), 0.25 / self.rate)).astype(np.float32)
        camera = np.zeros((len(tenths), 2))
        cell_products(pyramid[-1], levels, gain, camera)
        found = []
        for size in reversed(range(_SIZES)):
            camera *= 2
            cells = cell_products(pyramid[size], levels, gain, camera)
            found.append(self._of_size(cells, tenths, size, pyramid[size].shape[1:]))
        means, courses, rest = map(np.concatenate, zip(*found, strict=True))
        return np.column_stack([*_features(Means(*means.T), courses), rest]).astype(np.float32)

    def _of_size(
        self, cells: Floats, tenths: Floats, size: int, shape: tuple[int, ...]
    ) -> tuple[Floats, Floats, Floats]:
        height, width = shape
        # Most cells are still, so the change in a typical one is the camera's noise.
        changes = np.sort(cells[:, 5, 1::4, 1 : width // CELL : 4], axis=None)
        noise = _NOISE * max(float(changes[len(changes) // 2]), 0) + 0.01
        flows = cell_flows(cells, tenths, _DAMPING, noise)
        corners, means, courses = fastest_regions(
            cell_means(cells, flows), flows, width // CELL, self.most >> size, _LEAST_SPEED
        )
        rest = np.empty((len(corners), 5))
        rest[:] = size, 0, 0, CELL * SIDE / width, CELL * SIDE / height
        rest[:, 1:3] = corners[:, ::-1] * (CELL / width, CELL / height)
        return means, courses, rest


def _features(m: Means, courses: Floats) -> list[Floats]:
    """Most features are ratios to the speed, which know neither the distance nor the light."""
    speed = m.speed + _TINY
    net_u, net_v, _ = courses.mean(axis=2).T
    as_speeds = np.column_stack([
        m.abs_u, m.abs_v, m.u_change, m.v_change, m.speed_change, m.change_at_lag_3,
        m.u_across, m.u_down, m.v_across, m.v_down, m.divergence, m.curl, m.speed_by_edge / 10,
        m.net_speed, np.sqrt(m.uu + m.vv), np.sqrt(m.squared_mean_speed),
        np.abs(np.diff(courses)).mean(axis=2), courses.std(axis=2), courses[:, 2].max(axis=1),
    ])  # fmt: skip
    as_shares = np.column_stack([
        np.hypot(courses[:, 0], courses[:, 1]).mean(axis=1), np.hypot(net_u, net_v),
        np.abs(net_u), np.abs(net_v), net_v, m.speed_by_upright_edges,
    ])  # fmt: skip
    uu, vv = m.uu + _TINY**2, m.vv + _TINY**2
    persistence = [
        m.uu_at_lag_1 / uu, m.uu_at_lag_2 / uu, m.uu_at_lag_4 / uu,
        m.vv_at_lag_1 / vv, m.vv_at_lag_2 / vv, m.vv_at_lag_4 / vv,
        m.speeds_at_lag_1 / (uu + vv), m.speeds_at_lag_4 / (uu + vv),
    ]  # fmt: skip
    change, edge, energy = m.grey_change + 0.1, m.edge + 0.5, m.xx + m.yy + 0.3
    contrast = np.sqrt(np.maximum(m.squared_grey - m.grey**2, 0)) + 2
    look = [
        change, change / edge, (m.unexplained + 0.1) / change, edge, contrast / edge,
        (m.xx + 0.3) / (m.yy + 0.3), energy / edge**2,
    ]  # fmt: skip
    return [
        np.log(speed),
        np.log((as_speeds + _TINY / 2) / speed[:, None]),
        as_shares / speed[:, None],
        *persistence,
        np.log(look).T,
        m.moving,
        m.xy / energy,
        (m.speed_by_grey - m.speed * m.grey) / (speed * contrast),
    ]


def with_looks(regions: Floats, cubes: Floats) -> Floats:
    """Add to each region the point of the cube that lies nearest to its centre.

    `cubes` has shape (rows, columns, length). Each cube covers two cells both ways.
    """
    counts = np.array(cubes.shape[1::-1])
    centres = regions[:, BOX] @ np.array([[1, 0], [0, 1], [0.5, 0], [0, 0.5]])
    columns, rows = np.rint(centres * (counts + 1) - 1).astype(np.intp).clip(0, counts - 1).T
    return np.hstack([regions[:, MOTION], cubes[rows, columns], regions[:, BOX]])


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
