"""Gathering an anomaly model's windows into the moments that are worth a look."""

import math

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.events.types import Box, Window
from streamer.video.frames import Frame

JOINED = 3.0
"""Flagged windows with no more seconds than this between them make one moment."""


class Unusual(msgspec.Struct, array_like=True):
    start: float
    end: float
    peak: float
    """The time of its picture, and of its level, reason and box."""
    level: float
    reason: str | None
    box: Box | None


class Peaks:
    """Takes the windows of one stretch in order.

    Where none is flagged it keeps the highest in every `quiet` seconds, so that all footage is ranked.
    """

    def __init__(self, quiet: float) -> None:
        self._quiet = quiet
        self.moments: list[Unusual] = []
        self.frame: Frame | None = None
        """The picture of the last moment."""
        self.levels: list[tuple[float, float]] = []

    def add(self, window: Window, frame: Frame) -> None:
        level, last = window.level or 0, self.moments[-1] if self.moments else None
        self.levels.append(((window.start + window.end) / 2, level))
        reason, box = window.reason or None, window.box or None
        found = Unusual(window.start, window.end, frame.time, level, reason, box)
        if last and window.start <= last.end + JOINED:
            if min(level, last.level) > 1:
                found.start, last.end = last.start, window.end
        elif last:
            is_later = window.start // self._quiet > last.start // self._quiet
            last = None if is_later or min(level, last.level) > 1 else last
        if last is None or level > last.level:
            self.moments[len(self.moments) - bool(last) :] = [found]
            self.frame = frame


def by_second(levels: list[tuple[float, float]], seconds: float) -> bytes:
    """Give the highest level in each second, as half floats."""
    highest = np.zeros(max(math.ceil(seconds), 1), np.float32)
    times, amounts = np.reshape(levels, (-1, 2)).T
    np.maximum.at(highest, times.astype(int).clip(0, len(highest) - 1), amounts)
    return highest.clip(0, 1000).astype("<f2").tobytes()


def pooled(stored: bytes, most: int) -> Floats:
    """Give at most so many levels, each the highest in an equal share of the recording."""
    levels = np.frombuffer(stored, "<f2").astype(float)
    edges = np.linspace(0, len(levels), min(most, len(levels)), endpoint=False).astype(int)
    return np.maximum.reduceat(levels, edges).round(2)
