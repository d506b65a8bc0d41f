"""Block histograms of local patterns in an aligned face: binary patterns and local phase."""

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, load, splat, store, where
from streamer.descriptors.cubes import sums_of_squares
from streamer.descriptors.lbp_kernels import BIN_OF_PATTERN, BINS

_SIDE, _CELL = 64, 8
BLOCKS = 7, 4
"""The rows and columns of blocks. Once the mirror image is added, a face's right repeats its left."""
LENGTH = 4 * BINS + 256
"""The length of a block's histograms.

They count binary patterns at two radii, before and after the light is evened, and then phase.
"""

_REACH = 4
"""The largest radius of a pattern, in pixels."""
_WAVE = np.exp(-2j * np.pi * np.arange(-3, 4) / 7)
_FLAT, _COSINE, _SINE = np.array([np.ones(7), _WAVE.real, _WAVE.imag], np.float32)


def _padded(plane: Floats) -> Floats:
    return cv2.copyMakeBorder(plane, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REFLECT_101)


def _phase_responses(grey: Floats) -> Floats:
    """Filter for the four lowest local frequencies, whose signs survive blur.

    This is the local phase of Ojansivu and Heikkilä.
    """
    taps = [(_COSINE, _FLAT), (_SINE, _FLAT), (_FLAT, _COSINE), (_FLAT, _SINE)]
    taps += [(_COSINE, _COSINE), (_SINE, _SINE), (_COSINE, _SINE), (_SINE, _COSINE)]
    *straight, cc, ss, cs, sc = (cv2.sepFilter2D(grey, -1, *each) for each in taps)
    return np.array([*straight, cc - ss, cs + sc, cc + ss, cs - sc])


@inlined
def _binary_pattern(padded: Floats, y: int, x: int, r: int, d: int, side: int) -> Lanes:
    """Return a pattern with one bit for each of eight neighbours.

    Four lie `r` away on the axes, and four lie on the diagonals, `d` away along each axis.
    """
    downs, acrosses = (0, -d, -r, -d, 0, d, r, d), (r, d, 0, -d, -r, -d, 0, d)
    y, x = y + _REACH, x + _REACH
    centre, code = load(padded, (y, x)), splat(0, padded)
    for bit in range(8):
        neighbour = load(padded, (y + downs[bit], x + side * acrosses[bit]))
        code += where(neighbour >= centre, splat(1 << bit, padded), 0)
    return code


@inlined
def _phase_pattern(responses: Floats, y: int, x: int, side: int) -> Lanes:
    """Return a pattern with one bit for the sign of each response. A `side` of −1 mirrors it.

    A mirror swaps the two diagonal frequencies, and negates the horizontal sine.
    """
    planes = (0, 1, 2, 3, 4, 5, 6, 7) if side == 1 else (0, 1, 2, 3, 6, 7, 4, 5)
    code = splat(0, responses)
    for bit in range(8):
        response = load(responses, (planes[bit], y, x)) * (side if bit == 1 else 1)
        code += where(response > 0, splat(1 << bit, responses), 0)
    return code


@kernel
def _cell_counts(smooth: Floats, even: Floats, responses: Floats) -> Floats:
    """Count the patterns in each cell that a block covers, for the face and its mirror image."""
    counts = np.zeros((2, BLOCKS[0] + 1, BLOCKS[1] + 1, LENGTH), np.float32)
    codes = np.empty((5, _SIDE), np.uint8)
    for image in range(2):
        side = 1 - 2 * image
        for y in range(_SIDE):
            for x in range(image * LANES, _SIDE - LANES + image * LANES, LANES):
                store(codes, (0, x), _binary_pattern(smooth, y, x, 1, 1, side))
                store(codes, (1, x), _binary_pattern(smooth, y, x, 3, 2, side))
                store(codes, (2, x), _binary_pattern(even, y, x, 2, 1, side))
                store(codes, (3, x), _binary_pattern(even, y, x, 4, 3, side))
                store(codes, (4, x), _phase_pattern(responses, y, x, side))
            row = counts[image, y // _CELL]
            for column in range(len(row) * _CELL):
                x, cell = _SIDE - 1 - column if image else column, column // _CELL
                for kind in range(4):
                    row[cell, kind * BINS + BIN_OF_PATTERN[codes[kind, x]]] += 1
                row[cell, 4 * BINS + codes[4, x]] += 1
    return counts


def face_patterns(crop: Pixels) -> Pixels:
    """Return the root histograms of a face plus its mirror image, in shape (blocks, LENGTH)."""
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY).astype(np.float32)
    smooth, logs = cv2.GaussianBlur(grey, (0, 0), 0.8), np.log(grey + 8)
    even = cv2.GaussianBlur(logs, (0, 0), 0.8) - cv2.GaussianBlur(logs, (0, 0), 3)
    counts = _cell_counts(_padded(smooth), _padded(even), _phase_responses(grey))
    face, mirrored = np.sqrt(sums_of_squares(counts, 2))
    both = (face + mirrored) * np.float32(255 / 32)  # each is at most √256
    return np.rint(both).astype(np.uint8).reshape(-1, LENGTH)  # type: ignore[no-any-return]
