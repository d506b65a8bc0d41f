"""A copy of a video with its labels and face boxes drawn on it."""

import bisect
from collections import defaultdict
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from streamer.arrays import Pixels
from streamer.events.types import Window
from streamer.events.writers import printable
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import View
from streamer.video.writing import write_video

_VIEW = View(1280, 1280, "picture", 1)
_INK, _PAPER, _BOX = (255, 255, 255), (32, 24, 16), (120, 220, 60)

_font = cache(lambda: cv2.FontFace("sans"))


def annotate(path: Path, windows: list[Window], destination: Path) -> None:
    """H.264 in MP4, upright, with the original's timing and no sound."""
    by_end = defaultdict(list)
    for window in windows:
        by_end[window.end].append(window)
    ends = sorted(by_end)

    def drawn(frame: Frame) -> tuple[float, Pixels]:
        # A box is where the face was last seen, so each frame shows the next window to end.
        current = by_end[ends[min(bisect.bisect_right(ends, frame.time), len(ends) - 1)]]
        picture = np.array(frame.pixels(_VIEW), order="C")
        _draw(picture, [window for window in current if window.start <= frame.end])
        return frame.time, picture

    with VideoFile(path) as video:
        write_video(
            destination, (drawn(item) for item in video.frames() if isinstance(item, Frame))
        )


def _draw(picture: Pixels, windows: list[Window]) -> None:
    height, width, _ = picture.shape
    size, lines = max(height // 28, 11), defaultdict(list)
    for window in windows:
        score = "" if window.score is None else f" {window.score:.0%}"
        lines[window.box or None].append(printable(window.label) + score)
    for box, texts in lines.items():
        left, top = 4, 4
        if box:
            left, top, across, down = (
                (np.array(box) * (width, height, width, height)).round().astype(int).tolist()
            )
            cv2.rectangle(picture, (left, top), (left + across, top + down), _BOX, 2)
            top = min(top + down + 3, height - len(texts) * (size + 6))
        for text in texts:
            length = cv2.getTextSize((width, height), text, (left, top + size), _font(), size)[2]
            cv2.rectangle(picture, (left, top), (left + length + 6, top + size + 5), _PAPER, -1)
            cv2.putText(picture, text, (left + 3, top + size), _INK, _font(), size)
            top += size + 6
