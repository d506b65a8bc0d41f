"""Region covariances of head crops, with the thirteen features of Tosato et al."""

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.descriptors.cubes import sums_of_squares
from streamer.descriptors.gaussians import cell_moments, gaussians


def _offset_gaussians() -> list[tuple[Floats, Floats]]:
    """Return filter taps across and down, for two Gaussians differenced once or twice each way."""
    bank = []
    for sigma in 0.5, 1.0:
        smooth = taps = cv2.getGaussianKernel(9, sigma).ravel()
        for _ in "once", "twice":
            taps = np.convolve(taps, [0.5, 0, -0.5], "same")
            bank += [(taps / np.abs(taps).sum(), smooth), (smooth, taps / np.abs(taps).sum())]
    return bank


OFFSET_GAUSSIANS = _offset_gaussians()
_CONTRAST, _FAINT = 20.0, 2.0


def head_features(crop: Pixels) -> Floats:
    """Return fourteen planes of features.

    They are L, a and b, the gradient's strength and angle, eight offset Gaussians of L, and ones. L
    is given a standard contrast, so that a dim face has the features of a bright one.
    """
    lab = cv2.cvtColor(crop, cv2.COLOR_BGR2Lab)
    means, spreads = (each.astype(np.float32) for each in cv2.meanStdDev(lab))
    light, a, b = (plane - mean for plane, mean in zip(cv2.split(lab), means, strict=True))
    light *= _CONTRAST / (spreads[0] + _FAINT)
    across, down = (cv2.Sobel(light, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    planes = np.empty((14, *light.shape), np.float32)
    planes[0], planes[1], planes[2], planes[13] = light / _CONTRAST, a / 16, b / 16, 1
    # Not cv2.magnitude, whose last bit varies from call to call.
    planes[3] = np.sqrt(np.sqrt(across**2 + down**2)) / 2
    planes[4] = np.arctan(across / (down + np.float32(1e-20))) / 2
    for plane, taps in zip(planes[5:], OFFSET_GAUSSIANS, strict=False):
        cv2.sepFilter2D(light, -1, *taps, dst=plane)
    planes[5:13] /= np.sqrt(np.abs(planes[5:13]) + 0.3)
    return planes


def head_covariances(crops: list[Pixels], cell: int, block: int, ridge: float) -> Floats:
    """Return a matrix for each block of each crop, in shape (crops, rows, columns, 14, 14).

    A block is `block` × `block` cells, and one starts at every cell.
    """
    cells = len(crops[0]) // cell
    sums = np.empty((len(crops), cells, cells, 14 * 15 // 2), np.float32)
    for crop, out in zip(crops, sums, strict=True):
        cell_moments(head_features(crop)[None], cell, out)
    blocks = sums_of_squares(sums, block)
    return gaussians(blocks.reshape(-1, blocks.shape[-1]), ridge).reshape(*blocks.shape[:3], 14, 14)
