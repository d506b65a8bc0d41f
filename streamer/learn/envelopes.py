"""How much of something is ordinary at each place of a picture, learned without labels.

The footage is cut into blocks of a few seconds, and each block gives the peak amount at each
place. A place's envelope is the amount that it reached on several separate occasions, so a rare
event in the footage does not raise it.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats
from streamer.descriptors.grids import dilated

_USUAL = 0.8
"""The quantile of the blocks that stands for a busy but ordinary moment."""
_BRIEF = 60.0
"""Footage of this many seconds or fewer says nothing about places where nothing has moved yet."""


class Pooling(NamedTuple):
    """What a place's envelope takes from elsewhere, since no footage shows all that can happen."""

    floor: float
    """An amount that is too small to matter anywhere."""
    row: float = 0.0
    """A share of what is usual in the same rows, where things are about as far from the camera."""
    picture: float = 0.0
    """A share of what is usual in the whole picture."""
    unvisited: float = 0.0
    """A share of the amount by which the place falls short of the whole picture, in every kind."""
    least: float = 1.0
    """The limit is at least this multiple of the envelope, however steady the footage was."""
    lowest: float = 0.0
    """No limit is lower than this amount."""
    is_motion: bool = False


class Envelope(NamedTuple):
    limits: Floats
    """The amount at each place above which a window is an anomaly."""
    held_out: Floats
    """Each block's greatest ratio to the limits, with that block left out of the envelope."""


def fit_envelope(peaks: Floats, seconds: float, pooling: Pooling) -> Envelope:
    """Learn from the peaks (blocks, kinds, rows, columns) of three or more blocks, in time order."""
    count = len(peaks)
    by_row = peaks.max(axis=(1, 3), keepdims=True)
    picture = np.quantile(by_row.max(axis=(1, 2, 3)), _USUAL)
    # Lower rows are nearer the camera, so what is usual in a row is no surprise below it.
    row = np.maximum.accumulate(np.quantile(dilated(by_row, 1, 0), _USUAL, axis=0), axis=1)
    rank = occasions_needed(count)
    ranked = np.sort(np.moveaxis(_occasions(dilated(peaks, 1, 1)), 0, -1))
    # Leaving out a block that is among the highest moves the envelope one rank down.
    both = np.stack([ranked[..., -rank], ranked[..., -rank - 1]])
    if pooling.row:
        both = np.maximum(both, 0.9 * row)
    # A place where little has happened says little about which kinds can happen there.
    both += pooling.unvisited * _shortfall(both, picture)
    both += pooling.row * row + pooling.picture * picture + pooling.floor
    if pooling.is_motion:
        # The nearer the bottom of the picture, the nearer the camera, and the faster things seem.
        perspective = np.linspace(0.7, 3.3, peaks.shape[2])[:, None]
        doubt = min(1, (_BRIEF / seconds) ** 2)
        both += _shortfall(both, doubt * picture * perspective / min(pooling.least, 1))
    limit = _limit((peaks / both[1]).max(axis=(1, 2, 3)), pooling.least)
    limits, without = np.maximum(both * limit, pooling.lowest)
    return Envelope(limits.astype(np.float32), (peaks / without).max(axis=(1, 2, 3)))


def _shortfall(envelopes: Floats, wanted: Floats) -> Floats:
    """By how much even the greatest kind at each place is less than what is wanted."""
    return np.maximum(wanted - envelopes.max(axis=1, keepdims=True), 0)  # type: ignore[no-any-return]


def occasions_needed(blocks: int) -> int:
    """On how many separate occasions a thing must happen at one place to be ordinary there."""
    return int(max(2, min(1 + 0.1 * blocks, max(8, 0.025 * blocks))))


def _occasions(peaks: Floats) -> Floats:
    """Count an event that spans several blocks only in the block where it is strongest."""
    is_strongest = np.ones(peaks.shape, bool)
    is_strongest[1:] &= peaks[1:] >= peaks[:-1]
    is_strongest[:-1] &= peaks[:-1] >= peaks[1:]
    return peaks * is_strongest


def _limit(held_out: Floats, least: float) -> float:
    """A margin above nearly all the held-out blocks, except those that stand far from the rest."""
    ordinary = held_out[held_out < max(1.5 * least, 2 * np.quantile(held_out, _USUAL))]
    return max(least, float(np.quantile(ordinary, 0.98)) * (1.1 + 2.5 / len(held_out)))
