"""Yaw and pitch as likenesses to a set of poses, which a regression can learn.

A regression onto the angles themselves pulls every unusual head towards the front. The pose that a
head is most like has no such pull.
"""

from typing import Self

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.learn.novelty import far_apart

MIRRORED = np.array([-1.0, 1.0])
"""A mirror multiplies yaw and pitch by these."""

_MOST_POSES = 128
_WIDTHS_IN_RANGE = 6
_SHARPNESS = 100


class PoseGrid(msgspec.Struct, frozen=True):
    poses: Floats
    """Rows of yaw and pitch in degrees, spread over the angles that were taught."""

    @classmethod
    def covering(cls, angles: Floats) -> Self:
        distinct = np.unique(angles, axis=0)
        return cls(distinct[far_apart(distinct, _MOST_POSES)])

    def likenesses(self, angles: Floats) -> Floats:
        """Return a Gaussian of the distance from each row of angles to each pose."""
        width = max(np.ptp(self.poses, axis=0).max(), 1) / _WIDTHS_IN_RANGE
        offsets = (angles[:, None] - self.poses) / width
        return np.exp(-np.vecdot(offsets, offsets) / 2, dtype=np.float32)  # type: ignore[no-any-return]

    def angles(self, likenesses: Floats) -> Floats:
        """Return, for each row of likenesses, the mean of the poses that are at or near its top."""
        weights = np.exp(_SHARPNESS * (likenesses - likenesses.max(axis=1, keepdims=True)))
        return weights @ self.poses / weights.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
