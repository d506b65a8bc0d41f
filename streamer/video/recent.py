"""A source's last minute, kept as the packets that it sent, so that a moment can be saved as a clip."""

from collections import deque
from typing import NamedTuple, Self

import av

from streamer.video.timeline import LONGEST_GAP

SECONDS_KEPT = 60
_MOST_BYTES = 96 << 20


class Coding(NamedTuple):
    """What a decoder must be told before it is given packets."""

    codec: str
    decoder: str
    """The name of what decodes it, which for some codecs is not the codec's own."""
    extradata: bytes | None
    width: int
    height: int

    @classmethod
    def of(cls, decoder: av.VideoCodecContext) -> Self:
        names = decoder.codec.canonical_name, decoder.name
        return cls(*names, decoder.extradata, decoder.width, decoder.height)


class Run(NamedTuple):
    """A key frame and the packets that depend on it, each with its media time."""

    coding: Coding
    packets: list[tuple[float, bytes]]

    @property
    def start(self) -> float:
        return self.packets[0][0]

    @property
    def end(self) -> float:
        return max(time for time, _ in self.packets)


class Recent:
    """The packets of the last minute. One thread may add to them while another reads."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._size, self._most_bytes = 0, most_bytes
        self._runs: deque[Run] = deque()

    def add(self, coding: Coding, data: bytes, time: float, is_key: bool) -> None:
        runs = self._runs
        if is_key:
            runs.append(Run(coding, [(time, data)]))
        elif runs:
            runs[-1].packets.append((time, data))
        else:
            return
        self._size += len(data)
        while self._size > self._most_bytes or (
            is_key and len(runs) > 1 and runs[1].start < time - SECONDS_KEPT
        ):
            self._size -= sum(len(each) for _, each in runs.popleft().packets)

    def runs(self, start: float, end: float) -> list[Run]:
        """Give the packets that are needed to show the footage from `start` to `end`."""
        runs = [Run(run.coding, run.packets[:]) for run in list(self._runs)]
        runs = [run for run in runs if min(time for time, _ in run.packets) <= end]
        first = max((n for n, run in enumerate(runs) if run.start <= start), default=0)
        if runs := [run for run in runs[first:] if run.end > start - LONGEST_GAP]:
            packets = runs[-1].packets
            while packets[-1][0] > end:  # what is shown earlier may depend on what is shown later
                packets.pop()
        return runs
