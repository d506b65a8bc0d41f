"""A camera's last minute, kept as the packets that it sent, so that a moment can be saved as a clip."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av

from streamer.video.frames import Frame, Renderer

SECONDS_KEPT = 60
_MOST_BYTES = 32 << 20


class _Run(NamedTuple):
    """A key frame and the packets that depend on it, each with its media time."""

    codec: str
    extradata: bytes | None
    packets: list[tuple[float, bytes]]


class Recent:
    """The packets of the last minute. One thread may add to them while another reads."""

    def __init__(self) -> None:
        self._size = 0
        self._runs: deque[_Run] = deque()

    def add(
        self, codec: str, extradata: bytes | None, data: bytes, time: float, is_key: bool
    ) -> None:
        runs = self._runs
        if is_key:
            runs.append(_Run(codec, extradata, [(time, data)]))
        elif runs:
            runs[-1].packets.append((time, data))
        else:
            return
        self._size += len(data)
        while runs and (
            self._size > _MOST_BYTES
            or (len(runs) > 1 and runs[1].packets[0][0] < time - SECONDS_KEPT)
        ):
            self._size -= sum(len(each) for _, each in runs.popleft().packets)

    def frames(self, start: float, end: float) -> Iterator[Frame]:
        for run in list(self._runs):
            packets = run.packets[:]
            if packets[0][0] < end and max(packets)[0] >= start:
                yield from (
                    frame for frame in self._decoded(run, packets, end) if start <= frame.time < end
                )

    def _decoded(
        self, run: _Run, packets: list[tuple[float, bytes]], end: float
    ) -> Iterator[Frame]:
        decoder, renderer = av.CodecContext.create(run.codec, "r"), None
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata, decoder.thread_count = run.extradata, 1
        for time, data in *(each for each in packets if each[0] < end + 1), (0, b""):
            packet = av.Packet(data)
            packet.pts = round(1000 * time)
            try:
                pictures = decoder.decode(packet if data else None)
            except av.FFmpegError:
                continue
            for picture in pictures:
                renderer = renderer or Renderer(picture)
                shown = (picture.pts or 0) / 1000
                yield Frame(picture, renderer, shown, shown)
