"""Turning any recording into short pieces of video that a browser can join and play.

The frames are those that `score` sees, so they are upright and have its times.
"""

import io
import math
import threading
from collections import OrderedDict
from collections.abc import Hashable
from fractions import Fraction
from itertools import pairwise
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from streamer.arrays import Pixels
from streamer.recordings.footage import LARGE, Footage, Source
from streamer.video.frames import Frame

_TICK = Fraction(1, 1000)
_CLOSEST = 0.03
"""Frames that follow the last by fewer seconds than this are left out."""
_SLACK = 1e-4
_MOST_OPEN = 3
_BT601 = 6


class _Cursor:
    """A decoder that stays where the last piece ended."""

    def __init__(self, source: Source, start: float) -> None:
        self.video = Footage(source, hurries=True)
        self._frames = self.video.shown(start)
        self._shown: Frame | None = None
        self._next = next(self._frames, None)

    def pictures(self, start: float, end: float) -> list[tuple[float, Pixels]]:
        """Give what is on show at `start` and each change until `end`, in seconds from `start`."""
        while self._next and self._next.time <= start + _SLACK:
            self._advance()
        first = self._shown or self._next
        pictures = [(0.0, first.pixels(LARGE) if first else np.zeros((16, 16, 3), np.uint8))]
        while self._next and self._next.time < end - float(_TICK):
            time = (frame := self._advance()).time - start
            if time - pictures[-1][0] >= (_CLOSEST if len(pictures) > 1 else _TICK):
                pictures.append((time, frame.pixels(LARGE)))
        return pictures

    def _advance(self) -> Frame:
        assert self._next
        self._shown, self._next = self._next, next(self._frames, None)
        return self._shown


class Transcoder:
    """Keeps the last few decoders, so that playing on decodes no frame twice."""

    def __init__(self) -> None:
        self._cursors = OrderedDict[tuple[Hashable, float], _Cursor]()
        self._lock = threading.Lock()

    def piece(self, key: Hashable, source: Source, start: float, end: float) -> bytes:
        """Give a fragmented MP4 whose time 0 is `start`. The `key` must change when the file does."""
        with self._lock:
            cursor = self._cursors.pop((key, start), None)
        cursor = cursor or _Cursor(source, start)
        pictures = cursor.pictures(start, end)
        with self._lock:
            self._cursors[key, end] = cursor
            if len(self._cursors) > _MOST_OPEN:
                self._cursors.popitem(last=False)[1].video.close()
        return _encoded(pictures, end - start)

    def close(self) -> None:
        with self._lock:
            while self._cursors:
                self._cursors.popitem()[1].video.close()


def _encoded(pictures: list[tuple[float, Pixels]], seconds: float) -> bytes:
    """The piece lasts for exactly the `seconds`, since a browser stalls at any gap between two."""
    file, converter = io.BytesIO(), VideoReformatter()
    stamps = [*(math.floor(time / _TICK + 1e-3) for time, _ in pictures), round(seconds / _TICK)]
    settings = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23"}
    with av.open(file, "w", "mp4", {"movflags": "empty_moov+default_base_moof"}) as container:
        stream = container.add_stream("libx264", 25, settings)
        codec = stream.codec_context
        stream.time_base = codec.time_base = _TICK
        codec.height, codec.width = (side + side % 2 for side in pictures[0][1].shape[:2])
        codec.colorspace = _BT601  # as it is converted; a browser would guess by the size
        for (stamp, following), (_, picture) in zip(pairwise(stamps), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame = converter.reformat(frame, codec.width, codec.height, "yuv420p", threads=1)
            frame.pts, frame.time_base = stamp, _TICK
            packet: Any
            for packet in stream.encode(frame):
                packet.duration = following - stamp
                container.mux(packet)
    return file.getvalue()
