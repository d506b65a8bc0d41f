"""Finding the squares of a picture that move most, and summing up how they move."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import (
    LANES,
    Lanes,
    absolute,
    aligned,
    load,
    splat,
    sqrt,
    store,
    total,
    where,
)
from streamer.descriptors.cell_flow import products_at, solved_flow

SIDE = 6
"""The side of a region, in cells."""
_STEP = 2
"""Regions begin at every second cell."""
_FRINGE = 0.6
_MOVING = 0.15
"""A cell that is faster than this, in pixels a tenth of a second, counts towards `moving`."""


class Means(NamedTuple):
    """Means over a region's cells and steps. The flow is (u, v), and its length is the speed.

    A lag is a number of steps. The products xx, yy, xy and tt are those of `cell_flow`, and an edge
    is √(xx + yy).
    """

    speed: float
    abs_u: float
    abs_v: float
    u_change: float
    v_change: float
    speed_change: float
    change_at_lag_3: float
    u_across: float
    u_down: float
    v_across: float
    v_down: float
    divergence: float
    curl: float
    speed_by_edge: float
    uu: float
    vv: float
    uu_at_lag_1: float
    vv_at_lag_1: float
    uu_at_lag_2: float
    vv_at_lag_2: float
    uu_at_lag_4: float
    vv_at_lag_4: float
    speeds_at_lag_1: float
    speeds_at_lag_4: float
    moving: float
    grey_change: float
    unexplained: float
    """The root of the part of tt that the flow does not explain."""
    speed_by_upright_edges: float
    speed_by_grey: float
    edge: float
    xx: float
    yy: float
    xy: float
    grey: float
    squared_grey: float
    net_speed: float
    """The length of each cell's mean flow."""
    squared_mean_speed: float


MEANS = len(Means._fields)
_STEPWISE = MEANS - 2


@kernel
def cell_flows(cells: Floats, tenths: Floats, damping: float, noise: float) -> Floats:
    """Turn products into u, v, the speed and the unexplained change, in pixels a tenth of a second.

    `tenths` is the length of each step. Flow that explains little more of the change than `noise`
    is shrunk towards zero. The result has shape (steps, 4, rows + 2, stride + 2), since it has a
    border of zeros.
    """
    steps, _, rows, stride = cells.shape
    flows = np.zeros((steps, 4, rows + 2, stride + 2), np.float32)
    for step in range(steps):
        now = cells[step]
        for y in range(rows):
            for x in range(0, stride - LANES, LANES):
                xx, yy, xy, xt, yt, tt = products_at(now, y, x)
                ridge = damping + 0.05 * (xx + yy)
                u, v = solved_flow(xx + ridge, yy + ridge, xy, xt, yt)
                explained = absolute(u * xt + v * yt)
                share = explained / ((explained + noise) * tenths[step])
                u, v = u * share, v * share
                found = u, v, sqrt(u * u + v * v), sqrt(absolute(tt - explained))
                for plane in range(4):
                    store(flows, (step, plane, y + 1, x + 1), found[plane])
    return flows


