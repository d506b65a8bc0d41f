"""A camera's media time, which is held to the clock whatever the camera's timestamps do."""

from collections.abc import Callable, Iterator

import av

from streamer.video.frames import Frame
from streamer.video.freezes import FreezeDetector
from streamer.video.hops import Break
from streamer.video.timeline import Timeline

_FREE_LEAD, _MOST_LEAD = 0.5, 1.5
"""Seconds by which media time may lead the clock before it is slowed, and before it is stopped."""
_BRAKING = 0.2
"""The share of each step that is taken off it, for each second of lead past the free part."""


class LiveTimeline(Timeline):
    """`clock` gives the seconds since the camera's beginning. After a break, time resumes from it.

    A camera whose own clock runs fast is slowed to ours. A backlog that arrives all at once is cut
    short, because that stretch has already been reported as an outage.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self.freezes = FreezeDetector()
        self._clock, self._lead = clock, 0.0

    def place(
        self, picture: av.VideoFrame, ticks: float | None, tick: float, period: float
    ) -> Iterator[Frame | Break]:
        if self._lead > _MOST_LEAD:
            if self._clock() < self.end:
                return
            self._lead = 0
        for item in super().place(picture, ticks, tick, period):
            if isinstance(item, Frame):
                self.freezes.see(picture, item.time)
                self._lead = item.time - self._clock()
            yield item
        if self._lead > _MOST_LEAD:
            self.interrupt()
            yield Break("a backlog was passed over")
        elif self._lead > _FREE_LEAD and self.origin is not None:
            self.origin += self.step * _BRAKING * (self._lead - _FREE_LEAD)

    def _is_trusted(self, jump: float) -> bool:
        return False

    def _resumed_time(self) -> float:
        # With the lead kept, the gap in media time is as long as the outage was.
        return max(self.end, self._clock() + max(self._lead, 0))
