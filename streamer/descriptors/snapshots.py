"""What a few frames of a fixed camera show at each place, whatever the light."""

import math
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Pixels, plain
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, absolute, load, splat, sqrt, store, total, where
from streamer.descriptors.contrast import evened
from streamer.descriptors.flow import flow_between, inside, pyramid
from streamer.descriptors.grids import middle
from streamer.descriptors.pixel_features import BORDER, gradient

PATCH = 4
"""Motion is averaged over squares of this many pixels."""

MOVING, RIGHT, DOWN, JERK, LEVEL_EDGES = range(5)
DIRECTIONS = slice(5, 13)
_PLANES = DIRECTIONS.stop

_BLACK, _BRIGHTNESS = 12, 60
_MOST_NOISE = 0.6
"""The gain is held down so that noise stays below this many grey levels."""
_FAINT_DETAIL, _FAINT_CHANGE, _CHANGE_PER_NOISE = 4, 6, 18
_SHAKE = 0.1
"""An edge that moves by less than this many pixels has not moved."""


class Snapshot(NamedTuple):
    look: Floats
    """The mean frame at half the size, with the same contrast everywhere."""
    colour: Floats
    """The two planes of chroma, as percentages of the brightness, less the picture's tint."""
    blur: float
    """The ratio of coarse detail to fine."""
    change: float
    """How many grey levels the busiest place usually changes by from frame to frame."""


