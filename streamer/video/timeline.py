"""Container timestamps, with all their habits, become a media clock that never goes back."""

from collections.abc import Callable, Iterator, Sequence

import av
import numpy as np

from streamer.video.frames import Frame, Renderer
from streamer.video.hops import Break, Crop

LONGEST_GAP = 2.0
"""Frames further apart than this, in seconds, are separate stretches of footage."""

_LONGEST_STUTTER = 0.5
"""A step back of up to this long is a badly stamped frame, not a new recording."""


def frame_rate(times: Sequence[float]) -> float:
    """Of frames at these rising times; 0 for a single frame.

    A median, since a stream's first frame is often badly stamped. Each span is several frames long,
    so that stamps rounded to milliseconds even out.
    """
    span = len(times) // 6 or 1
    durations = np.subtract(times[span:], times[:-span])
    return span / float(np.median(durations)) if len(durations) else 0


class Timeline:
    """Places one source's pictures in time, starting from 0.

    A live source gives `clock`, the seconds since it began. After a break its time resumes from
    that clock, whatever the camera's own timestamps say.
    """

    def __init__(self, clock: Callable[[], float] | None = None, crop: Crop | None = None) -> None:
        self.end, self.pixel_aspect, self._crop = 0.0, 1.0, crop
        self.step = 0.0
        """The time between the last two frames."""
        self.origin: float | None = None
        """The container's timestamp of media time 0."""
        self._clock = clock
        self._renderer: Renderer | None = None
        self._size = 0, 0
        self._time = 0.0

    def interrupt(self) -> None:
        """The next picture comes from a new connection, with timestamps of its own."""
        self.origin = self._renderer = None

    def skip(self) -> None:
        """The next picture comes from elsewhere in the same file."""
        self._renderer = None

    def place(
        self, picture: av.VideoFrame, ticks: float | None, tick: float, period: float
    ) -> Iterator[Frame | Break]:
        """Stamps count `tick`s of a second. Without one, frames are the declared `period` apart."""
        running = self._renderer is not None
        stamp = (
            (self.origin or 0) + self._time + period * running if ticks is None else ticks * tick
        )
        step = stamp - self.origin - self._time if self.origin is not None else 0
        jumped = running and not -_LONGEST_STUTTER <= step <= LONGEST_GAP
        if self.origin is None or (jumped and (step < 0 or self._clock)):
            self.origin = stamp - (max(self.end, self._clock()) if self._clock else self.end)
        size = picture.width, picture.height
        if self._renderer is None or jumped or size != self._size:
            if running:
                yield Break("the timestamps jumped" if jumped else "the picture size changed")
            self._renderer = Renderer(picture, self.pixel_aspect, self._crop)
            self._size = size
        elif step <= 0:
            return
        else:
            self.step = step
        self._time = round(stamp - self.origin, 6)
        declared = picture.duration * tick
        self.end = self._time + min(declared or self.step or period, LONGEST_GAP)
        yield Frame(picture, self._renderer, self._time, self.end)
