"""Block histograms of local patterns in an aligned face: binary patterns and local phase."""

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import kernel
from streamer.compiled.simd import LANES, load, splat, store, where
from streamer.descriptors.cubes import sums_of_squares
from streamer.descriptors.lbp_kernels import BIN_OF_PATTERN, BINS

VERSION = 1
_SIDE, _CELL = 64, 8
BLOCKS = 7, 4
"""Rows and columns. With the mirror image added, the right of a face only repeats the left."""
LENGTH = 4 * BINS + 256
"""Of a block: binary patterns at two radii, before and after evening the light, and then phase."""

_CELL_OF_PIXEL = np.arange(_SIDE)[:, None] // _CELL * (_SIDE // _CELL) + np.arange(_SIDE) // _CELL
_FIRST_SLOTS = _CELL_OF_PIXEL * LENGTH + BINS * np.arange(5)[:, None, None]
_FLAT = np.ones(7)
_WAVE = np.exp(-2j * np.pi * np.arange(-3, 4) / 7)


@kernel
def _signs(responses: Floats) -> Pixels:
    """The signs of eight planes as the bits of one."""
    codes = np.empty((_SIDE, _SIDE), np.uint8)
    for y in range(_SIDE):
        for x in range(0, _SIDE, LANES):
            code = splat(0, responses)
            for bit in range(8):
                code += where(load(responses, (bit, y, x)) > 0, splat(1 << bit, responses), 0)
            store(codes, (y, x), code)
    return codes


@kernel
def _comparisons(padded: Floats, r: int, d: int) -> Pixels:
    """A bit for each of eight neighbours, `r` away along the axes and `d` along each on the diagonals."""
    codes = np.empty((_SIDE, _SIDE), np.uint8)
    downs, acrosses = (0, -d, -r, -d, 0, d, r, d), (r, d, 0, -d, -r, -d, 0, d)
    for y in range(r, r + _SIDE):
        for x in range(r, r + _SIDE, LANES):
            centre, code = load(padded, (y, x)), splat(0, padded)
            for bit in range(8):
                neighbour = load(padded, (y + downs[bit], x + acrosses[bit]))
                code += where(neighbour >= centre, splat(1 << bit, padded), 0)
            store(codes, (y - r, x - r), code)
    return codes


def _binary_patterns(plane: Floats, radius: int) -> Pixels:
    padded = cv2.copyMakeBorder(plane, radius, radius, radius, radius, cv2.BORDER_REFLECT_101)
    return cv2.LUT(_comparisons(padded, radius, max(round(radius / 2**0.5), 1)), BIN_OF_PATTERN)  # type: ignore[return-value]


def _phase_patterns(grey: Floats) -> Pixels:
    """The signs of the four lowest local frequencies (Ojansivu and Heikkilä), which blur keeps."""
    cosine, sine = _WAVE.real.copy(), _WAVE.imag.copy()
    taps = [(cosine, _FLAT), (sine, _FLAT), (_FLAT, cosine), (_FLAT, sine)]
    taps += [(cosine, cosine), (sine, sine), (cosine, sine), (sine, cosine)]
    *straight, cc, ss, cs, sc = (cv2.sepFilter2D(grey, -1, *each) for each in taps)
    return _signs(np.array([*straight, cc - ss, cs + sc, cc + ss, cs - sc]))


def _block_roots(grey: Floats) -> Floats:
    smooth = cv2.GaussianBlur(grey, (0, 0), 0.8)
    logs = np.log(grey + 8)
    even = cv2.GaussianBlur(logs, (0, 0), 0.8) - cv2.GaussianBlur(logs, (0, 0), 3)
    planes = (smooth, 1), (smooth, 3), (even, 2), (even, 4)
    patterns = np.stack([*(_binary_patterns(*each) for each in planes), _phase_patterns(grey)])
    slots = _FIRST_SLOTS + patterns
    counts = np.bincount(slots.ravel(), minlength=(_SIDE // _CELL) ** 2 * LENGTH).astype(np.float32)
    return np.sqrt(sums_of_squares(counts.reshape(1, _SIDE // _CELL, -1, LENGTH), 2)[0])  # type: ignore[no-any-return]


def face_patterns(crop: Pixels) -> Pixels:
    """Shape (blocks, LENGTH): root histograms, of the face and of its mirror image together."""
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32)
    both = _block_roots(grey) + _block_roots(grey[:, ::-1].copy())  # at most 2·√256
    return np.rint(both[:, : BLOCKS[1]] * np.float32(255 / 32)).astype(np.uint8).reshape(-1, LENGTH)  # type: ignore[no-any-return]
