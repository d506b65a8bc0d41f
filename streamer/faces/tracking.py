"""Following faces from one detection to the next, through short occlusions and never across a cut."""

import itertools
from dataclasses import dataclass, field

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.faces.crops import head
from streamer.faces.detection import Face

_LONGEST_OCCLUSION = 1.6
_MOST_TRAVEL, _MOST_GROWTH = 1.0, 1.6
"""Between sightings, in face sizes; a face that was hidden may travel one more each second."""
_SAME_SHOT, _SAME_HEAD = 0.6, 0.5
"""The least correlation between successive thumbnails."""


def _thumbnail(picture: Pixels, size: tuple[int, int]) -> Floats:
    """Of zero mean and unit length, so that a change of exposure does not show."""
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
    small -= small.mean()
    return small / (np.linalg.norm(small) + 1e-6)


@dataclass
class _Track:
    number: int
    face: Face
    look: Floats
    time: float
    velocity: Floats = field(default_factory=lambda: np.zeros(2))

    def mismatch(self, face: Face, look: Floats, time: float) -> float:
        elapsed, size = time - self.time, self.face.size
        expected = self.face.centre + self.velocity * min(elapsed, 0.5)
        travel = float(np.linalg.norm(face.centre - expected)) / size
        likeness = float(look @ self.look)
        is_near = (
            travel < _MOST_TRAVEL + elapsed and 1 / _MOST_GROWTH < face.size / size < _MOST_GROWTH
        )
        return travel + 2 * (1 - likeness) if is_near and likeness > _SAME_HEAD else np.inf

    def move(self, face: Face, look: Floats, time: float) -> None:
        if time > self.time:
            self.velocity = (
                self.velocity + (face.centre - self.face.centre) / (time - self.time)
            ) / 2
        self.face, self.look, self.time = face, look, time


class Tracker:
    """Numbers the faces of one source. A number is never used again."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        self._tracks: list[_Track] = []
        self._shot: Floats | None = None

    def update(self, picture: Pixels, faces: list[Face], time: float) -> list[int]:
        """The track of each face."""
        before, self._shot = self._shot, _thumbnail(picture[::4, ::4], (16, 12))
        is_cut = before is None or before @ self._shot < _SAME_SHOT
        self._tracks = (
            [] if is_cut else [t for t in self._tracks if time - t.time <= _LONGEST_OCCLUSION]
        )
        looks = [_thumbnail(head(picture, face, 32), (8, 8)) for face in faces]
        pairs = sorted(
            (track.mismatch(face, look, time), place, track.number)
            for track in self._tracks
            for place, (face, look) in enumerate(zip(faces, looks, strict=True))
        )
        free, numbers = {track.number: track for track in self._tracks}, {}
        for mismatch, place, number in pairs:
            if mismatch < np.inf and place not in numbers and number in free:
                free.pop(number).move(faces[place], looks[place], time)
                numbers[place] = number
        for place in sorted(set(range(len(faces))) - numbers.keys(), key=lambda i: faces[i].box[0]):
            numbers[place] = next(self._numbers)
            self._tracks.append(_Track(numbers[place], faces[place], looks[place], time))
        return [numbers[place] for place in range(len(faces))]
