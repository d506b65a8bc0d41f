"""Reading a recording from any moment, even if its format cannot be sought in by time."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData

from streamer.errors import InputError
from streamer.video.clips import ClipSource
from streamer.video.frames import Frame
from streamer.video.hops import View
from streamer.video.timeline import Timeline

THUMBNAIL = View(320, 320, "picture", 1)
LARGE = View(1280, 1280, "picture", 1)

_MARK = np.dtype([("time", "<f8"), ("place", "<i8")])
_LISTS = {"concat", "hls", "dash", "imf"}
"""These formats name other files, which may lie anywhere."""


class Source(NamedTuple):
    path: Path
    marks: bytes | None = None
    """The times and places of its key frames, if it cannot be sought in without them."""


class Footage(ClipSource):
    """An open recording. If a person is waiting for it, it `hurries` by decoding on all cores."""

    def __init__(self, source: Source, hurries: bool = False) -> None:
        super().__init__(source.path)
        self._marks = source.marks
        if self._container.format.name in _LISTS:
            self.close()
            raise InputError(f"{source.path}: a playlist, and not a recording")
        if hurries:
            self._stream.codec_context.thread_count = 0
            self._stream.codec_context.thread_type = "AUTO"

    def close(self) -> None:
        self._container.close()

    def shown(self, start: float) -> Iterator[Frame]:
        return (item for item in self.frames(start) if isinstance(item, Frame))

    def is_plain(self) -> bool:
        """Tell whether every browser plays the file as it is, at the times that `score` gives.

        No frames can be had from this object afterwards.
        """
        container, stream = self._container, self._stream
        if not (
            "mp4" in container.format.name.split(",")
            and len(container.streams.video) == 1
            and stream.codec_context.name == "h264"
            and stream.frames  # a fragmented file has no count, and no index to seek by
            and container.start_time == 0
        ):
            return False
        with suppress(av.FFmpegError, StopIteration):
            first = next(container.decode(stream))
            is_turned = first.side_data.get(SideData.DISPLAYMATRIX) is not None
            return first.pts == 0 and first.format.name in {"yuv420p", "yuvj420p"} and not is_turned
        return False

    def marked(self) -> tuple[bytes, float]:
        """Give the marks and the length in seconds, from the packets and without decoding them."""
        marks, last = list[tuple[float, int]](), 0.0
        with suppress(av.FFmpegError):  # reading it will report the damage
            for time, packet in self._timed_packets(0):
                last = max(last, time)
                is_apart = time >= (marks[-1][0] if marks else 0) + 1
                if packet.is_keyframe and packet.pos and is_apart:
                    marks.append((time, packet.pos))
        return np.array(marks, _MARK).tobytes(), last + 1 / float(self._stream.guessed_rate or 25)

    def _seek(self, timeline: Timeline, start: float) -> None:
        if self._marks is None:
            super()._seek(timeline, start)
            return
        marks = np.frombuffer(self._marks, _MARK)
        if passed := np.searchsorted(marks["time"], start, "right"):
            time, place = marks[passed - 1].item()
            try:
                # The first packets may be the only ones to hold the codec's settings.
                next(self._container.decode(self._stream), None)
                self._container.seek(place, unsupported_byte_offset=True)
            except av.FFmpegError:
                raise InputError(f"{self.path}: can be read only from its start") from None
            timeline.end = time

    def frame_at(self, time: float) -> Frame:
        """Give the frame on show at a time, or else the next one."""
        if (frame := next(self.shown(time), None)) is None:
            raise InputError(f"{self.path}: has no frames from {time:g} s on")
        return frame
