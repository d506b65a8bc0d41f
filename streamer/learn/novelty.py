"""Telling footage that is like nothing in the training set.

A window's profile is the mean of its points in each region of the picture. It is unfamiliar when
it lies farther from every training profile than the training groups lie from each other.
"""

import math
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from streamer.arrays import Floats, Integers

_MOST_EXEMPLARS = 512
_QUANTILE = 0.98


class Novelty(msgspec.Struct, frozen=True, dict=True):
    centre: Floats
    scale: Floats
    exemplars: Floats
    """Centred and scaled profiles."""
    limit: float

    @classmethod
    def fit(cls, blocks: list[Floats], groups: Integers, least_spreads: list[float]) -> Self:
        """`blocks` holds each channel's part of the profiles.

        Clips that were cut from one minute barely differ, and the next minute must not be a
        stranger to them: no channel is taken to vary by less than its entry in `least_spreads`.
        """
        spreads = np.array([math.sqrt(block.var(axis=0).sum()) for block in blocks])
        units = np.maximum(np.maximum(spreads, least_spreads), 1e-6) * math.sqrt(len(blocks))
        scale = np.repeat(1 / units, [block.shape[1] for block in blocks]).astype(np.float32)
        profiles = np.hstack(blocks)
        centre = profiles.mean(axis=0)
        profiles -= centre
        profiles *= scale
        chosen = _far_apart(profiles, _MOST_EXEMPLARS)
        squared = _squared_distances(profiles, profiles[chosen])
        squared[groups[:, None] == groups[chosen]] = np.inf
        gaps = np.sqrt(squared.min(axis=1))
        gaps = gaps[np.isfinite(gaps)]
        # The fewer the groups, the less of the ordinary variation they have shown.
        margin = math.exp(0.05 + 0.7 / math.sqrt(len(np.unique(groups))))
        floor = math.sqrt(np.square(least_spreads / units).sum())
        limit = max(np.quantile(gaps, _QUANTILE) if len(gaps) else 1, floor) * margin
        return cls(centre, scale, profiles[chosen], float(limit))

    @cached_property
    def _squared_lengths(self) -> Floats:
        return np.vecdot(self.exemplars, self.exemplars)  # type: ignore[no-any-return]

    def strangeness(self, profiles: Floats) -> Floats:
        """For each row, its distance from what was taught. Above 1 it is unfamiliar."""
        rows = (profiles - self.centre) * self.scale
        nearest = (self._squared_lengths - 2 * (rows @ self.exemplars.T)).min(axis=1)
        return np.sqrt(np.maximum(nearest + np.vecdot(rows, rows), 0)) / self.limit  # type: ignore[no-any-return]


def _squared_distances(left: Floats, right: Floats) -> Floats:
    lengths = np.vecdot(left, left)[:, None] + np.vecdot(right, right)
    return np.maximum(lengths - 2 * (left @ right.T), 0)  # type: ignore[no-any-return]


def _far_apart(rows: Floats, most: int) -> Integers:
    """Farthest-point sampling: rare kinds of footage keep an exemplar among thousands of common."""
    if len(rows) <= most:
        return np.arange(len(rows))
    lengths, gaps = np.vecdot(rows, rows), np.full(len(rows), np.inf)
    chosen = [int(lengths.argmin())]
    while len(chosen) < most:
        last = chosen[-1]
        gaps = np.minimum(gaps, lengths + lengths[last] - 2 * (rows @ rows[last]))
        chosen.append(int(gaps.argmax()))
    return np.unique(chosen)
