"""Reading a camera in bursts, since a decoder woken for each frame takes twice the processor time."""

import math
import threading
import time
from collections.abc import Iterator

import av

from streamer.video.decoding import Packet
from streamer.video.hops import Break, Footage, Hop, Needs
from streamer.video.pace import decoding_time
from streamer.video.timeline import LONGEST_GAP, Timeline

_LONGEST_PAUSE = 1.0
_MOST_BYTES = 100_000
"""What may gather during a pause. A socket holds that much without holding up the camera."""
_MOST_PIXELS = 8_000_000
"""What one burst may decode. More would delay the labels, and save no more."""
_WAITED, _INTERRUPTED = 0.005, 0.1
"""A read that takes the first of these seconds has found nothing waiting. In a burst, it may only
have lost its turn on the processor, unless the reads add up to the second."""
_JITTER = 0.02
_CHECKING = 5.0
"""The most seconds between two reads that wait. Only they show that no backlog is growing."""
_LOOK, _WARY = 0.25, 3.0
"""For `_WARY` seconds after packets have come early, each pause waits for a look of this length."""
_RISING, _MOST_RISE = 0.1, 0.002
"""The share of its lateness by which a packet moves the forecast, and the most seconds."""


class Demand:
    """Tells until what media time a camera's frames can wait, which is when the next hop ends."""

    def __init__(self, needs: Needs) -> None:
        self.needs, self.stopping = needs, threading.Event()
        """Once `stopping` is set, nothing can wait."""
        self.due = -math.inf
        self._ends = dict.fromkeys(needs, -math.inf)

    def follow(self, footage: Footage) -> None:
        if isinstance(footage, Hop):
            self._ends[footage.length] = (footage.index + 2) * footage.length
        elif isinstance(footage, Break):
            self._ends = dict.fromkeys(self._ends, -math.inf)
        self.due = min(self._ends.values(), default=-math.inf)


class _Forecast:
    """Foretells from its timestamp when a packet will come.

    It errs on the early side, which costs a wake-up, where the other side would delay a label.
    """

    def __init__(self, now: float, stamp: float) -> None:
        self.offset = self._usual_offset = now - stamp
        self._wary_until, self._looking_since, self._last_wait = now + _WARY, now, -math.inf

    def see(self, now: float, stamp: float, was_awaited: bool) -> float:
        """Learn from a packet that was read `now`, and return how long ago it was due."""
        lateness = now - stamp - self.offset
        if was_awaited:
            self._last_wait, self._looking_since = now, min(self._looking_since, now)
        if lateness < 0:
            self.offset += lateness
            if self.offset < self._usual_offset - _JITTER:
                self._usual_offset, self._wary_until = self.offset, now + _WARY
        elif was_awaited:
            has_jumped = lateness > LONGEST_GAP
            self.offset += lateness if has_jumped else min(_RISING * lateness, _MOST_RISE)
        return max(lateness, 0)

    def is_sure(self, now: float) -> bool:
        has_looked = now > min(self._wary_until, self._looking_since + _LOOK)
        return has_looked and now < self._last_wait + _CHECKING

    def note_pause(self) -> None:
        self._usual_offset, self._looking_since = self.offset, math.inf


class Bursts:
    """Leaves packets in their socket until the last one of a hop is due."""

    def __init__(self, demand: Demand, timeline: Timeline) -> None:
        self._demand, self._timeline = demand, timeline
        self.held = 0.0
        """How long a pause kept the latest packet waiting, in seconds."""
        self.overdue = 0.0
        """The part of that which came after the pause should have ended."""

    def gathered(self, packets: Iterator[Packet], codec: av.VideoCodecContext) -> Iterator[Packet]:
        """Pass on the packets of one connection."""
        forecast: _Forecast | None = None
        usual_size = largest_size = reading = 0.0
        pause: tuple[float, float] | None = None  # its start and end, until a read has to wait
        asked, is_draining = time.monotonic(), False
        for count, packet in enumerate(packets, 1):
            now, stamp, size = time.monotonic(), decoding_time(packet), packet.size
            reading += now - asked
            if was_awaited := now - asked > _WAITED and (not is_draining or reading > _INTERRUPTED):
                pause, self.held, self.overdue = None, 0, 0
            if stamp is not None:
                forecast = forecast or _Forecast(now, stamp)
                lateness = forecast.see(now, stamp, was_awaited)
                if pause:
                    self.held = min(lateness, now - pause[0])
                    self.overdue = min(lateness, max(now - pause[1], 0))
            usual_size += (size - usual_size) / min(count, 25)
            largest_size = max(size, 0.999 * largest_size)
            yield packet
            asked = time.monotonic()
            if forecast is None or stamp is None:
                continue
            due = stamp + forecast.offset
            is_draining = pause is not None and due < pause[1] - _WAITED
            if not is_draining and forecast.is_sure(asked):
                room = (_MOST_BYTES - largest_size) / (usual_size + 1)
                room = min(room, _MOST_PIXELS / (codec.width * codec.height + 1))
                if (end := due + self._wait(room)) > asked + _JITTER:
                    self._demand.stopping.wait(end - asked)
                    forecast.note_pause()
                    pause, asked, reading, is_draining = (asked, end), time.monotonic(), 0, True

    def _wait(self, room: float) -> float:
        """The time to the last frame of the hop, or to the last of the `room` that may gather."""
        step, left = self._timeline.step, self._demand.due - self._timeline.end
        if step <= 0 or left <= 0:
            return 0
        return step * min(math.ceil(min(left, _LONGEST_PAUSE) / step - 0.02), math.floor(room))
