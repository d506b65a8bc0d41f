"""Sparing the face detector while the picture stays as it was."""

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.faces.detection import Detector, Face
from streamer.video.changes import ChangeDetector

_CELLS = 12
_MOST_DRIFT = 0.5
"""In grey levels, how far the cells of a face may differ on average."""


class SparingDetector:
    """Detects the faces in one source's pictures, or repeats the last ones if nothing has changed.

    Angles and names depend on just where the landmarks are, so a face must keep far stiller than
    the rest of the picture, which may tremble.
    """

    def __init__(self, detect: Detector) -> None:
        self._detect = detect
        self.reset()

    def reset(self) -> None:
        self._changes = ChangeDetector()
        self._shape: tuple[int, ...] = ()
        self._found: list[tuple[Face, Floats]] = []

    def __call__(self, picture: Pixels) -> list[Face]:
        grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
        if grey.shape != self._shape or any(
            np.abs(_cells(grey, face) - cells).mean() > _MOST_DRIFT for face, cells in self._found
        ):
            self.reset()
        if self._changes.has_changed(grey):
            self._shape = grey.shape
            self._found = [(face, _cells(grey, face)) for face in self._detect(picture)]
        return [face for face, _ in self._found]


def _cells(grey: Pixels, face: Face) -> Floats:
    """Give the mean level in each cell of a grid over the face, which averages noise away."""
    side = max(round(face.size / _CELLS), 1) * _CELLS
    part = cv2.getRectSubPix(grey, (side, side), face.centre.tolist(), patchType=cv2.CV_32F)
    return cv2.resize(part, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
