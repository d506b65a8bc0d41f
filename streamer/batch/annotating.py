"""A copy of a video with its labels, boxes, heat maps and zones drawn on it."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import av
import cv2
import numpy as np

from streamer.analysis.assignments import Assignment
from streamer.arrays import Pixels
from streamer.batch.overlays import Overlay
from streamer.events.types import Box, Heat, Window
from streamer.events.writers import printable
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.writing import write_video

_LARGEST = 1280, 1280
_INK, _PAPER, _ZONE = (255, 255, 255), (32, 24, 16), (230, 200, 120)
_BOX, _HOT = (120, 220, 60), (40, 60, 255)
_COLDEST, _HOTTEST, _MOST_TINT = 0.5, 2.0, 0.55
"""The levels at which a heat map begins to tint the picture, and tints it most."""

_font = cache(lambda: cv2.FontFace("sans"))


class _ModelWindows:
    """The windows of one model in one zone."""

    def __init__(self, assignment: Assignment, windows: list[Window]) -> None:
        self._by_end: defaultdict[float, list[Window]] = defaultdict(list)
        for window in windows:
            if (window.model, window.zone or None) == (assignment.model, assignment.zone):
                self._by_end[window.end].append(window)
        self._ends = sorted(self._by_end)

    def shown_with(self, frame: Frame) -> list[Window]:
        """A box is where a thing was last seen, so each frame shows the next window to end."""
        place = bisect.bisect_right(self._ends, frame.time)
        return [
            window
            for end in self._ends[place : place + 1]
            for window in self._by_end[end]
            if window.start <= frame.end
        ]


def annotate(
    path: Path, assignments: Sequence[Assignment], windows: list[Window], destination: Path
) -> None:
    """Write H.264 in MP4, upright, with the original's timing and no sound."""
    models = [(each, _ModelWindows(each, windows)) for each in assignments]

    def drawn(frames: Iterable[Frame]) -> Iterator[tuple[float, av.VideoFrame]]:
        last = None
        for frame in frames:
            copy = frame.copy(_LARGEST)
            shown = [(each, found.shown_with(frame)) for each, found in models]
            if (wanted := (copy.width, copy.height, shown)) != last:
                overlay, last = Overlay(copy.width, copy.height, partial(_draw, shown)), wanted
            overlay.lay_on(copy)
            yield frame.time, copy

    cv2.setNumThreads(1)  # the encoder fills the cores
    with VideoFile(path) as video:
        write_video(destination, drawn(each for each in video.frames() if isinstance(each, Frame)))


def _draw(shown: list[tuple[Assignment, list[Window]]], picture: Pixels) -> None:
    """A caption goes under its box, or else in the corner of the part that its model looks at."""
    captions: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for assignment, windows in shown:
        left, top, right, bottom = _corners(picture, assignment.crop or (0, 0, 1, 1))
        if assignment.crop:
            cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), _ZONE, 1)
        for window in windows:
            place = left + 4, top + 4
            if window.heat:
                _tint(picture, window.heat)
            if window.box:
                x, y, far_x, far_y = _corners(picture, window.box)
                cv2.rectangle(picture, (x, y), (far_x, far_y), _HOT if window.level else _BOX, 2)
                place = x, far_y + 3
            captions[place].append(_caption(window))
    for place, texts in captions.items():
        _write(picture, *place, texts)


def _corners(picture: Pixels, box: Box) -> tuple[int, int, int, int]:
    (height, width, _), (x, y, across, down) = picture.shape, box
    right, bottom = min(x + across, 1), min(y + down, 1)
    return round(x * width), round(y * height), round(right * width), round(bottom * height)


def _caption(window: Window) -> str:
    figure = f"{window.level:.1f}" if window.level else window.score and f"{window.score:.0%}"
    parts = window.zone and f"{window.zone}:", window.label, figure, window.reason
    return printable(" ".join(str(part) for part in parts if part))


def _tint(picture: Pixels, heat: Heat) -> None:
    left, top, right, bottom = _corners(picture, heat.box)
    if (part := picture[top:bottom, left:right]).size:
        levels = cv2.resize(np.array(heat.levels, np.float32), (right - left, bottom - top))
        share = ((levels - _COLDEST) / (_HOTTEST - _COLDEST)).clip(0, 1)
        colours = cv2.applyColorMap((255 - 255 * share).astype(np.uint8), cv2.COLORMAP_AUTUMN)
        weights = np.minimum(2 * share, 1) * np.float32(_MOST_TINT)
        part[:] = cv2.blendLinear(part, colours, 1 - weights, weights)


def _write(picture: Pixels, left: int, top: int, texts: list[str]) -> None:
    """Write lines of text on dark strips, moved as far as is needed to stay in the picture."""
    height, width, _ = picture.shape
    size = max(height // 28, 11)
    top = min(top, height - len(texts) * (size + 6))
    for text in texts:
        length = cv2.getTextSize((width, height), text, (0, size), _font(), size)[2]
        x = max(min(left, width - length - 6), 0)
        cv2.rectangle(picture, (x, top), (x + length + 6, top + size + 5), _PAPER, -1)
        cv2.putText(picture, text, (x + 3, top + size), _INK, _font(), size)
        top += size + 6
