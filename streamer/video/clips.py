"""Clips that are made by copying a source's own packets, and pictures taken from those clips."""

import io
import itertools
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import av
from av.container import OutputContainer
from av.format import Flags
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.video.stream import VideoStream

from streamer.arrays import Pixels
from streamer.errors import InputError
from streamer.video.decoding import Packet, decode, video_stream
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import View
from streamer.video.recent import Coding, Recent, Run
from streamer.video.timeline import LONGEST_GAP, LONGEST_STUTTER, Timeline

FORMATS = {".mp4": "mp4", ".mkv": "matroska", ".nut": "nut"}
"""A clip has the first of these that can hold its codec."""
_TICK = Fraction(1, 90_000)
_MOST_FILE_BYTES = 512 << 20
_GONE = "that footage is no longer to be had"


class Clip(NamedTuple):
    """A video file in memory."""

    content: bytes
    suffix: str
    start: float
    """The source's media time at the clip's first frame."""
    end: float

    def picture(self, moment: float, view: View) -> Pixels:
        """Decode the frame that is nearest to a media time. Raises InputError if there is none."""
        wanted, found = max(min(moment, self.end) - self.start, 0), None
        with av.open(io.BytesIO(self.content), "r") as container:
            stream, timeline = video_stream(container, "the clip"), Timeline()
            timeline.origin = 0
            container.seek(int(wanted / stream.time_base), stream=stream)
            for item in decode(stream, container.demux(stream), timeline):
                if isinstance(item, Frame) and (found := item).end > wanted:
                    break
        if found is None:
            raise InputError("its clip does not play")
        return found.pixels(view)


def remux(runs: list[Run], moment: float, template: VideoStream | None = None) -> Clip:
    """Join the runs around `moment` that have one codec and size, without decoding them.

    A file's own stream is the `template`, which also says how its picture is turned and stretched.
    """
    groups = [list(same) for _, same in itertools.groupby(runs, lambda run: run.coding)]
    if not (begun := [each for each in groups if each[0].start <= moment + LONGEST_GAP]):
        raise InputError(_GONE)
    runs = next((each for each in reversed(begun) if each[0].start <= moment), begun[0])
    coding, start = runs[0].coding, runs[0].start
    # A frame that is shown before the first key frame depends on frames that are not here.
    kept = [
        (round((time - start) / _TICK), data, place == 0)
        for run in runs
        for place, (time, data) in enumerate(run.packets)
        if time >= start
    ]
    stamps = _stamps([shown for shown, _, _ in kept])
    suffix, file = _suffix_for(coding.decoder), io.BytesIO()
    with av.open(file, "w", FORMATS[suffix]) as container:
        container.metadata["comment"] = f"{start:.3f}"
        stream = _add_stream(container, coding, template)
        for number, (_, data, is_key) in enumerate(kept):
            packet: Any = av.Packet(data)
            packet.pts, packet.dts, packet.duration = stamps[number]
            packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK, is_key
            if number == 0 and coding.extradata and not template:
                _attach(packet, coding.extradata)
            container.mux(packet)
    return Clip(file.getvalue(), suffix, start, max(run.end for run in runs))


@cache
def _suffix_for(decoder: str) -> str:
    for suffix, name in FORMATS.items():
        with av.open(io.BytesIO(), "w", name) as container:
            if decoder in container.supported_codecs:
                return suffix
    raise InputError(f"{decoder} cannot be copied into a clip")


def _stamps(shown: list[int]) -> list[tuple[int, int, int]]:
    """Give each packet's time of showing, time of decoding and duration, from the first alone."""
    decoded = list(itertools.accumulate(sorted(shown), lambda last, each: max(each, last + 1)))
    delay = max(early - late for early, late in zip(decoded, shown, strict=True))
    steps = [b - a for a, b in itertools.pairwise(decoded)] or [round(0.04 / _TICK)]
    return list(zip(shown, (each - delay for each in decoded), [*steps, steps[-1]], strict=False))


def _add_stream(container: OutputContainer, coding: Coding, template: VideoStream | None) -> Any:
    if template:
        return container.add_stream_from_template(template, opaque=True, time_base=_TICK)
    size = {"width": coding.width, "height": coding.height}
    return container.add_mux_stream(coding.codec, None, time_base=_TICK, **size)


def _attach(packet: Packet, extradata: bytes) -> None:
    """A stream without a codec context can be given its codec's header only through a packet."""
    make: Any = PacketSideData
    side = make(packet_sidedata_type_from_literal("new_extradata"), len(extradata))
    side.update(extradata)
    packet.set_sidedata(side)


class ClipSource(VideoFile):
    """A recording from which one clip is to be copied."""

    def clip(self, start: float, end: float, moment: float) -> Clip:
        recent, coding = Recent(_MOST_FILE_BYTES), Coding.of(self._stream.codec_context)
        for time, packet in self._timed_packets(start):
            if time > end + LONGEST_GAP:
                break
            recent.add(coding, bytes(packet), time, packet.is_keyframe)
        return remux(recent.runs(start, end), moment, self._stream)

    def _timed_packets(self, start: float) -> Iterator[tuple[float, Packet]]:
        """Give packets from a key frame before `start`, with the media times of their frames."""
        flags: Any = self._container.format.flags
        stream, timeline = self._stream, Timeline()
        tick, period = float(stream.time_base), 1 / float(stream.guessed_rate or 25)
        # A format with no index may be several recordings end to end, and is read from its start.
        if start > 0 and not flags & (Flags.ts_discont.value | Flags.no_timestamps.value):
            self._seek(timeline, start)
        origin = self._first_stamp if timeline.origin is None else timeline.origin
        last = None
        for packet in self._container.demux(stream):
            if not packet.size:
                continue
            ticks = packet.dts if packet.pts is None else packet.pts
            following = 0 if last is None else last + period
            time = following if ticks is None else ticks * tick - origin
            if last is not None and packet.is_keyframe and time < last - LONGEST_STUTTER:
                origin, time = origin + time - following, following
            last = time if last is None else max(time, last)
            yield time, packet
