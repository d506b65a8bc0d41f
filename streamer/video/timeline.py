"""Turns a container's timestamps, which may jump or be missing, into a time that never goes back."""

from collections.abc import Iterator, Sequence

import av
import numpy as np

from streamer.video.frames import Frame, Renderer
from streamer.video.hops import Break

LONGEST_GAP = 2.0
"""Frames further apart than this, in seconds, are separate stretches of footage."""

LONGEST_STUTTER = 0.5
"""A step back of up to this long is a badly stamped frame, not a new recording."""


def frame_rate(times: Sequence[float]) -> float:
    """The frames a second of frames at these rising times, or 0 for a single frame.

    It is a median, as a stream's first frame is often badly stamped. Each span is several frames long,
    so that stamps rounded to milliseconds even out.
    """
    span = len(times) // 6 or 1
    durations = np.subtract(times[span:], times[:-span])
    return span / float(np.median(durations)) if len(durations) else 0


class Timeline:
    """Places one source's pictures in media time, which starts from 0."""

    def __init__(self) -> None:
        self.end, self.pixel_aspect = 0.0, 1.0
        self.step = 0.0
        """The time between the last two frames."""
        self.origin: float | None = None
        """The container's timestamp of media time 0."""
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
        jumped = running and not -LONGEST_STUTTER <= step <= LONGEST_GAP
        if self.origin is None or (jumped and not self._is_trusted(step)):
            self.origin = stamp - self._resumed_time()
        size = picture.width, picture.height
        if self._renderer is None or jumped or size != self._size:
            if running:
                yield Break("the timestamps jumped" if jumped else "the picture size changed")
            self._renderer = Renderer(picture, self.pixel_aspect)
            self._size = size
        elif step <= 0:
            return
        else:
            self.step = step
        self._time = round(stamp - self.origin, 6)
        declared = picture.duration * tick
        self.end = self._time + min(declared or self.step or period, LONGEST_GAP)
        yield Frame(picture, self._renderer, self._time, self.end)

    def _is_trusted(self, jump: float) -> bool:
        """Whether a jump in the timestamps is time that really passed."""
        return jump > 0

    def _resumed_time(self) -> float:
        """The media time of a picture whose timestamp does not follow from the last."""
        return self.end