@inlined
def _flow_at(flows: Floats, step: int, y: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    """Steps before the first are mirrored."""
    step = min(abs(step), len(flows) - 1)
    return load(flows, (step, 0, y, x)), load(flows, (step, 1, y, x)), load(flows, (step, 2, y, x))


@inlined
def _terms(cells: Floats, flows: Floats, step: int, row: int, column: int) -> tuple[Lanes, ...]:
    """Give one step's share of each of the `Means` but the last two."""
    y, x = row + 1, column + 1
    u, v, speed = _flow_at(flows, step, y, x)
    u1, v1, speed1 = _flow_at(flows, step - 1, y, x)
    u2, v2, _ = _flow_at(flows, step - 2, y, x)
    u3, v3, _ = _flow_at(flows, step - 3, y, x)
    u4, v4, speed4 = _flow_at(flows, step - 4, y, x)
    left, right = _flow_at(flows, step, y, x - 1), _flow_at(flows, step, y, x + 1)
    above, below = _flow_at(flows, step, y - 1, x), _flow_at(flows, step, y + 1, x)
    ux, vx = 0.5 * (right[0] - left[0]), 0.5 * (right[1] - left[1])
    uy, vy = 0.5 * (below[0] - above[0]), 0.5 * (below[1] - above[1])
    xx, yy = load(cells, (step, 0, row, column)), load(cells, (step, 1, row, column))
    xy, tt = load(cells, (step, 2, row, column)), load(cells, (step, 5, row, column))
    grey, edge = load(cells, (step, 6, row, column)), sqrt(xx + yy)
    return (
        speed, absolute(u), absolute(v),
        absolute(u - u1), absolute(v - v1), absolute(speed - speed1),
        absolute(u - u3) + absolute(v - v3),
        absolute(ux), absolute(uy), absolute(vx), absolute(vy),
        absolute(ux + vy), absolute(uy - vx), speed * edge,
        u * u, v * v, u * u1, v * v1, u * u2, v * v2, u * u4, v * v4,
        speed * speed1, speed * speed4, where(speed > _MOVING, splat(1, cells), 0),
        sqrt(absolute(tt)), load(flows, (step, 3, y, x)),
        speed * (xx - yy) / (xx + yy + 1), speed * grey,
        edge, xx, yy, xy, grey, grey * grey,
    )  # fmt: skip


@kernel
def cell_means(cells: Floats, flows: Floats) -> Floats:
    """Give each cell's `Means`, in shape (means, rows, stride)."""
    steps, _, rows, stride = cells.shape
    out = aligned((MEANS, rows, stride), np.float32)
    sums = aligned((_STEPWISE, LANES), np.float32)
    out[:, :, stride - LANES :] = 0
    for y in range(rows):
        for x in range(0, stride - LANES, LANES):
            sums[:] = 0
            net_u = net_v = splat(0, cells)
            for step in range(steps):
                terms = _terms(cells, flows, step, y, x)
                for term in range(_STEPWISE):
                    store(sums, (term, 0), load(sums, (term, 0)) + terms[term])
                u, v, _ = _flow_at(flows, step, y + 1, x + 1)
                net_u, net_v = net_u + u, net_v + v
            for term in range(_STEPWISE):
                store(out, (term, y, x), load(sums, (term, 0)) * (1 / steps))
            speed = load(out, (0, y, x))
            store(out, (_STEPWISE, y, x), sqrt(net_u * net_u + net_v * net_v) * (1 / steps))
            store(out, (_STEPWISE + 1, y, x), speed * speed)
    return out


@inlined
def _square_mean(plane: Floats, y: int, x: int, inside: Lanes) -> float:
    summed = splat(0, plane)
    for row in range(y, y + SIDE):
        summed += load(plane, (row, x))
    return total(summed * inside)  # type: ignore[no-any-return]


@kernel
def fastest_regions(
    means: Floats, flows: Floats, columns: int, most: int, least_speed: float
) -> tuple[Integers, Floats, Floats]:
    """Choose up to `most` regions, the fastest first, of which no two are one step apart.

    The fastest is kept even if it is slower than `least_speed`. The results are each region's top
    row and left column, its `Means`, and its mean u, v and speed at each step.
    """
    weights = np.zeros(LANES, np.float32)
    weights[:SIDE] = 1 / SIDE**2
    inside = load(weights, (0,))
    down, across = (means.shape[1] - SIDE) // _STEP + 1, (columns - SIDE) // _STEP + 1
    speeds = np.empty((down, across), np.float32)
    for i in range(down):
        for j in range(across):
            speeds[i, j] = _square_mean(means[0], _STEP * i, _STEP * j, inside)
    speeds = _without_fringes(speeds)
    corners, sums = np.empty((most, 2), np.intp), np.empty((most, MEANS))
    courses = np.empty((most, 3, len(flows)), np.float32)
    count = 0
    while count < most:
        i, j = _fastest(speeds)
        if count and speeds[i, j] < least_speed:
            break
        speeds[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2] = -1
        y, x = _STEP * i, _STEP * j
        corners[count, 0], corners[count, 1] = y, x
        for term in range(MEANS):
            sums[count, term] = _square_mean(means[term], y, x, inside)
        for step in range(len(flows)):
            for plane in range(3):
                courses[count, plane, step] = _square_mean(flows[step, plane], y + 1, x + 1, inside)
        count += 1
    return corners[:count], sums[:count], courses[:count]


@inlined
def _without_fringes(speeds: Floats) -> Floats:
    """Set to zero the speed of each region that only catches the edge of a neighbour's motion."""
    out = np.empty_like(speeds)
    for i in range(speeds.shape[0]):
        for j in range(speeds.shape[1]):
            peak = speeds[i, j]
            for y in range(max(i - 1, 0), min(i + 2, speeds.shape[0])):
                for x in range(max(j - 1, 0), min(j + 2, speeds.shape[1])):
                    peak = max(peak, speeds[y, x])
            out[i, j] = speeds[i, j] if speeds[i, j] >= _FRINGE * peak else 0
    return out


@inlined
def _fastest(speeds: Floats) -> tuple[int, int]:
    best, place = speeds[0, 0], (0, 0)
    for i in range(speeds.shape[0]):
        for j in range(speeds.shape[1]):
            if speeds[i, j] > best:
                best, place = speeds[i, j], (i, j)
    return place
