"""Telling footage that is like nothing in the training set.

A window's profile is the mean of its points in each region of the picture. It is unfamiliar when
it lies farther from every training profile than the training groups lie from each other.
"""

import math
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from streamer.arrays import Floats, Integers, Mask

_MOST_EXEMPLARS = 512
_QUANTILE = 0.98
_ORDINARY_DRIFT = 0.65
"""Weather, light and codecs move a profile this far, even if all the clips are from one minute."""
_LEAST_DRIFT, _FEW_CLIPS = 0.4, 24
"""More clips than a few have shown some of that drift themselves, and less is allowed besides."""


class Novelty(msgspec.Struct, frozen=True, dict=True):
    centre: Floats
    exemplars: Floats
    """The stored training profiles, with the centre subtracted."""
    limit: float

    @classmethod
    def fit(cls, profiles: Floats, groups: Integers, n_clips: int = 1) -> Self:
        """Learn the exemplars and the limit. The profiles' unit is the spread of single points."""
        centre = profiles.mean(axis=0)
        profiles = profiles - centre
        chosen = far_apart(profiles, _MOST_EXEMPLARS)
        squared = _squared_distances(profiles, profiles[chosen])
        squared[groups[:, None] == groups[chosen]] = np.inf
        gaps = np.sqrt(squared.min(axis=1))
        gaps = gaps[np.isfinite(gaps)]
        # The fewer the groups, the less of the ordinary variation they have shown.
        margin = math.exp(0.05 + 0.7 / math.sqrt(len(np.unique(groups))))
        learned = float(np.quantile(gaps, _QUANTILE)) * margin if len(gaps) else 0
        drift = _ORDINARY_DRIFT * min(math.sqrt(_FEW_CLIPS / n_clips), 1)
        return cls(centre, profiles[chosen], max(learned, drift, _LEAST_DRIFT))

    @cached_property
    def _squared_lengths(self) -> Floats:
        return np.vecdot(self.exemplars, self.exemplars)  # type: ignore[no-any-return]

    def strangeness(self, profiles: Floats) -> Floats:
        """Return each row's distance from what was taught. A value above 1 means unfamiliar."""
        rows = profiles - self.centre
        nearest = (self._squared_lengths - 2 * (rows @ self.exemplars.T)).min(axis=1)
        return np.sqrt(np.maximum(nearest + np.vecdot(rows, rows), 0)) / self.limit  # type: ignore[no-any-return]

    def of_entries(self, kept: Mask) -> Self:
        """Return a copy that looks only at the `kept` entries, for when the rest cannot be trusted."""
        return type(self)(self.centre[kept], self.exemplars[:, kept], self.limit)


def _squared_distances(left: Floats, right: Floats) -> Floats:
    lengths = np.vecdot(left, left)[:, None] + np.vecdot(right, right)
    return np.maximum(lengths - 2 * (left @ right.T), 0)  # type: ignore[no-any-return]


def far_apart(rows: Floats, most: int) -> Integers:
    """Choose up to `most` rows, each as far as possible from those chosen before it.

    A rare kind of footage thus keeps an exemplar among thousands of common ones.
    """
    if len(rows) <= most:
        return np.arange(len(rows))
    lengths = np.vecdot(rows, rows)
    gaps = np.full(len(rows), np.inf)
    chosen = [int(lengths.argmin())]
    while len(chosen) < most:
        last = chosen[-1]
        gaps = np.minimum(gaps, lengths + lengths[last] - 2 * (rows @ rows[last]))
        chosen.append(int(gaps.argmax()))
    return np.unique(chosen)
