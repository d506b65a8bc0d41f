"""The amounts that are measured in a window. Too much of any of them is an anomaly.

Each is a map of shape (kinds, rows, columns) with one number for every box of cells that fits the
picture, so a map of one row and one column describes the whole picture.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import kernel
from streamer.descriptors.backgrounds import Comparison
from streamer.descriptors.grids import box_means, dilated_planes, middle
from streamer.descriptors.snapshots import (
    DIRECTIONS,
    DOWN,
    JERK,
    LEVEL_EDGES,
    MOVING,
    RIGHT,
    Snapshot,
)
from streamer.learn.envelopes import Pooling

Amounts: TypeAlias = dict[str, Floats]

MEASURES = {
    "speed": Pooling(0.06, row=0.4, picture=0.2, least=0.7, is_motion=True),
    "direction": Pooling(0.15, picture=0.15, unvisited=0.4, least=1.3, is_motion=True),
    "agitation": Pooling(0.15, row=0.4, picture=0.2, least=0.7, is_motion=True),
    "shape": Pooling(0.5, row=0.4, picture=0.2, least=0.7, is_motion=True),
    "crowd": Pooling(0.1, picture=0.5, least=1.2),
    "appearance": Pooling(0.1, picture=0.5, lowest=0.22),
    "wide appearance": Pooling(0.15, picture=0.5, lowest=0.3),
    "lost detail": Pooling(0.28),
    "blur": Pooling(0.1, picture=0.5),
    "stillness": Pooling(8.0, picture=2.0),
}

BLOCK_SECONDS = 5.0
"""Learning keeps only the peak of each amount in each block of footage this long."""

_TRAVEL = 2
"""How many cells a thing may move from one hop to the next and still count as lasting."""


def motion_amounts(motion: Floats) -> Amounts:
    """Measure one hop. Velocities are averaged before speed is taken, so swinging limbs cancel."""
    speeds = np.hypot(*box_means(motion[[RIGHT, DOWN]], 3, 3))
    rows = np.maximum(speeds[::2], speeds[1::2])
    cells = box_means(motion, 2, 2, step=2)
    large = box_means(cells, 3, 3)
    large /= large[MOVING] + 0.1
    # Many things must hurry at once to raise this, so it needs less margin than one thing's speed.
    crowd = speeds.sum() / (cells[MOVING].sum() * 4 + 0.01 * speeds.size)
    return {
        "crowd": np.full((1, 1, 1), crowd, np.float32),
        "speed": np.maximum(rows[:, ::2], rows[:, 1::2])[None],
        "direction": large[DIRECTIONS],
        "agitation": large[JERK, None],
        "shape": box_means(cells[LEVEL_EDGES, None], 2, 2),
    }


def lasting_motion(hops: Sequence[Amounts]) -> Amounts:
    """Keep what an inner hop has in common with the hops on either side, and take the mean."""
    return {name: _lasting(np.array([hop[name] for hop in hops])) for name in hops[0]}


@kernel
def _lasting(hops: Floats) -> Floats:
    out = np.zeros(hops.shape[1:], np.float32)
    weight, summed = np.float32(0.5 / max(len(hops) - 2, 1)), out.ravel()
    for hop in range(1, max(len(hops) - 1, min(len(hops), 2))):
        own = hops[hop].ravel()
        for neighbour in range(hop - 1, min(hop + 2, len(hops)), 2):
            reach = dilated_planes(hops[neighbour], _TRAVEL, _TRAVEL).ravel()
            for place in range(len(own)):
                summed[place] += weight * min(own[place], reach[place])
    return out


def picture_amounts(snapshots: Sequence[Snapshot], comparison: Comparison) -> Amounts:
    """Measure how a window differs from the backgrounds, and whether the camera still works."""
    strange = comparison.lasting + 0.5 * comparison.recoloured
    if len(snapshots) < 3:  # too brief to tell what stays from what passes by
        strange[:] = 0
    # What is different everywhere is the light, the weather or a slight shift of the camera.
    strange = np.maximum(strange - middle(strange.ravel()), 0)[None]
    # Both halves of a box must differ, which a line of text does not bring about.
    halves = box_means(strange, 2, 5)
    # In a jam, much of the picture differs, and some vehicle is always standing.
    crowding = 1 + 5 * comparison.differing.mean()
    whole = {
        "lost detail": comparison.lost.sum() / (comparison.detail.sum() + 1),
        "blur": min(each.blur for each in snapshots),
        "stillness": 1 / (max(each.change for each in snapshots) + 0.05),
    }
    return {
        "appearance": np.minimum(halves[:, 2:], halves[:, :-2]) / crowding,
        "wide appearance": box_means(strange, 7, 10),
    } | {name: np.full((1, 1, 1), amount, np.float32) for name, amount in whole.items()}


def greatest(windows: Iterable[Amounts]) -> Amounts:
    """The peak of each amount at each place."""
    first, *others = windows
    return {
        name: reduce(np.maximum, (each[name] for each in others), first[name]) for name in first
    }


def typical(snapshots: Iterable[Snapshot]) -> tuple[Floats, Floats]:
    """The median look and the median colour, in which whatever passes by leaves no trace."""
    looks, colours = zip(*((each.look, each.colour) for each in snapshots), strict=True)
    return middle(np.stack(looks)), middle(np.stack(colours))
