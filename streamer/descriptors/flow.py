"""Dense optical flow that follows fast things, by Lucas–Kanade steps down a pyramid.

Every plane has a border of `BORDER` pixels, and is at least `LANES` pixels wide inside it.
"""

from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, absolute, any_lane, load, store, where, whole_lanes
from streamer.descriptors.pixel_features import BORDER, bordered, lucas_kanade, mirror_borders

LEVELS = 4
"""Each level doubles the fastest motion that can be followed, to about ten pixels a frame."""

_CONTRAST = np.float32(0.45)
"""Fainter pictures are damped more, which keeps noise in flat regions from looking like motion."""


def pyramid(picture: Floats) -> list[Floats]:
    """The picture and its halvings, each of shape (1, height, width) with a border.

    The sides of the picture must be multiples of 2 to the power of `LEVELS`.
    """
    levels = [picture]
    while len(levels) < LEVELS:
        levels.append(_halved(levels[-1]))
    return levels


def flow_between(earlier: list[Floats], later: list[Floats]) -> Floats:
    """How far right and down each pixel of the later pyramid has come, as two bordered planes."""
    flow = np.zeros((2, *later[-1].shape[1:]), np.float32)
    for before, after in zip(earlier[::-1], later[::-1], strict=True):
        flow = _refined(before, after, flow)
    return flow


def inside(planes: Floats) -> Floats:
    """The same planes without their border."""
    return planes[..., BORDER:-BORDER, BORDER:-BORDER]


@kernel
def _halved(plane: Floats) -> Floats:
    """Smooth with the taps 1, 3, 3, 1, and keep every other row and column."""
    height, width = plane.shape[1] // 2 - BORDER, plane.shape[2] // 2 - BORDER
    out = np.empty((1, height + 2 * BORDER, width + 2 * BORDER), np.float32)
    line, three = np.empty(plane.shape[2], np.float32), np.float32(3)
    for y in range(height):
        rows = plane[0, 2 * y + BORDER - 1 :]
        for x in range(len(line)):
            line[x] = rows[0, x] + rows[3, x] + three * (rows[1, x] + rows[2, x])
        for x in range(width):
            at = 2 * x + BORDER
            summed = line[at - 1] + line[at + 2] + three * (line[at] + line[at + 1])
            out[0, y + BORDER, x + BORDER] = summed * np.float32(1 / 64)
    mirror_borders(out, width)
    return out


@inlined
def _enlarge(coarse: Floats, width: int, flow: Floats) -> None:
    """Interpolate the flow of the level above, whose pixels are twice as long."""
    line = np.empty(coarse.shape[2], np.float32)
    near, far = np.float32(0.75), np.float32(0.25)
    for axis in range(2):
        for y in range(flow.shape[1] - 2 * BORDER):
            own = coarse[axis, y // 2 + BORDER]
            other = coarse[axis, y // 2 + BORDER + 2 * (y % 2) - 1]
            for x in range(len(line)):
                line[x] = np.float32(2) * (near * own[x] + far * other[x])
            row = flow[axis, y + BORDER]
            for x in range(width // 2):
                row[2 * x + BORDER] = near * line[x + BORDER] + far * line[x + BORDER - 1]
                row[2 * x + BORDER + 1] = near * line[x + BORDER] + far * line[x + BORDER + 1]


@inlined
def _interpolated(plane: Floats, y: Any, x: Any) -> Any:
    one = np.uint32(1)  # unsigned, so that numba need not allow for counting from the end
    y = min(max(y, np.float32(0)), np.float32(plane.shape[0] - 2))
    x = min(max(x, np.float32(0)), np.float32(plane.shape[1] - 2))
    top, left = np.uint32(y), np.uint32(x)
    down, across = y - np.float32(top), x - np.float32(left)
    upper = plane[top, left] + across * (plane[top, left + one] - plane[top, left])
    lower = plane[top + one, left] + across * (
        plane[top + one, left + one] - plane[top + one, left]
    )
    return upper + down * (lower - upper)


@inlined
def _nudged(plane: Floats, y: int, x: int, right: Lanes) -> Lanes:
    """Sixteen pixels of a row, each moved by less than a pixel."""
    own = load(plane, (y, x))
    other = where(right > 0, load(plane, (y, x - 1)), load(plane, (y, x + 1)))
    return own + absolute(right) * (other - own)


@inlined
def _moved(plane: Floats, flow: Floats, y: int, x: int, scratch: Floats) -> Lanes:
    """Sixteen pixels, each taken from where the flow says that it came from."""
    right, down = load(flow, (0, y, x)), load(flow, (1, y, x))
    if any_lane(absolute(right) > 1) or any_lane(absolute(down) > 1):
        for lane in range(LANES):
            at = np.uint32(x + lane)
            source = np.float32(y) - flow[1, y, at], np.float32(at) - flow[0, y, at]
            scratch[lane] = _interpolated(plane, *source)
        return load(scratch, (0,))
    own = _nudged(plane, y, x, right)
    other = where(down > 0, _nudged(plane, y - 1, x, right), _nudged(plane, y + 1, x, right))
    return own + absolute(down) * (other - own)


@kernel
def _refined(before: Floats, after: Floats, coarse: Floats) -> Floats:
    """Move the earlier picture by the flow found so far, and add the flow that remains."""
    height, width = after.shape[1] - 2 * BORDER, after.shape[2] - 2 * BORDER
    flow = np.zeros((2, after.shape[1], after.shape[2]), np.float32)
    if coarse.shape != flow.shape:
        _enlarge(coarse, width, flow)
    stride = whole_lanes(width) + 2 * BORDER
    planes = np.zeros((4, after.shape[1], stride), np.float32)
    grey, remainder, source, scratch = (
        planes[:2],
        planes[2:],
        before[0],
        np.empty(LANES, np.float32),
    )
    for y in range(BORDER, BORDER + height):
        for column in range(0, width, LANES):
            x = BORDER + min(column, width - LANES)
            moved, later = _moved(source, flow, y, x, scratch), load(after, (0, y, x))
            store(grey, (0, y, x), (moved + later) * (_CONTRAST / 2))
            store(grey, (1, y, x), (later - moved) * _CONTRAST)
    mirror_borders(grey, width)
    lucas_kanade(grey, width, bordered(10, height, width), remainder)
    for axis in range(2):
        for y in range(flow.shape[1]):
            for x in range(flow.shape[2]):
                flow[axis, y, x] += remainder[axis, y, x]
    mirror_borders(flow, width)
    return flow
