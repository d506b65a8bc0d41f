"""Video files and stills on disk."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Self

import av
from av.format import Flags

from streamer.errors import InputError
from streamer.video.decoding import Packet, damaged, decode, spare_deblocking, video_stream
from streamer.video.folders import is_still
from streamer.video.frames import Frame
from streamer.video.hops import Break, Needs, Notice
from streamer.video.photos import is_heif_photo, read_heif_photo
from streamer.video.thinning import thinned
from streamer.video.timeline import LONGEST_GAP, Timeline

_LOCAL_ONLY = {"protocol_whitelist": "file"}  # a playlist must not reach the network
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as terminal art
_WELL_STAMPED = {"mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm"}
_STILL_PERIOD = 1 / 25
"""FFmpeg shows every other kind of still for this many seconds."""
_SHORTFALL = 0.5
"""Healthy files end within this many seconds of their declared length."""


class VideoFile:
    """An open recording. Raises InputError if there is no video to be had from the path."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if not path.is_file():
                raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
            self._container = av.open(path, options=_LOCAL_ONLY)
        except PermissionError:
            raise InputError(f"{path}: permission denied") from None
        except (av.FFmpegError, OSError):
            raise InputError(f"{path}: not a video, or damaged beyond reading") from None
        try:
            if self._container.format.name in _TEXT_FORMATS:
                raise InputError(f"{path}: not a video")
            self._stream = video_stream(self._container, str(path))
            if not self._declares_times and not is_still(path) and _has_several_pictures(path):
                raise InputError(
                    f"{path}: a raw stream that does not say its frame rate; give it its true "
                    "rate, as in: ffmpeg -r 15 -i RAW_FILE timed.mp4"
                )
        except InputError:
            self._container.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    @property
    def _declares_times(self) -> bool:
        """Whether the file has timestamps or a frame rate. Without them, FFmpeg assumes 25 fps."""
        container = self._container.format
        flags: Any = container.flags
        is_raw = flags & Flags.no_timestamps.value or container.name.endswith("_pipe")
        return not is_raw or bool(self._stream.codec_context.framerate)

    @property
    def duration(self) -> float | None:
        """The length that the file declares, in seconds."""
        return self._video_duration or (self._container.duration or 0) / av.time_base or None

    @property
    def _video_duration(self) -> float | None:
        """The declared length of the video itself: sound may go on for longer."""
        stream, container = self._stream, self._container
        if container.format.name == "avi" and stream.frames and stream.time_base:
            return float(stream.frames * stream.time_base)  # FFmpeg's own figure shrinks with a cut
        if container.format.name == "asf" and len(container.streams) > 1:
            return None  # every stream is given the length of the longest
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if clock := stream.metadata.get("DURATION"):
            try:
                hours, minutes, seconds = map(float, clock.split(":"))
            except ValueError:
                return None
            return 3600 * hours + 60 * minutes + seconds - self._first_stamp
        if container.duration and len(container.streams) == 1:
            return container.duration / av.time_base - self._first_stamp
        return None

    @property
    def _first_stamp(self) -> float:
        return float((self._stream.start_time or 0) * self._stream.time_base)

    @property
    def recorded(self) -> float | None:
        """The Unix time at which recording began, if the file says."""
        try:
            moment = datetime.fromisoformat(self._container.metadata["creation_time"])
        except (KeyError, ValueError):
            return None
        # Devices with no clock write the first day of their calendar.
        return (
            moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1980 else None
        )

    def is_seekable(self) -> bool:
        """Tell whether any stretch can be read alone, with the times that it has in the whole.

        Formats without an index can be joined end to end, so their packets are all looked at, and
        no frames can be had from this object afterwards.
        """
        container, stream = self._container, self._stream
        if stream.start_time is None or not stream.time_base:
            return False
        flags: Any = container.format.flags
        if not flags & Flags.ts_discont.value:
            return not flags & Flags.no_timestamps.value
        try:
            stamps = (packet.dts for packet in container.demux(stream) if packet.dts is not None)
            return all(0 <= (b - a) * stream.time_base <= LONGEST_GAP for a, b in pairwise(stamps))
        except av.FFmpegError:
            return False

    def frames(
        self,
        start: float = 0,
        end: float = math.inf,
        needs: Needs | None = None,
        thinly: bool = True,
    ) -> Iterator[Frame | Break | Notice]:
        """Yield the frames on show from `start` until `end`, with their times in the whole file.

        They are decoded only as well as `needs` asks. Unless `thinly` is false, those that sampling
        would pass over may be left out.
        """
        spare_deblocking(self._stream, needs or {})
        for item in self._from(start, needs if thinly else None):
            if isinstance(item, Frame):
                if item.time >= end:
                    return
                if item.end <= start:
                    continue
                item.end = min(item.end, end)
            yield item

    def _from(self, start: float, needs: Needs | None) -> Iterator[Frame | Break | Notice]:
        timeline = Timeline()
        if is_heif_photo(self._container):
            yield from timeline.place(read_heif_photo(self.path), None, 0, _STILL_PERIOD)
            return
        try:
            if start > 0:
                self._seek(timeline, start)
            packets: Iterable[Packet] = self._container.demux(self._stream)
            if (
                needs
                and self._stream.codec_context.name == "h264"
                and self._container.format.name in _WELL_STAMPED
            ):
                rates = {view.rate for views in needs.values() for view in views}
                packets = thinned(self._stream, packets, timeline, rates)
            yield from decode(self._stream, packets, timeline)
            fault = None
        except av.FFmpegError as error:
            fault = f"reading stopped: {error.strerror}"
        if timeline.origin is None:
            raise InputError(f"{self.path}: not a video, or none of its frames can be decoded")
        declared = self._video_duration
        if fault or (declared and timeline.end < declared - _SHORTFALL - timeline.step):
            yield damaged(fault or "the file is cut short", timeline.end, declared)

    def _seek(self, timeline: Timeline, start: float) -> None:
        """Go to a key frame at or before `start`, having learned where media time begins."""
        container, stream = self._container, self._stream
        if stream.start_time is None or not stream.time_base:
            return  # no timestamps to seek by
        opening = decode(stream, container.demux(stream), timeline)
        if not any(isinstance(item, Frame) for item in opening):
            return
        assert timeline.origin is not None
        target, margin = timeline.origin + start, 0.0
        while True:
            # Formats with no index land near the target, and the next key frame may be past it.
            goal = round((target - margin) / stream.time_base)
            container.seek(goal, stream=stream)
            key = next((packet for packet in container.demux(stream) if packet.is_keyframe), None)
            landed = None if key is None else key.dts if key.pts is None else key.pts
            if margin > start or (landed is not None and landed * stream.time_base <= target):
                break
            margin = 2 * margin + 1
        container.seek(goal, stream=stream)
        timeline.skip()


def _has_several_pictures(path: Path) -> bool:
    """Open the file a second time, since a raw stream cannot be rewound."""
    try:
        with av.open(path, options=_LOCAL_ONLY) as container:
            return sum(packet.size > 0 for packet in islice(container.demux(video=0), 2)) > 1
    except av.FFmpegError:
        return False  # decoding will report the damage


def video_length(path: Path) -> float:
    """Return a file's length in seconds, decoding it only if its declared length is no guide."""
    with VideoFile(path) as video:
        if (declared := video.duration) and video.is_seekable():
            return declared
    with VideoFile(path) as video:
        return max((item.end for item in video.frames() if isinstance(item, Frame)), default=0)


def from_zero(
    items: Iterable[Frame | Break | Notice], start: float
) -> Iterator[Frame | Break | Notice]:
    """Yield the same frames with `start` as their time 0, as if they were a file of their own."""
    for item in items:
        if isinstance(item, Frame):
            item.time, item.end = item.time - start, item.end - start
        yield item
