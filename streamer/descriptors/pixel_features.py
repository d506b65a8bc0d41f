"""Per-pixel features of appearance and of motion.

Features are written as planes of shape (features, height, stride), where the stride is the width
rounded up to whole lanes. They are scaled to be of order 1, and compressed by a square root so
that a few strong edges or fast pixels do not rule a cube.
"""

import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, absolute, load, splat, sqrt, store

APPEARANCE_FEATURES = 11
MOTION_FEATURES = 12

BORDER = 2
_CONTRAST, _FAINT = 24.0, 4.0
_BLUR = np.exp(-0.5 * np.square(np.arange(-16, 17, dtype=np.float32) / 4))
_BLUR /= _BLUR.sum()
_GREY_NOISE = 1.0
_FLOW_NOISE = 0.02
_FLOW_DAMPING = 2.0
"""This is added to the structure tensor, so that a flat region has zero flow and not a random one."""


@inlined
def _local_means(plane: Floats, width: int, means: Floats) -> None:
    """Blur with a Gaussian, mirroring the picture at its borders."""
    height, reach = len(plane), len(_BLUR) // 2
    line = np.zeros(plane.shape[1] + 2 * reach, np.float32)
    rows, columns = np.empty(height + 2 * reach, np.intp), np.empty(width + 2 * reach, np.intp)
    for places, length in (rows, height), (columns, width):
        for place in range(len(places)):
            places[place] = abs((place - reach + length - 1) % (2 * length - 2) - length + 1)
    for y in range(height):
        for x in range(0, width, LANES):
            mean = splat(0, plane)
            for tap in range(len(_BLUR)):
                mean += _BLUR[tap] * load(plane, (rows[y + tap], x))
            store(line, (reach + x,), mean)
        for offset in range(reach):
            for place in offset, reach + width + offset:
                line[place] = line[reach + columns[place]]
        for x in range(0, width, LANES):
            mean = splat(0, plane)
            for tap in range(len(_BLUR)):
                mean += _BLUR[tap] * load(line, (x + tap,))
            store(means, (y, x), mean)


@kernel
def even_contrast(grey: Pixels, out: Floats) -> None:
    """Give a frame the same contrast everywhere, so that motion looks alike in sun, dusk and rain."""
    height, width = grey.shape
    planes = np.zeros((2, height, out.shape[1]), np.float32)
    values, means = planes[0], planes[1]
    for y in range(height):
        for x in range(width):
            values[y, x] = grey[y, x]
    for is_second_pass in range(2):
        _local_means(values, width, means)
        for y in range(height):
            for x in range(0, width, LANES):
                if is_second_pass:
                    contrast = sqrt(load(means, (y, x))) + _FAINT
                    store(out, (y, x), load(out, (y, x)) * _CONTRAST / contrast)
                else:
                    detail = load(values, (y, x)) - load(means, (y, x))
                    store(out, (y, x), detail)
                    store(values, (y, x), detail * detail)


@inlined
def _compressed(value: Lanes, noise: float) -> Lanes:
    """Take a signed square root that is linear within the noise, which a true root would magnify."""
    return value / sqrt(absolute(value) + noise)


@inlined
def _strength(value: Lanes, noise: float) -> Lanes:
    return absolute(_compressed(value, noise))


@inlined
def mirror_borders(planes: Floats, width: int) -> None:
    height = planes.shape[1] - 2 * BORDER
    for plane in range(len(planes)):
        for y in range(BORDER, BORDER + height):
            for step in range(1, BORDER + 1):
                planes[plane, y, BORDER - step] = planes[plane, y, BORDER + step]
                last = BORDER + width - 1
                planes[plane, y, last + step] = planes[plane, y, last - step]
        for step in range(1, BORDER + 1):
            for x in range(planes.shape[2]):
                planes[plane, BORDER - step, x] = planes[plane, BORDER + step, x]
                last = BORDER + height - 1
                planes[plane, last + step, x] = planes[plane, last - step, x]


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


@kernel
def appearance(frame: Pixels, out: Floats) -> None:
    """Write the colour, the gradient, its strength in four directions, and both curvatures."""
    _, height, width = frame.shape
    planes = np.zeros((3, height + 2 * BORDER, out.shape[2] + 2 * BORDER), np.float32)
    for plane in range(3):
        for y in range(height):
            for x in range(width):
                planes[plane, y + BORDER, x + BORDER] = frame[plane, y, x]
    mirror_borders(planes, width)
    for row in range(height):
        for column in range(0, width, LANES):
            y, x = row + BORDER, column + BORDER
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
def lucas_kanade(grey: Floats, width: int, flow: Floats) -> None:
    """Compute Lucas–Kanade flow from two planes: the mean of two frames, and their difference."""
    bottom, right = grey.shape[1] - BORDER, BORDER + width
    products = np.zeros((5, grey.shape[1], grey.shape[2]), np.float32)
    rows = np.zeros((5, 1, grey.shape[2] + LANES), np.float32)
    for y in range(BORDER, bottom):
        for x in range(BORDER, right, LANES):
            across, down = gradient(grey, 0, y, x)
            change = load(grey, (1, y, x))
            terms = across * across, down * down, across * down, across * change, down * change
            for term in range(5):
                store(products, (term, y, x), terms[term])
    mirror_borders(products, width)
    for y in range(BORDER, bottom):
        for term in range(5):
            for x in range(0, right + BORDER, LANES):
                start = min(x, grey.shape[2] - LANES)
                store(rows, (term, 0, start), smoothed(products, term, y, start, 1, 0))
        for x in range(BORDER, right, LANES):
            xx = smoothed(rows, 0, 0, x, 0, 1) + _FLOW_DAMPING
            yy = smoothed(rows, 1, 0, x, 0, 1) + _FLOW_DAMPING
            xy = smoothed(rows, 2, 0, x, 0, 1)
            xt, yt = smoothed(rows, 3, 0, x, 0, 1), smoothed(rows, 4, 0, x, 0, 1)
            reciprocal = 1 / (xx * yy - xy * xy)
            store(flow, (0, y, x), (xy * yt - yy * xt) * reciprocal)
            store(flow, (1, y, x), (xy * xt - xx * yt) * reciprocal)
    mirror_borders(flow, width)


@kernel
def motion(earlier: Floats, later: Floats, width: int, seconds: float, out: Floats) -> None:
    """Write the change, the flow, its derivatives (motion boundaries) and the edge strength."""
    height = len(later)
    planes = np.zeros((4, height + 2 * BORDER, out.shape[2] + 2 * BORDER), np.float32)
    grey, flow = planes[:2], planes[2:]
    per_tenth_second = np.float32(0.1 / seconds)
    for y in range(height):
        for x in range(width):
            before, after = earlier[y, x], later[y, x]
            grey[0, y + BORDER, x + BORDER] = (before + after) * np.float32(0.5)
            grey[1, y + BORDER, x + BORDER] = (after - before) * per_tenth_second
    mirror_borders(grey, width)
    lucas_kanade(grey, width, flow)
    for row in range(height):
        for column in range(0, width, LANES):
            y, x = row + BORDER, column + BORDER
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
