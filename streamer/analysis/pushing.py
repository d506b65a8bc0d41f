"""Labelling frames that a Python program supplies itself."""

import math
from collections.abc import Iterable
from typing import Self

import av
import numpy as np
from numpy.typing import ArrayLike

from streamer.analysis.analyzer import Analyzer
from streamer.events.types import Event, Numbering
from streamer.video.decoding import MOST_PIXELS
from streamer.video.frames import Frame
from streamer.video.hops import Break
from streamer.video.sampling import HopCutter
from streamer.video.timeline import Timeline


class FrameStream:
    """Takes frames one at a time, and gives each window's event as soon as the window is complete.

    Frames are sampled and scaled exactly as those of a file are. `period` is how long the first
    frame is taken to last, in seconds. Without `copies`, no frame may be changed once it is pushed.
    """

    def __init__(self, analyzer: Analyzer, period: float = 0.04, copies: bool = True) -> None:
        self._analyzer, self._period, self._copies = analyzer, period, copies
        self._timeline, self._cutter = Timeline(), HopCutter(analyzer.needs)
        self._numbering = Numbering()
        self._last = -math.inf

    def push(self, frame: ArrayLike, time: float) -> list[Event]:
        """Take an RGB frame of shape (height, width, 3) and type uint8, shown at `time` seconds.

        The frame is copied, so the caller may use its buffer again. Events count their `start`
        and `end` from the first frame.
        """
        if not self._last <= time < math.inf or time == -math.inf:
            raise ValueError(f"time must be seconds that never go back, not {time}")
        picture, self._last = _picture(np.asarray(frame), self._copies), time
        return self._events(self._timeline.place(picture, float(time), 1, self._period))

    def flush(self) -> list[Event]:
        """Label the frames that no whole window has covered yet. Call it after the last frame."""
        return self._events([Break()])

    def _events(self, items: Iterable[Frame | Break]) -> list[Event]:
        footage = (each for item in items for each in self._cutter.push(item))
        return [self._numbering.stamp(e) for each in footage for e in self._analyzer.push(each)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Let go of the frames in hand."""
        self._cutter = HopCutter(self._analyzer.needs)


def _picture(frame: np.ndarray, copies: bool) -> av.VideoFrame:
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
        found = f"{frame.dtype} of shape {frame.shape}"
        raise ValueError(f"a frame must be RGB uint8 of shape (height, width, 3), not {found}")
    if frame.size > 3 * MOST_PIXELS:
        raise ValueError(f"a frame must have at most {MOST_PIXELS:,} pixels")
    return av.VideoFrame.from_numpy_buffer(np.array(frame, order="C", copy=copies or None), "rgb24")
