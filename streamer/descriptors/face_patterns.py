"""Block histograms of local patterns in an aligned face: binary patterns and local phase."""

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.descriptors.cubes import sums_of_squares
from streamer.descriptors.lbp_kernels import BIN_OF_PATTERN, BINS

VERSION = 1
_SIDE, _CELL = 64, 8
BLOCKS = 7, 4
"""Rows and columns. With the mirror image added, the right of a face only repeats the left."""
LENGTH = 4 * BINS + 256
"""Of a block: binary patterns at two radii, before and after evening the light, and then phase."""

_CELL_OF_PIXEL = np.arange(_SIDE)[:, None] // _CELL * (_SIDE // _CELL) + np.arange(_SIDE) // _CELL
_FLAT, _WAVE = np.ones(7), np.exp(-2j * np.pi * np.arange(-3, 4) / 7)


def _packed(bits: list[Floats]) -> Pixels:
    return sum(bit.view(np.uint8) * np.uint8(1 << place) for place, bit in enumerate(bits))  # type: ignore[return-value]


def _binary_patterns(plane: Floats, radius: int) -> Pixels:
    padded, r = (
        cv2.copyMakeBorder(plane, radius, radius, radius, radius, cv2.BORDER_REFLECT_101),
        radius,
    )
    d = max(round(radius / 2**0.5), 1)
    offsets = (0, r), (-d, d), (-r, 0), (-d, -d), (0, -r), (d, -d), (r, 0), (d, d)
    neighbours = (padded[r + y : r + y + _SIDE, r + x : r + x + _SIDE] for y, x in offsets)
    return BIN_OF_PATTERN.take(_packed([each >= plane for each in neighbours]))


def _phase_patterns(grey: Floats) -> Pixels:
    """The signs of the four lowest local frequencies (Ojansivu and Heikkilä), which blur keeps."""
    cosine, sine = _WAVE.real.copy(), _WAVE.imag.copy()
    taps = [(cosine, _FLAT), (sine, _FLAT), (_FLAT, cosine), (_FLAT, sine)]
    taps += [(cosine, cosine), (sine, sine), (cosine, sine), (sine, cosine)]
    *straight, cc, ss, cs, sc = (cv2.sepFilter2D(grey, -1, *each) for each in taps)
    return _packed([each > 0 for each in (*straight, cc - ss, cs + sc, cc + ss, cs - sc)])


def _block_roots(grey: Floats) -> Floats:
    smooth, logs = cv2.GaussianBlur(grey, (0, 0), 0.8), np.log(grey + 8)
    even = cv2.GaussianBlur(logs, (0, 0), 0.8) - cv2.GaussianBlur(logs, (0, 0), 3)
    planes = (smooth, 1), (smooth, 3), (even, 2), (even, 4)
    patterns = np.stack([*(_binary_patterns(*each) for each in planes), _phase_patterns(grey)])
    slots = _CELL_OF_PIXEL * LENGTH + BINS * np.arange(5)[:, None, None] + patterns
    counts = np.bincount(slots.ravel(), minlength=(_SIDE // _CELL) ** 2 * LENGTH).astype(np.float32)
    return np.sqrt(sums_of_squares(counts.reshape(1, _SIDE // _CELL, -1, LENGTH), 2)[0])  # type: ignore[no-any-return]


def face_patterns(crop: Pixels) -> Pixels:
    """Shape (blocks, LENGTH): root histograms, of the face and of its mirror image together."""
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32)
    both = _block_roots(grey) + _block_roots(grey[:, ::-1].copy())  # at most 2·√256
    return np.rint(both[:, : BLOCKS[1]] * np.float32(255 / 32)).astype(np.uint8).reshape(-1, LENGTH)  # type: ignore[no-any-return]
