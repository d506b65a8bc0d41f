"""A small picture of a window, and the layout of its edges, which is the same in any light."""

from functools import cache

import numpy as np

from streamer.arrays import Floats, Pixels

_HEIGHT, _WIDTH = 30, 40
_FAINT = 0.15
"""Detail below this share of the picture's mean detail is not brought up to full contrast."""


def thumbnail(frames: Pixels) -> Floats:
    """Average the grey levels of frames (n, planes, height, width) into one small picture."""
    mean = frames[:, 0].sum(axis=0, dtype=np.float32) / np.float32(len(frames))
    return _shrinking(len(mean), _HEIGHT) @ mean @ _shrinking(mean.shape[1], _WIDTH).T  # type: ignore[no-any-return]


def layouts(thumbnails: Floats) -> Floats:
    """Give each thumbnail's detail, at equal contrast everywhere, as a row of length 1.

    A change of brightness or contrast leaves it as it is. That of a flat picture is all zeros.
    """
    detail = _blurred(thumbnails, 0.6) - _blurred(thumbnails, 2)
    strength = np.sqrt(_blurred(detail**2, 4))
    strength += _FAINT * strength.mean(axis=(1, 2), keepdims=True)
    rows = (detail * (strength > 0.01) / (strength + 1e-6)).reshape(len(detail), -1)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)  # type: ignore[no-any-return]


def _blurred(pictures: Floats, sigma: float) -> Floats:
    return _gaussian(_HEIGHT, sigma) @ pictures @ _gaussian(_WIDTH, sigma).T  # type: ignore[no-any-return]


@cache
def _gaussian(length: int, sigma: float) -> Floats:
    places = np.arange(length, dtype=np.float32)
    weights = np.exp(-0.5 * np.square((places[:, None] - places) / sigma))
    return weights / weights.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


@cache
def _shrinking(length: int, shrunk: int) -> Floats:
    """Make the matrix that resamples a line by the areas that old and new pixels share."""
    shared = np.eye(shrunk, dtype=np.float32).repeat(length, axis=1)
    return shared.reshape(shrunk, length, shrunk).sum(axis=2) / np.float32(length)  # type: ignore[no-any-return]