def snapshot(frames: Pixels, times: Floats, yuv: Pixels) -> tuple[Snapshot, Floats]:
    """Describe grey frames (n, height, width), whose sides are multiples of 16, and a YUV frame.

    The second result is the motion, of shape (planes, height / PATCH, width / PATCH), in pixels and
    tenths of a second. Its first plane is the share of pixels that move. The others count only
    those pixels: their velocity, its change, their horizontal edges, and their speed in each of
    eight directions, clockwise from the right.
    """
    if is_alone := len(frames) == 1:
        frames, times = frames[[0, 0]], times[[0, 0]]
    frames = plain(frames)
    changes = np.sort(_changes(frames))
    # The lower median of the pairs of frames passes over a key frame or a cut.
    noise, change = np.sort(changes[:, [changes.shape[1] // 4, -1]], 0)[(len(changes) - 1) // 2]
    luma = np.maximum(yuv[0] - np.float32(_BLACK), 1)
    brightness = luma.sum() / luma.size
    gain = float(min(_BRIGHTNESS / max(brightness, 4), _MOST_NOISE / (noise + 1e-3)))
    pyramids = [pyramid(evened(frame, _FAINT_DETAIL / gain)) for frame in frames]
    faint = float(np.hypot(_FAINT_CHANGE, _CHANGE_PER_NOISE * noise * gain))
    look = inside(sum(levels[1] for levels in pyramids))[0] / len(pyramids)  # type: ignore[arg-type]
    colour = (yuv[1:] - np.float32(128)) * 120 / (luma + 0.35 * brightness)
    colour -= middle(colour.reshape(2, -1), axis=1)[:, None, None]
    blur = _blur(pyramids[0][0], pyramids[1][0])
    change = math.inf if is_alone else float(change)
    return Snapshot(look, colour, blur, change), _motion(pyramids, times, faint)


def _motion(pyramids: list[list[Floats]], times: Floats, faint: float) -> Floats:
    height, width = inside(pyramids[0][0][0]).shape
    steps = np.empty((len(pyramids) - 1, _PLANES, height // PATCH, width // PATCH), np.float32)
    previous = None
    for step, seconds in enumerate(np.maximum(np.diff(times), 0.025).tolist()):
        earlier, later = pyramids[step : step + 2]
        velocity = flow_between(earlier, later)
        velocity *= 0.1 / seconds
        previous = velocity if previous is None else previous
        _patch_motion(earlier[0], later[0], velocity, previous, faint, steps[step])
        previous = velocity
    return _steady_mean(steps)


@kernel
def _steady_mean(steps: Floats) -> Floats:
    """Leave out a flash, a cut or a key frame, which changes much of the picture, but only once."""
    count = len(steps)
    moving = np.array(
        [steps[step, MOVING].sum() / steps[step, MOVING].size for step in range(count)]
    )
    ranks = np.array([(moving < each).sum() for each in moving])
    is_steady = moving <= 2 * moving[ranks <= (count - 1) // 2].max() + 0.03
    mean = np.zeros(steps.shape[1:], np.float32)
    for step in range(count):
        for plane in range(_PLANES):
            # Jerk is measured against the step before.
            if is_steady[step] and (plane != JERK or is_steady[max(step - 1, 0)]):
                part, summed = steps[step, plane].ravel(), mean[plane].ravel()
                weight = np.float32(1 / is_steady.sum())
                for place in range(len(part)):
                    summed[place] += weight * part[place]
    return mean


@kernel
def _changes(frames: Pixels) -> Floats:
    """The mean absolute difference of each pair of frames, in each square of 16 pixels."""
    count, height, width = frames.shape
    out = np.empty((count - 1, height // LANES, width // LANES), np.float32)
    for pair in range(count - 1):
        for top in range(0, height, LANES):
            for x in range(0, width, LANES):
                summed = splat(0, out)
                for y in range(top, top + LANES):
                    summed += absolute(load(frames, (pair + 1, y, x)) - load(frames, (pair, y, x)))
                out[pair, top // LANES, x // LANES] = total(summed) / LANES**2
    return out.reshape(count - 1, -1)


@kernel
def _blur(first: Floats, second: Floats) -> float:
    """Products are taken between two frames, because noise would pass for fine detail in one."""
    coarse, fine = splat(0, first), splat(0, first)
    for y in range(BORDER, first.shape[1] - BORDER):
        for x in range(BORDER, first.shape[2] - BORDER, LANES):
            one, other = load(first, (0, y, x)), load(second, (0, y, x))
            coarse += one * other
            fine += (one - load(first, (0, y, x + 1))) * (other - load(second, (0, y, x + 1)))
            fine += (one - load(first, (0, y + 1, x))) * (other - load(second, (0, y + 1, x)))
    return float(np.sqrt(max(total(coarse), 0) / max(total(fine), first.size * 0.1)))


@inlined
def _positive(value: Lanes) -> Lanes:
    return where(value > 0, value, 0)


@kernel
def _patch_motion(
    earlier: Floats, later: Floats, velocity: Floats, previous: Floats, faint: float, out: Floats
) -> None:
    _, rows, columns = out.shape
    sums = np.empty((_PLANES, columns * PATCH), np.float32)
    for row in range(rows):
        sums[:] = 0
        for y in range(BORDER + row * PATCH, BORDER + (row + 1) * PATCH):
            for x in range(BORDER, BORDER + columns * PATCH, LANES):
                across, down = gradient(later, 0, y, x)
                change = absolute(load(later, (0, y, x)) - load(earlier, (0, y, x)))
                change = _positive(change - _SHAKE * (absolute(across) + absolute(down)))
                power = (change * change) * (change * change)
                moving = power / (power + faint**4)
                u, v = load(velocity, (0, y, x)), load(velocity, (1, y, x))
                du, dv = u - load(previous, (0, y, x)), v - load(previous, (1, y, x))
                # Twice the component less the speed is positive within 60° of a direction.
                speed, falling, rising = sqrt(u * u + v * v), (u + v) * 2**0.5, (u - v) * 2**0.5
                amounts = (
                    splat(1, sums),
                    u,
                    v,
                    sqrt(du * du + dv * dv),
                    absolute(down),
                    _positive(2 * u - speed),
                    _positive(falling - speed),
                    _positive(2 * v - speed),
                    _positive(0 - rising - speed),
                    _positive(-2 * u - speed),
                    _positive(0 - falling - speed),
                    _positive(-2 * v - speed),
                    _positive(rising - speed),
                )
                for plane in range(_PLANES):
                    at = plane, x - BORDER
                    store(sums, at, load(sums, at) + moving * amounts[plane])
        for plane in range(_PLANES):
            for column in range(columns):
                summed = np.float32(0)
                for x in range(PATCH):
                    summed += sums[plane, column * PATCH + x]
                out[plane, row, column] = summed * np.float32(1 / PATCH**2)
