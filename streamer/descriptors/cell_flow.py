"""The motion of each small cell of a picture, less the motion of the camera.

Lucas–Kanade flow needs only sums of products of derivatives, so the pixels are read once and all
further work is done on cells. Planes of cells have a stride of whole lanes, and are zero past the
last column.
"""

import math

import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, aligned, load, splat, store, total, whole_lanes

CELL = 4
"""The side of a cell, in pixels."""
PRODUCTS = 7
"""A cell holds the means of xx, yy, xy, xt, yt and tt, where x, y and t are the derivatives of the
grey level, and last the mean grey level."""

_MARGIN = 32
"""The camera is followed for up to this many pixels from one frame to the next."""


@kernel
def halved(frames: Pixels) -> Pixels:
    """Shrink frames of shape (n, height, width) by averaging each square of four pixels."""
    count, height, width = frames.shape
    out = np.empty((count, height // 2, width // 2), np.uint8)
    for n in range(count):
        for y in range(height // 2):
            upper, lower, line = frames[n, 2 * y], frames[n, 2 * y + 1], out[n, y]
            for x in range(width // 2):
                left, right = upper[2 * x] + lower[2 * x], upper[2 * x + 1] + lower[2 * x + 1]
                line[x] = np.uint16(left + right + np.uint8(2)) >> 2
    return out


def cell_products(frames: Pixels, levels: Floats, gain: float, camera: Floats) -> Floats:
    """Give the products between successive frames, in shape (n - 1, PRODUCTS, rows, stride).

    Each frame first has its entry of `levels` subtracted, and is multiplied by `gain`. `camera`
    has shape (n - 1, 2). It holds a guess at how far the whole picture moves across and down in
    each step, and is overwritten with a better one. That motion is taken out of the products.
    """
    count, height, width = frames.shape
    stride = (math.ceil(width // CELL / LANES) + 1) * LANES
    out = np.zeros((count - 1, PRODUCTS, height // CELL, stride), np.float32)
    _follow(frames, levels, float(gain), camera, out)
    return out


@kernel
def _follow(frames: Pixels, levels: Floats, gain: float, camera: Floats, out: Floats) -> None:
    count, height, width = frames.shape
    planes = aligned((2, height, whole_lanes(width) + 2 * _MARGIN + LANES), np.float32)
    for n in range(count):
        _blur(frames[n], levels[n], gain, planes[n % 2])
        if n:
            dx = round(min(max(camera[n - 1, 0], 1 - _MARGIN), _MARGIN - 1))
            dy = round(min(max(camera[n - 1, 1], 1 - _MARGIN), _MARGIN - 1))
            _sum_products(planes[1 - n % 2], planes[n % 2], width, dx, dy, out[n - 1])
            u, v = _common_flow(out[n - 1])
            _subtract_flow(out[n - 1], u, v)
            camera[n - 1, 0], camera[n - 1, 1] = dx + u, dy + v


@inlined
def _blur(frame: Pixels, level: float, gain: float, out: Floats) -> None:
    """Apply a 3×3 binomial filter, repeating the picture's edges, and fill the margins likewise."""
    height, width = frame.shape
    line = np.zeros(width + 2 + LANES, np.float32)
    for y in range(height):
        above, here, below = frame[max(y - 1, 0)], frame[y], frame[min(y + 1, height - 1)]
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            store(line, (x + 1,), load(above, (x,)) + 2 * load(here, (x,)) + load(below, (x,)))
        line[0], line[width + 1] = line[1], line[width]
        for x in range(0, width, LANES):
            summed = load(line, (x,)) + 2 * load(line, (x + 1,)) + load(line, (x + 2,))
            store(out, (y, _MARGIN + x), (summed * (1 / 16) - level) * gain)
        for x in range(0, _MARGIN, LANES):
            store(out, (y, x), splat(out[y, _MARGIN], out))
        for x in range(_MARGIN + width, out.shape[1], LANES):
            store(out, (y, x), splat(out[y, _MARGIN + width - 1], out))


@inlined
def _sum_products(
    earlier: Floats, later: Floats, width: int, dx: int, dy: int, out: Floats
) -> None:
    """Compare `earlier` with `later` moved back by (dx, dy). Cells that leave the picture stay 0."""
    height = len(earlier)
    first, last = (max(-dx, 0) + CELL - 1) // CELL, (width - max(dx, 0)) // CELL
    columns = np.empty((PRODUCTS, width + LANES), np.float32)
    for row in range((max(-dy, 0) + CELL - 1) // CELL, (height - max(dy, 0)) // CELL):
        for start in range(0, width, LANES):
            x0, x1 = _MARGIN + start, _MARGIN + start + dx
            xx = yy = xy = xt = yt = tt = grey = splat(0, out)
            for y0 in range(row * CELL, (row + 1) * CELL):
                y1 = y0 + dy
                before, after = load(earlier, (y0, x0)), load(later, (y1, x1))
                x = _step_across(earlier, y0, x0) + _step_across(later, y1, x1)
                y = _step_down(earlier, y0, x0) + _step_down(later, y1, x1)
                x, y, t = 0.25 * x, 0.25 * y, after - before
                xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
                xt, yt, tt, grey = xt + x * t, yt + y * t, tt + t * t, grey + before
            sums = xx, yy, xy, xt, yt, tt, grey
            for product in range(PRODUCTS):
                store(columns, (product, start), sums[product] * (1 / CELL**2))
        for product in range(PRODUCTS):
            source, cells = columns[product, CELL * first :], out[product, row, first:last]
            for cell in range(len(cells)):
                pair = source[CELL * cell] + source[CELL * cell + 1]
                cells[cell] = pair + source[CELL * cell + 2] + source[CELL * cell + 3]


@inlined
def _step_across(plane: Floats, y: int, x: int) -> Lanes:
    return load(plane, (y, x + 1)) - load(plane, (y, x - 1))


@inlined
def _step_down(plane: Floats, y: int, x: int) -> Lanes:
    return load(plane, (min(y + 1, len(plane) - 1), x)) - load(plane, (max(y - 1, 0), x))


@inlined
def products_at(cells: Floats, y: int, x: int) -> tuple[Lanes, ...]:
    """Read xx, yy, xy, xt, yt and tt of sixteen cells."""
    return (
        load(cells, (0, y, x)),
        load(cells, (1, y, x)),
        load(cells, (2, y, x)),
        load(cells, (3, y, x)),
        load(cells, (4, y, x)),
        load(cells, (5, y, x)),
    )


@inlined
def _without_flow(cells: Floats, y: int, x: int, u: float, v: float) -> tuple[Lanes, Lanes, Lanes]:
    """Give xt, yt and tt as they would be had the later frame been moved back by (u, v)."""
    xx, yy, xy, xt, yt, tt = products_at(cells, y, x)
    new_xt, new_yt = xt + u * xx + v * xy, yt + u * xy + v * yy
    return new_xt, new_yt, tt + u * (xt + new_xt) + v * (yt + new_yt)


@inlined
def _common_flow(cells: Floats) -> tuple[float, float]:
    """Fit one flow to all cells. Those that it does not explain count less in each round."""
    u = v = 0.0
    for _ in range(2):
        a = b = c = d = e = splat(0, cells)
        for y in range(cells.shape[1]):
            for x in range(0, cells.shape[2] - LANES, LANES):
                xx, yy, xy, _, _, _ = products_at(cells, y, x)
                xt, yt, tt = _without_flow(cells, y, x, u, v)
                weight = 1 / (tt + 0.1 * (xx + yy) + 1)
                a, b, c = a + weight * xx, b + weight * yy, c + weight * xy
                d, e = d + weight * xt, e + weight * yt
        step = solved_flow(total(a) + 1, total(b) + 1, total(c), total(d), total(e))
        u, v = u + step[0], v + step[1]
    return u, v


@inlined
def solved_flow(xx: Lanes, yy: Lanes, xy: Lanes, xt: Lanes, yt: Lanes) -> tuple[Lanes, Lanes]:
    """Solve the Lucas–Kanade equations, for lanes or for single numbers."""
    reciprocal = 1 / (xx * yy - xy * xy)
    return (xy * yt - yy * xt) * reciprocal, (xy * xt - xx * yt) * reciprocal


@inlined
def _subtract_flow(cells: Floats, u: float, v: float) -> None:
    for y in range(cells.shape[1]):
        for x in range(0, cells.shape[2] - LANES, LANES):
            changed = _without_flow(cells, y, x, u, v)
            for product in range(3):
                store(cells, (3 + product, y, x), changed[product])
