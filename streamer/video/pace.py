"""Keeping up with a camera, and shedding its packets undecoded when the machine cannot."""

import math
import random
import time
from collections.abc import Callable, Iterator

from streamer.video.decoding import Packet

LATE = 0.5
"""Seconds of waiting, at any stage, that show the machine to be overloaded."""
_MOST_LAG = 0.7
_USEFUL_RUN = 4.0
"""Seconds of footage that make a few whole windows."""
_LEAST_REST, _MOST_REST = 1.0, 60.0
_MEMORY = 0.98
"""How much of its measure of the machine's load the reader keeps from one packet to the next."""


def decoding_time(packet: Packet) -> float | None:
    """A packet's timestamp in seconds, in the order in which packets arrive."""
    ticks = packet.pts if packet.dts is None else packet.dts
    return None if ticks is None else ticks * float(packet.time_base)


class Pace:
    """Measures how far the reader trails the camera, and says when to decode and when to rest.

    Rests are random, and grow while runs stay too short to be of use. Overloaded cameras thus
    come to take turns, with no need to talk to each other.
    """

    def __init__(self) -> None:
        self.lag = 0.0
        """How long the latest packet lay unread, in seconds."""
        self._longest_rest, self._running_since = _LEAST_REST, 0.0

    def timed(
        self, packets: Iterator[Packet], least_lag: Callable[[], float] = float
    ) -> Iterator[Packet]:
        """Pass the packets on, and keep `lag` up to date. `least_lag` is any that is known otherwise.

        The lag grows by the time spent working on a packet, and shrinks by the packet's length.
        Time spent waiting for the camera does not count, so a slow camera is not a slow reader.
        """
        last_stamp, busy = math.inf, 0.0
        recent_wall = recent_cpu = 1e-3
        wall, cpu = time.monotonic(), time.thread_time()
        last_read, self.lag, owed = wall, 0.0, 0.0
        while True:
            # Asking for CPU time often ends a thread's turn, so both askings lie outside the read.
            asked_cpu = time.thread_time()
            worked = time.monotonic() - wall
            recent_wall = _MEMORY * recent_wall + worked
            recent_cpu = _MEMORY * recent_cpu + asked_cpu - cpu
            if (packet := next(packets, None)) is None:
                return
            wall, cpu = time.monotonic(), time.thread_time()
            # A read both works and waits. Its work is as much slowed by the load as the rest is.
            busy += worked + (cpu - asked_cpu) * recent_wall / max(recent_cpu, 1e-6)
            if (stamp := decoding_time(packet)) is not None:
                step = stamp - last_stamp if stamp > last_stamp - _MOST_LAG else math.inf
                owed = max(owed + busy - step, least := least_lag())
                self.lag = max(min(owed, self.lag + wall - last_read - step), least)
                last_stamp, last_read, busy = stamp, wall, 0.0
            yield packet

    @property
    def is_behind(self) -> bool:
        return self.lag > _MOST_LAG

    def until_behind(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Pass the packets on until the reader has fallen too far behind."""
        self._running_since = time.monotonic()
        for packet in packets:
            if self.is_behind:
                return
            yield packet

    def rest(self, packets: Iterator[Packet]) -> "Packet | None":
        """Discard packets for a while. Return the key frame to go on from, or None at the end."""
        ran = time.monotonic() - self._running_since
        factor = 2 if ran < _USEFUL_RUN else 0.7 ** (ran / _USEFUL_RUN - 1)
        self._longest_rest = min(max(self._longest_rest * factor, _LEAST_REST), _MOST_REST)
        resume = time.monotonic() + random.uniform(0, self._longest_rest)
        fresh = (packet for packet in packets if self.lag < _MOST_LAG / 4)
        return next(
            (each for each in fresh if each.is_keyframe and time.monotonic() > resume), None
        )
