"""Cutting heads and aligned faces out of pictures, and judging whether a face is worth naming."""

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.faces.detection import Face

SIDE = 64
"""The side of every crop, in pixels."""

_HEAD_PER_FACE = 1.2
_ALIGNED_LANDMARKS = SIDE * np.array(
    [(0.285, 0.25), (0.715, 0.25), (0.5, 0.535), (0.317, 0.74), (0.683, 0.74)]
)
_LEAST_SIZE, _MOST_TURN, _LEAST_SHARPNESS = 40, 0.35, 0.2


def _cut(picture: Pixels, origin: Floats, step: complex, side: int) -> Pixels:
    """Cut out the square whose pixel (x, y) is at origin + step·(x + iy) in the picture."""
    finer = max(round(abs(step)), 1)  # sampled finely and then averaged, so that nothing aliases
    step /= finer
    corner = complex(*origin) - step * (1 + 1j) * (finer - 1) / 2
    warp = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(
        picture, warp, (side * finer,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return resized(large, side)  # type: ignore[arg-type]


def resized(picture: Pixels, side: int = SIDE) -> Pixels:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)  # type: ignore[return-value]


def head(picture: Pixels, face: Face, side: int = SIDE) -> Pixels:
    """Cut out a square around the face that takes in the outline of the head."""
    step = _HEAD_PER_FACE * face.size / side
    return _cut(picture, face.centre - step * (side - 1) / 2, step, side)


def aligned(picture: Pixels, face: Face, side: int = SIDE, margin: float = 0) -> Pixels:
    """Cut out the face from brow to lip, turned and scaled to put its landmarks in fixed places."""
    places = (_ALIGNED_LANDMARKS / SIDE + margin) / (1 + 2 * margin) * side
    wanted, found = (points @ np.array([1, 1j]) for points in (places, face.landmarks))
    centred = wanted - wanted.mean()
    step = np.vdot(centred, found) / np.vdot(centred, centred)
    origin = found.mean() - step * wanted.mean()
    return _cut(picture, np.array([origin.real, origin.imag]), complex(step), side)


def turn(face: Face) -> float:
    """Measure how far the nose lies to one side of the middle of the eyes and mouth.

    The unit is the distance between the eyes.
    """
    left_eye, right_eye, nose, *mouth = face.landmarks
    across, middle = right_eye - left_eye, (left_eye + right_eye + sum(mouth)) / 4
    return float(abs((nose - middle) @ across) / max(across @ across, 1e-6))


def sharpness(crop: Pixels) -> float:
    """Measure fine detail as a share of coarse detail, which light and contrast do not change."""
    grey = cv2.cvtColor(resized(crop), cv2.COLOR_BGR2GRAY).astype(np.float32)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.7, 1.5, 5))
    detail, shape = (cv2.meanStdDev(band)[1].item() for band in (fine - middle, middle - coarse))
    return float(detail / (shape + 0.5))


def flaw(crop: Pixels, face: Face | None) -> str | None:
    """Return the reason why an aligned crop should not be given a name, or None if it may be."""
    if face and face.size < _LEAST_SIZE:
        return "too small"
    if face and turn(face) > _MOST_TURN:
        return "turned away"
    return "blurred or dark" if sharpness(crop) < _LEAST_SHARPNESS else None
