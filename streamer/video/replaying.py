"""Sources that hand over recorded footage in lumps, as HLS does, are played at their own pace."""

import time
from collections.abc import Iterator

from streamer.video.decoding import Packet
from streamer.video.pace import decoding_time
from streamer.video.timeline import LONGEST_GAP

_MOST_REMEMBERED = 10_000


class Player:
    """Lasts from one connection to the next, so that no footage is played twice."""

    def __init__(self) -> None:
        self._played: dict[tuple[int | None, int], None] = {}
        """The timestamps and sizes of the latest key frames, oldest first."""

    def play(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """The packets that are new, each when its time has come."""
        offset, last_stamp = 0.0, None
        for packet in self._unplayed(packets):
            if (stamp := decoding_time(packet)) is not None:
                if last_stamp is None or abs(stamp - last_stamp) > LONGEST_GAP:
                    offset = time.monotonic() - stamp
                last_stamp = stamp
                if (wait := stamp + offset - time.monotonic()) > 0:
                    time.sleep(wait)
            yield packet

    def _unplayed(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        is_new = False
        for packet in packets:
            if packet.is_keyframe:
                identity = packet.pts, packet.size
                is_new = is_new or identity not in self._played
                self._played[identity] = None
                if len(self._played) > _MOST_REMEMBERED:
                    del self._played[next(iter(self._played))]
            if is_new:
                yield packet
