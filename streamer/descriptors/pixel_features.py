"""Per-pixel features of appearance and of motion.

Features are written as planes of shape (features, rows, stride), where the stride is the width
rounded up to whole lanes. They are scaled to be of order 1, and compressed by a square root so
that a few strong edges or fast pixels do not rule a cube.
"""

import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import inlined
from streamer.compiled.simd import (
    LANES,
    Lanes,
    absolute,
    aligned,
    load,
    sqrt,
    store,
    whole_lanes,
)

APPEARANCE_FEATURES = 11
MOTION_FEATURES = 12

BORDER = 2
_GREY_NOISE = 1.0
_FLOW_NOISE = 0.02
_FLOW_DAMPING = 2.0
"""This is added to the structure tensor, so that a flat region has zero flow and not a random one."""


@inlined
def _compressed(value: Lanes, noise: float) -> Lanes:
    """Take a signed square root that is linear within the noise, which a true root would magnify."""
    return value / sqrt(absolute(value) + noise)


@inlined
def _strength(value: Lanes, noise: float) -> Lanes:
    return absolute(_compressed(value, noise))


@inlined
def mirror_borders(planes: Floats, width: int) -> None:
    _mirror_sides(planes, width)
    _mirror_ends(planes)


@inlined
def _mirror_sides(planes: Floats, width: int) -> None:
    last = BORDER + width - 1
    for plane in range(len(planes)):
        for y in range(BORDER, planes.shape[1] - BORDER):
            for step in range(1, BORDER + 1):
                planes[plane, y, BORDER - step] = planes[plane, y, BORDER + step]
                planes[plane, y, np.uintp(last + step)] = planes[plane, y, np.uintp(last - step)]


@inlined
def _mirror_ends(planes: Floats) -> None:
    last = planes.shape[1] - BORDER - 1
    for plane in range(len(planes)):
        for step in range(1, BORDER + 1):
            for edge, outwards in (BORDER, -step), (last, step):
                outer, inner = planes[plane, edge + outwards], planes[plane, edge - outwards]
                for x in range(len(outer)):
                    outer[x] = inner[x]


@inlined
def gradient(planes: Floats, plane: int, y: int, x: int) -> tuple[Lanes, Lanes]:
    return (
        0.5 * (load(planes, (plane, y, x + 1)) - load(planes, (plane, y, x - 1))),
        0.5 * (load(planes, (plane, y + 1, x)) - load(planes, (plane, y - 1, x))),
    )


@inlined
def smoothed(planes: Floats, plane: int, y: int, x: int, dy: int, dx: int) -> Lanes:
    """Return the five-tap binomial mean along one axis."""
    near = load(planes, (plane, y - dy, x - dx)) + load(planes, (plane, y + dy, x + dx))
    far = load(planes, (plane, y - 2 * dy, x - 2 * dx)) + load(
        planes, (plane, y + 2 * dy, x + 2 * dx)
    )
    return 0.375 * load(planes, (plane, y, x)) + 0.25 * near + 0.0625 * far


@inlined
def bordered(count: int, height: int, width: int) -> Floats:
    """Make planes of zeros with a border, in which each row proper starts on a cache line."""
    shape = count, height + 2 * BORDER, whole_lanes(width) + LANES
    room = aligned((count * shape[1] * shape[2] + LANES,), np.float32)
    room[:] = 0
    return room[LANES - BORDER : -BORDER].reshape(shape)


@inlined
def colour_planes(frame: Pixels, planes: Floats) -> None:
    """Copy a frame into the three bordered planes that `appearance` reads."""
    _, height, width = frame.shape
    for plane in range(3):
        for y in range(height):
            line, pixels = planes[plane, y + BORDER, BORDER:], frame[plane, y]
            for x in range(width):
                line[x] = pixels[x]
    mirror_borders(planes, width)


@inlined
def appearance(planes: Floats, top: int, out: Floats) -> None:
    """Write the colour, the gradient, its strength in four directions, and both curvatures.

    `out` takes as many rows as it has, from row `top` on.
    """
    for row in range(out.shape[1]):
        for column in range(0, out.shape[2], LANES):
            y, x = top + row + BORDER, column + BORDER
            grey = load(planes, (0, y, x))
            across, down = gradient(planes, 0, y, x)
            bend_across = load(planes, (0, y, x - 1)) + load(planes, (0, y, x + 1)) - 2 * grey
            bend_down = load(planes, (0, y - 1, x)) + load(planes, (0, y + 1, x)) - 2 * grey
            across_root = _compressed(across, _GREY_NOISE)
            down_root = _compressed(down, _GREY_NOISE)
            features = (
                grey * (1 / 32),
                (load(planes, (1, y, x)) - 128) * (1 / 8),
                (load(planes, (2, y, x)) - 128) * (1 / 8),
                across_root,
                down_root,
                absolute(across_root),
                absolute(down_root),
                _strength(across + down, _GREY_NOISE),
                _strength(across - down, _GREY_NOISE),
                _strength(bend_across, _GREY_NOISE),
                _strength(bend_down, _GREY_NOISE),
            )
            for feature in range(APPEARANCE_FEATURES):
                store(out, (feature, row, column), features[feature])


