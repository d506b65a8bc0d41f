"""Following faces from one detection to the next, through short occlusions and never across a cut."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.faces.crops import head
from streamer.faces.detection import Face

_LONGEST_OCCLUSION = 1.6
_MOST_TRAVEL, _MOST_GROWTH = 1.75, 1.6
"""Between sightings, in face sizes; a face that was hidden may travel one more each second."""


class _Look(NamedTuple):
    """Movement spoils a picture's layout, and exposure its colours. Only a cut spoils both."""

    layout: Floats
    colours: Floats

    @classmethod
    def of(cls, picture: Floats, size: tuple[int, int]) -> Self:
        layout = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
        layout -= layout.mean()
        counts = cv2.calcHist([picture], [0, 1, 2], None, [6] * 3, [0, 256] * 3).ravel()
        return cls(layout / (np.linalg.norm(layout) + 1e-6), np.sqrt(counts / counts.sum()))

    def likeness(self, other: Self) -> float:
        """Above 0.5 it is the same thing a moment later."""
        alike_in_colour = self.colours @ other.colours > 0.9
        return float(self.layout @ other.layout) + (0.2 if alike_in_colour else -0.1)


@dataclass
class _Track:
    number: int
    face: Face
    look: _Look
    time: float
    velocity: Floats = field(default_factory=lambda: np.zeros(2))

    def mismatch(self, face: Face, look: _Look, time: float) -> float:
        elapsed, size = time - self.time, self.face.size
        expected = self.face.centre + self.velocity * min(elapsed, 0.5)
        travel = (
            float(np.linalg.norm(face.centre - [expected, self.face.centre], axis=1).min()) / size
        )
        likeness = look.likeness(self.look)
        is_near = (
            travel < _MOST_TRAVEL + elapsed and 1 / _MOST_GROWTH < face.size / size < _MOST_GROWTH
        )
        return travel + 2 * (1 - likeness) if is_near and likeness > 0.5 else np.inf

    def move(self, face: Face, look: _Look, time: float) -> None:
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
        self._shot: _Look | None = None

    def update(self, picture: Pixels, faces: list[Face], time: float) -> list[int]:
        """The track of each face."""
        before = self._shot
        self._shot = _Look.of(
            cv2.resize(picture, (128, 96), interpolation=cv2.INTER_NEAREST), (16, 12)
        )
        is_cut = before is None or before.likeness(self._shot) < 0.5
        self._tracks = (
            [] if is_cut else [t for t in self._tracks if time - t.time <= _LONGEST_OCCLUSION]
        )
        looks = [_Look.of(head(picture, face, 32), (8, 8)) for face in faces]
        pairs = sorted(
            (track.mismatch(face, look, time), place, track.number)
            for track in self._tracks
            for place, (face, look) in enumerate(zip(faces, looks, strict=True))
        )
        free = {track.number: track for track in self._tracks}
        numbers = {}
        for mismatch, place, number in pairs:
            if mismatch < np.inf and place not in numbers and number in free:
                free.pop(number).move(faces[place], looks[place], time)
                numbers[place] = number
        for place in sorted(set(range(len(faces))) - numbers.keys(), key=lambda i: faces[i].box[0]):
            numbers[place] = next(self._numbers)
            self._tracks.append(_Track(numbers[place], faces[place], looks[place], time))
        return [numbers[place] for place in range(len(faces))]
