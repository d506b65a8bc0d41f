"""Packets become frames on a timeline. What cannot be decoded is reported, and the rest goes on."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from streamer.errors import InputError
from streamer.video.frames import Frame
from streamer.video.hops import Break, Needs, Notice, View
from streamer.video.timeline import Timeline

Packet: TypeAlias = "av.Packet[VideoStream]"

MOST_PIXELS = 16384 * 8192
"""The most pixels in one frame. It leaves room for 16K video and a 100-megapixel photograph."""

_BLOCKS_VANISH = 9
"""A view whose pixels each stand for this many of the picture's does not show the blocks."""

_DAMAGE_HEALS_AFTER, _LONGEST_DAMAGE = 1.0, 30.0
"""Faults with less than the first of these seconds between them are reported as one.

One report covers no more than the second.
"""


def video_stream(container: InputContainer, name: str) -> VideoStream:
    """Return the stream that a player would show, set up to decode on the calling thread."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise InputError(f"{name}: has no video stream")
    best = container.streams.best("video")
    stream = next((each for each in streams if each is best), streams[0])
    if (codec := stream.codec_context) is None:
        raise InputError(f"{name}: its video codec is not supported")
    check_size(codec.width, codec.height, name)
    codec.thread_count = 1  # threads cost CPU and delay; cores are filled with files and cameras
    codec.options = {"max_pixels": str(MOST_PIXELS)}
    return stream


def spare_deblocking(stream: VideoStream, needs: Needs) -> None:
    """Leave out the decoder's smoothing of block edges where every view shrinks the blocks away.

    That is a fifth of the work of decoding. Call it before the first packet is decoded.
    """
    codec = stream.codec_context
    views = [view for each in needs.values() for view in each]
    if (
        codec.name in {"h264", "hevc"}
        and views
        and all(
            view.quick and _shrinkage(codec.width * codec.height, view) >= _BLOCKS_VANISH
            for view in views
        )
    ):
        codec.options |= {"skip_loop_filter": "all"}


def _shrinkage(pixels: int, view: View) -> float:
    """How many of a picture's pixels make one of the view's."""
    _, _, width, height = view.crop or (0, 0, 1, 1)
    return pixels * width * height / (view.width * view.height)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MOST_PIXELS:
        size = f"{width}×{height}"
        raise InputError(f"{name}: frames of {size} are past the limit of {MOST_PIXELS:,} pixels")


class _Damage:
    """Gathers neighbouring faults into one notice."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._end, self._ongoing = 0.0, False

    def found(self, time: float) -> None:
        self._start = time if self._start is None else self._start
        self._end, self._ongoing = time, True

    def decoded_until(self, time: float) -> Iterator[Notice]:
        if self._ongoing:
            self._end, self._ongoing = time, False
        if self._start is not None and (
            time > self._end + _DAMAGE_HEALS_AFTER or time > self._start + _LONGEST_DAMAGE
        ):
            yield from self.report()

    def report(self) -> Iterator[Notice]:
        if self._start is not None:
            yield damaged("frames could not be decoded", self._start, self._end)
        self._start = None


def decode(
    stream: VideoStream,
    packets: Iterable[Packet],
    timeline: Timeline,
    live: bool = False,
) -> Iterator[Frame | Break | Notice]:
    """Yield the packets' frames, with a break at each jump and a notice for each damaged stretch.

    Raises av.FFmpegError when no more packets can be read.
    """
    period = 1 / float(stream.guessed_rate or 25)
    tick = float(stream.time_base)
    # AVI stores the order of decoding only; the order of display has to come from the decoder.
    by_decode_time = stream.container.format.name == "avi"
    damage = _Damage()
    timeline.pixel_aspect = float(stream.sample_aspect_ratio or 1)
    joining = live or timeline.origin is not None  # faults before a key frame are no damage
    try:
        for packet in packets:
            try:
                pictures = stream.decode(packet)
                faulty = packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
            except av.FFmpegError:
                pictures, faulty = [], True
            if faulty and not joining:
                damage.found(timeline.end)
            for picture in pictures:
                joining, stamp = False, picture.dts if by_decode_time else picture.pts
                yield from timeline.place(picture, stamp, tick, period)
                yield from damage.decoded_until(timeline.end)
    except av.FFmpegError:
        yield from damage.report()
        raise
    yield from damage.report()


def damaged(detail: str, start: float, end: float | None) -> Notice:
    return Notice("damaged", detail, round(start, 3), end and round(end, 3))
