"""Following faces from one detection to the next, through short occlusions and never across a cut."""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.faces.crops import head
from streamer.faces.detection import Face

_LONGEST_OCCLUSION = 1.6
_MOST_TRAVEL, _MOST_GROWTH = 1.75, 1.6
"""A face may travel this many of its sizes, and grow by this factor, between two sightings.

A face that was hidden may travel one more size for each second.
"""


class _Look(NamedTuple):
    """The coarse layout and the colours of a picture.

    Movement changes the layout, and exposure changes the colours. Only a cut changes both.
    """

    layout: Floats
    colours: Floats

    @classmethod
    def of(cls, picture: Floats, size: tuple[int, int]) -> Self:
        layout = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
        layout -= layout.sum() / len(layout)
        counts = cv2.calcHist([picture], [0, 1, 2], None, [6] * 3, [0, 256] * 3).ravel()
        return cls(layout / (math.sqrt(layout @ layout) + 1e-6), np.sqrt(counts / counts.sum()))


def _likeness(left: list[_Look], right: list[_Look]) -> Floats:
    """Compare every pair of looks. A result above 0.5 means the same thing a moment later."""
    layout, colours = (
        np.array(ours) @ np.array(theirs).T
        for ours, theirs in zip(zip(*left, strict=True), zip(*right, strict=True), strict=True)
    )
    return layout + np.where(colours > 0.9, 0.2, -0.1)  # type: ignore[no-any-return]


@dataclass
class _Track:
    number: int
    face: Face
    look: _Look
    time: float
    velocity: Floats = field(default_factory=lambda: np.zeros(2))

    def move(self, face: Face, look: _Look, time: float) -> None:
        if time > self.time:
            self.velocity = (
                self.velocity + (face.centre - self.face.centre) / (time - self.time)
            ) / 2
        self.face, self.look, self.time = face, look, time


def _mismatches(tracks: list[_Track], faces: list[Face], looks: list[_Look], time: float) -> Floats:
    """Return how badly each face would continue each track, or infinity where it cannot."""
    centres, sizes = np.array([f.centre for f in faces]), np.array([f.size for f in faces])
    last_centres = np.array([track.face.centre for track in tracks])[:, None]
    last_sizes = np.array([track.face.size for track in tracks])[:, None]
    elapsed = time - np.array([track.time for track in tracks])[:, None]
    drift = (np.array([track.velocity for track in tracks]) * np.minimum(elapsed, 0.5))[:, None]
    offsets = centres - last_centres
    travel = np.linalg.norm([offsets, offsets - drift], axis=-1).min(axis=0) / last_sizes
    likeness = _likeness([track.look for track in tracks], looks)
    is_near = (travel < _MOST_TRAVEL + elapsed) & (
        abs(np.log(sizes / last_sizes)) < math.log(_MOST_GROWTH)
    )
    return np.where(is_near & (likeness > 0.5), travel + 2 * (1 - likeness), np.inf)


class Tracker:
    """Numbers the faces of one source. A number is never used again."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        self._tracks: list[_Track] = []
        self._shot: _Look | None = None

    def update(self, picture: Pixels, faces: list[Face], time: float) -> list[int]:
        """Take in the faces of the next picture, and return the number of each one's track."""
        before = self._shot
        self._shot = _Look.of(
            cv2.resize(picture, (128, 96), interpolation=cv2.INTER_NEAREST), (16, 12)
        )
        if before is None or _likeness([before], [self._shot]).item() < 0.5:  # a cut
            self._tracks = []
        self._tracks = [track for track in self._tracks if time - track.time <= _LONGEST_OCCLUSION]
        looks = [_Look.of(head(picture, face, 32), (8, 8)) for face in faces]
        numbers = {}
        if self._tracks and faces:
            mismatches = _mismatches(self._tracks, faces, looks, time)
            while mismatches.min() < np.inf:
                row, place = divmod(int(mismatches.argmin()), len(faces))
                self._tracks[row].move(faces[place], looks[place], time)
                numbers[place] = self._tracks[row].number
                mismatches[row] = mismatches[:, place] = np.inf
        for place in sorted(set(range(len(faces))) - numbers.keys(), key=lambda i: faces[i].box[0]):
            numbers[place] = next(self._numbers)
            self._tracks.append(_Track(numbers[place], faces[place], looks[place], time))
        return [numbers[place] for place in range(len(faces))]
