"""Keeping up with a camera, and shedding its packets undecoded when the machine cannot."""

import math
import random
import resource
import time
from collections.abc import Iterator

from streamer.video.decoding import Packet

_MOST_LAG = 0.7
_USEFUL_RUN = 4.0
"""Seconds of footage that make a few whole windows."""
_LEAST_REST, _MOST_REST = 1.0, 60.0


def _times_blocked() -> int:
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw


class Pace:
    """Measures how far the reader trails the camera, and says when to decode and when to rest.

    Rests are random, and grow while runs stay too short to be of use. Overloaded cameras thus
    take turns without a word between them, as stations on an Ethernet do.
    """

    def __init__(self) -> None:
        self.lag = 0.0
        """How long the latest packet lay unread, in seconds."""
        self._longest_rest, self._running_since = _LEAST_REST, 0.0

    def timed(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        least_delay, last_stamp = math.inf, -math.inf
        while True:
            blocked = _times_blocked()
            if (packet := next(packets, None)) is None:
                return
            if (ticks := packet.pts if packet.dts is None else packet.dts) is not None:
                stamp = ticks * float(packet.time_base)
                delay = time.monotonic() - stamp
                # A read that had to wait found nothing queued, whatever the two clocks say.
                is_fresh = _times_blocked() > blocked or stamp < last_stamp - _MOST_LAG
                least_delay = delay if is_fresh else min(least_delay, delay)
                self.lag, last_stamp = delay - least_delay, stamp
            yield packet

    def until_behind(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        self._running_since = time.monotonic()
        for packet in packets:
            if self.lag > _MOST_LAG:
                return
            yield packet

    def rest(self, packets: Iterator[Packet]) -> "Packet | None":
        """Discard packets for a while, and give the key frame to go on from; None at the end."""
        ran = time.monotonic() - self._running_since
        factor = 2 if ran < _USEFUL_RUN else 0.7 ** (ran / _USEFUL_RUN - 1)
        self._longest_rest = min(max(self._longest_rest * factor, _LEAST_REST), _MOST_REST)
        resume = time.monotonic() + random.uniform(0, self._longest_rest)
        fresh = (packet for packet in packets if self.lag < _MOST_LAG / 4)
        return next(
            (each for each in fresh if each.is_keyframe and time.monotonic() > resume), None
        )
