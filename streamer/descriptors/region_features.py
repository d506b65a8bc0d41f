"""The numbers that describe a moving region.

Most are ratios to its speed, which know neither the distance nor the light.
"""

import math

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from streamer.arrays import Floats, Integers
from streamer.compiled import inlined, kernel
from streamer.descriptors.region_sums import MEANS, SIDE, Means

FEATURES = 49
"""The first is the logarithm of the region's speed, and the last is its size."""

_TINY = 0.003
"""A speed that is added to both sides of each ratio, so that still regions have steady ratios."""


@kernel
def region_rows(
    corners: Integers, means: Floats, courses: Floats, size: int, across: float, down: float
) -> Floats:
    """Turn the results of `fastest_regions` into rows of features, each followed by its box.

    `across` and `down` are the sides of a cell, as fractions of the picture.
    """
    rows = np.empty((len(means), FEATURES + 4), np.float32)
    for n in range(len(means)):
        m = Means(*to_fixed_tuple(means[n], MEANS))
        speed = m.speed + _TINY
        as_speeds, as_shares = _motion(m, courses[n])
        box = corners[n, 1] * across, corners[n, 0] * down, SIDE * across, SIDE * down
        rows[n, 0], column = math.log(speed), 1
        for value in as_speeds:
            rows[n, column] = math.log(np.float32((value + _TINY / 2) / speed))
            column += 1
        for value in as_shares:
            rows[n, column] = value / speed
            column += 1
        for value in _persistence(m) + _look(m, speed) + (float(size),) + box:
            rows[n, column] = value
            column += 1
    return rows


@inlined
def _course(values: Floats) -> tuple[float, float, float, float]:
    """Give the mean, the mean step, the standard deviation and the peak of one value over time."""
    mean = steps = variance = 0.0
    for step in range(len(values)):
        mean += values[step] / len(values)
        steps += abs(values[step] - values[max(step - 1, 0)])
    peak = mean
    for value in values:
        variance, peak = variance + (value - mean) ** 2 / len(values), max(peak, value)
    return mean, steps / (len(values) - 1), math.sqrt(variance), peak


@inlined
def _motion(m: Means, course: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Give the measures that are speeds, and those that are parts of the region's own speed."""
    u, u_step, u_spread, _ = _course(course[0])
    v, v_step, v_spread, _ = _course(course[1])
    _, speed_step, speed_spread, peak = _course(course[2])
    together = 0.0
    for step in range(course.shape[1]):
        together += math.sqrt(course[0, step] ** 2 + course[1, step] ** 2) / course.shape[1]
    as_speeds = (
        m.abs_u, m.abs_v, m.u_change, m.v_change, m.speed_change, m.change_at_lag_3,
        m.u_across, m.u_down, m.v_across, m.v_down, m.divergence, m.curl, m.speed_by_edge / 10,
        m.net_speed, math.sqrt(m.uu + m.vv), math.sqrt(m.squared_mean_speed),
        u_step, v_step, speed_step, u_spread, v_spread, speed_spread, peak,
    )  # fmt: skip
    return as_speeds, (together, math.hypot(u, v), abs(u), abs(v), v, m.speed_by_upright_edges)


@inlined
def _persistence(m: Means) -> tuple[float, ...]:
    uu, vv = m.uu + _TINY**2, m.vv + _TINY**2
    return (
        m.uu_at_lag_1 / uu, m.uu_at_lag_2 / uu, m.uu_at_lag_4 / uu,
        m.vv_at_lag_1 / vv, m.vv_at_lag_2 / vv, m.vv_at_lag_4 / vv,
        m.speeds_at_lag_1 / (uu + vv), m.speeds_at_lag_4 / (uu + vv),
    )  # fmt: skip


@inlined
def _look(m: Means, speed: float) -> tuple[float, ...]:
    change, edge, energy = m.grey_change + 0.1, m.edge + 0.5, m.xx + m.yy + 0.3
    contrast = math.sqrt(max(m.squared_grey - m.grey**2, 0)) + 2
    return (
        math.log(change), math.log(change / edge), math.log((m.unexplained + 0.1) / change),
        math.log(edge), math.log(contrast / edge), math.log((m.xx + 0.3) / (m.yy + 0.3)),
        math.log(energy / edge**2), m.moving, m.xy / energy,
        (m.speed_by_grey - m.speed * m.grey) / (speed * contrast),
    )  # fmt: skip