@inlined
def lucas_kanade(grey: Floats, width: int, work: Floats, flow: Floats) -> None:
    """Compute Lucas–Kanade flow from two planes: the mean of two frames, and their difference.

    `work` is ten `bordered` planes to work in.
    """
    bottom, right = grey.shape[1] - BORDER, BORDER + width
    products, sums = work[:5], work[5:]
    for y in range(BORDER, bottom):
        for x in range(BORDER, right, LANES):
            across, down = gradient(grey, 0, y, x)
            change = load(grey, (1, y, x))
            terms = across * across, down * down, across * down, across * change, down * change
            for term in range(5):
                store(products, (term, y, x), terms[term])
    _mirror_ends(products)
    for y in range(BORDER, bottom):
        for term in range(5):
            for x in range(BORDER, right, LANES):
                store(sums, (term, y, x), smoothed(products, term, y, x, 1, 0))
    _mirror_sides(sums, width)
    for y in range(BORDER, bottom):
        for x in range(BORDER, right, LANES):
            xx = smoothed(sums, 0, y, x, 0, 1) + _FLOW_DAMPING
            yy = smoothed(sums, 1, y, x, 0, 1) + _FLOW_DAMPING
            xy = smoothed(sums, 2, y, x, 0, 1)
            xt, yt = smoothed(sums, 3, y, x, 0, 1), smoothed(sums, 4, y, x, 0, 1)
            reciprocal = 1 / (xx * yy - xy * xy)
            store(flow, (0, y, x), (xy * yt - yy * xt) * reciprocal)
            store(flow, (1, y, x), (xy * xt - xx * yt) * reciprocal)
    mirror_borders(flow, width)


@inlined
def flow_planes(
    earlier: Floats, later: Floats, width: int, seconds: float, work: Floats, planes: Floats
) -> None:
    """Fill the four bordered planes that `motion` reads: two frames' mean, change and flow."""
    for y in range(len(later)):
        for x in range(0, width, LANES):
            before, after = load(earlier, (y, x)), load(later, (y, x))
            store(planes, (0, y + BORDER, x + BORDER), (before + after) * 0.5)
            store(planes, (1, y + BORDER, x + BORDER), (after - before) * (0.1 / seconds))
    mirror_borders(planes[:1], width)
    lucas_kanade(planes[:2], width, work, planes[2:])


@inlined
def motion(planes: Floats, top: int, out: Floats) -> None:
    """Write the change, the flow, its derivatives (motion boundaries) and the edge strength.

    `out` takes as many rows as it has, from row `top` on.
    """
    grey, flow = planes[:2], planes[2:]
    for row in range(out.shape[1]):
        for column in range(0, out.shape[2], LANES):
            y, x = top + row + BORDER, column + BORDER
            across, down = gradient(grey, 0, y, x)
            u = _compressed(load(flow, (0, y, x)), _FLOW_NOISE)
            v = _compressed(load(flow, (1, y, x)), _FLOW_NOISE)
            u_across, u_down = gradient(flow, 0, y, x)
            v_across, v_down = gradient(flow, 1, y, x)
            shear = u_across * u_across + u_down * u_down + v_across * v_across + v_down * v_down
            features = (
                _strength(load(grey, (1, y, x)), _GREY_NOISE) * (1 / 3),
                u,
                v,
                absolute(u),
                absolute(v),
                _compressed(u_across, _FLOW_NOISE),
                _compressed(u_down, _FLOW_NOISE),
                _compressed(v_across, _FLOW_NOISE),
                _compressed(v_down, _FLOW_NOISE),
                _compressed(sqrt(shear), _FLOW_NOISE),
                _strength(across, _GREY_NOISE) * (1 / 3),
                _strength(down, _GREY_NOISE) * (1 / 3),
            )
            for feature in range(MOTION_FEATURES):
                store(out, (feature, row, column), features[feature])
