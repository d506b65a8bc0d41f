"""Skipping the frames that no view would sample and that no other frame depends on."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from av.video.stream import VideoStream

from streamer.video.decoding import Packet
from streamer.video.timeline import Timeline

_MARGIN = 2e-3
"""This margin, in seconds, is wider than the one within which the sampler sees a tie."""


def thinned(
    stream: VideoStream, packets: Iterable[Packet], timeline: Timeline, rates: Collection[float]
) -> Iterator[Packet]:
    """Yield the same packets, telling the decoder before each one whether it may skip it.

    A B-frame arrives after the frames on both sides of it. If those are nearer than it to every
    grid time, it would not be sampled, and so the samples are exactly those of a full decode.
    """
    codec = stream.codec_context
    tick = float(stream.time_base)
    seen = deque[int](maxlen=8)
    is_skipping, widest = False, 1 / max(rates) - _MARGIN
    for packet in packets:
        if not codec.has_b_frames:  # as from most cameras; the decoder notices if that changes
            yield packet
            continue
        stamp, is_spare = packet.pts, False
        if stamp is not None and packet.duration and not packet.is_discard:
            if seen and timeline.origin is not None and min(seen) < stamp < max(seen):
                before = max(each for each in seen if each < stamp)
                after = min(each for each in seen if each > stamp)
                first = (before + stamp) / 2 * tick - timeline.origin - _MARGIN
                last = (stamp + after) / 2 * tick - timeline.origin + _MARGIN
                is_spare = (after - before) * tick < widest and all(
                    math.ceil(first * rate) > last * rate for rate in rates
                )
            if not is_spare:  # two neighbours must not each rely on the other
                seen.append(stamp)
        if is_spare != is_skipping:
            codec.skip_frame, is_skipping = "NONREF" if is_spare else "DEFAULT", is_spare
        yield packet
