"""Live sources: network streams, webcams, and files played at their own pace."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import cv2
from av.video.stream import VideoStream

from streamer.errors import InputError
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.bursts import Bursts, Demand
from streamer.video.connections import GRACE, SILENCE, Connection, explain
from streamer.video.decoding import Packet, decode, spare_deblocking
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.freezes import FROZEN
from streamer.video.hops import Break, Needs, Notice
from streamer.video.live_timeline import LiveTimeline
from streamer.video.pace import LATE, Pace
from streamer.video.recent import Coding, Recent
from streamer.video.timeline import LONGEST_GAP

_FIRST_RETRY, _LONGEST_RETRY = 0.25, 3.0
_WEBCAM_START = 25.0
_LONGEST_WITHOUT_PICTURE = 30.0
"""Seconds. It is longer than any camera waits between key frames."""


def live_frames(
    address: Address,
    vitals: Vitals,
    stagger: float = 0,
    recent: Recent | None = None,
    demand: Demand | None = None,
) -> Iterator[Frame | Break | Notice]:
    """A source's frames as they happen. A file ends; a camera is reconnected after any end.

    A camera's time begins with its first frame, or else when the clock is next `stagger` past a whole
    second, so that the hops of many cameras end in turn. With a `demand`, frames may come in bursts.
    """
    demand = demand or Demand({})
    if address.path:
        return _played(address.path, vitals, demand.needs)
    return _Camera(address, vitals, stagger, recent, demand).frames()


def _played(path: Path, vitals: Vitals, needs: Needs) -> Iterator[Frame | Break | Notice]:
    try:
        with VideoFile(path) as video:
            yield Notice("online")
            for item in video.frames(vitals.reached, needs=needs, thinly=False):
                if isinstance(item, Frame):
                    vitals.epoch = vitals.epoch or time.monotonic()
                    wait = max(vitals.epoch + item.time - time.monotonic(), 0)
                    vitals.allow(wait + SILENCE + GRACE)
                    time.sleep(wait)
                    item.arrived, vitals.reached = time.time(), item.end
                yield item
    except InputError as error:
        yield Notice("damaged", str(error))
    yield Break()
    yield Notice("offline", "the file has ended")


class _Camera:
    def __init__(
        self,
        address: Address,
        vitals: Vitals,
        stagger: float,
        recent: Recent | None,
        demand: Demand,
    ) -> None:
        self._address, self._vitals, self._stagger = address, vitals, stagger
        self._timeline, self._pace = LiveTimeline(self._clock), Pace()
        self._bursts, self._recent = Bursts(demand, self._timeline), recent
        self._needs = demand.needs
        self._coding: Coding | None = None
        self._connection = Connection(address, vitals) if address.url else None
        self._unplaced: deque[Packet] = deque(maxlen=16)
        self._timeline.end = vitals.reached or -bool(stagger)

    def _clock(self) -> float:
        """The media time at which the latest packet came."""
        now = time.monotonic() - self._bursts.held
        if not self._vitals.epoch:
            self._vitals.epoch = now + ((self._stagger - now) % 1 if self._stagger else 0)
        return now - float(self._vitals.epoch)

    def frames(self) -> Iterator[Frame | Break | Notice]:
        retry, reported = _FIRST_RETRY, None
        try:
            while True:
                cause, reached = "the stream ended", self._vitals.reached
                try:
                    yield from self._with_notices(
                        self._streamed(self._connection) if self._connection else self._webcam()
                    )
                except av.FFmpegError as error:
                    cause = explain(error)
                except InputError as error:
                    cause = str(error)
                if self._vitals.reached != reached:
                    retry, reported = _FIRST_RETRY, None
                self._vitals.allow(SILENCE + GRACE)
                self._timeline.interrupt()
                self._bursts.held = self._bursts.overdue = 0
                self._unplaced.clear()
                self._coding = None
                yield Break()
                if cause != reported:
                    reported = cause
                    yield Notice("offline", cause)
                self._disconnect()  # after the notice, since a silent server holds this up
                self._vitals.allow(retry + SILENCE)
                time.sleep(retry)
                retry = min(2 * retry, _LONGEST_RETRY)
        finally:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    def _with_notices(
        self, items: Iterator[Frame | Break | Notice]
    ) -> Iterator[Frame | Break | Notice]:
        """The items of one connection, with a notice wherever the camera's health changes."""
        health = None
        for item in items:
            if isinstance(item, Frame):
                if item.end <= 0:
                    continue
                item.arrived = time.time() - max(self._pace.lag, self._bursts.held)
                self._vitals.reached = item.end
                is_frozen = self._timeline.freezes.is_frozen
                if health is None or (health == FROZEN and not is_frozen):
                    health = "online"
                    yield Notice("online")
                if is_frozen and health != FROZEN:
                    health = FROZEN
                    yield Notice("damaged", FROZEN, round(item.time, 3))
            yield item
            if isinstance(item, Break) and item.cause:
                health = "online"
                yield Notice("online", item.cause)

    def _streamed(self, connection: Connection) -> Iterator[Frame | Break | Notice]:
        for stream, arriving in connection.streams():
            spare_deblocking(stream, self._needs)
            if connection.is_stamped:
                arriving = self._bursts.gathered(arriving, stream.codec_context)
            packets = self._noted(stream, self._pace.timed(arriving, lambda: self._bursts.overdue))
            yield from self._decoded(stream, self._pace.until_behind(packets))
            while self._pace.is_behind:
                self._timeline.skip()
                yield Break()
                if not (key_frame := self._pace.rest(packets)):
                    break
                stream.codec_context.flush_buffers()
                resumed = chain([key_frame], self._pace.until_behind(packets))
                yield from self._decoded(stream, resumed)

    def _decoded(
        self, stream: VideoStream, packets: Iterator[Packet]
    ) -> Iterator[Frame | Break | Notice]:
        """Raises InputError if packets keep coming and no picture does."""
        deadline = time.monotonic() + _LONGEST_WITHOUT_PICTURE

        def while_pictures_come() -> Iterator[Packet]:
            for packet in packets:
                if time.monotonic() > deadline:
                    raise InputError("none of the pictures that it sends can be decoded")
                yield packet

        for item in decode(stream, while_pictures_come(), self._timeline, live=True):
            yield item
            deadline = time.monotonic() + _LONGEST_WITHOUT_PICTURE

    def _noted(self, stream: VideoStream, packets: Iterator[Packet]) -> Iterator[Packet]:
        tick = float(stream.time_base or 1)
        for packet in packets:
            if self._pace.lag > LATE:
                self._vitals.behind = time.monotonic()
            yield packet
            if self._recent and packet.size and packet.pts is not None:
                self._remember(stream, packet, tick)

    def _remember(self, stream: VideoStream, packet: Packet, tick: float) -> None:
        """A packet's media time is known only once the decoder has given its first frame.

        The same holds after a jump in the timestamps. What follows a lost packet is of no use
        until the next key frame.
        """
        if len(self._unplaced) == self._unplaced.maxlen:
            self._coding = None
        self._unplaced.append(packet)
        origin = self._timeline.origin
        while self._recent and origin is not None and self._unplaced:
            shown = (self._unplaced[0].pts or 0) * tick - origin
            if abs(shown - self._timeline.end) > LONGEST_GAP and not self._pace.is_behind:
                return
            if (each := self._unplaced.popleft()).is_keyframe:
                self._coding = Coding.of(stream.codec_context)
            if self._coding:
                self._recent.add(self._coding, bytes(each), shown, each.is_keyframe)

    def _webcam(self) -> Iterator[Frame | Break]:
        assert self._address.webcam is not None
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._vitals.allow(_WEBCAM_START)
        device = cv2.VideoCapture(self._address.webcam)
        try:
            if not device.isOpened():
                raise InputError("no such webcam, or it is in use")
            while (shot := device.read())[0]:
                self._vitals.allow(SILENCE + GRACE)
                picture = av.VideoFrame.from_ndarray(shot[1], "bgr24")  # type: ignore[arg-type]
                picture.key_frame = True
                yield from self._timeline.place(picture, time.monotonic(), 1, 1 / 30)
                if self._recent:
                    coding = Coding("mjpeg", "mjpeg", None, picture.width, picture.height)
                    jpeg = cv2.imencode(".jpg", shot[1])[1].tobytes()
                    self._recent.add(coding, jpeg, self._timeline.end, True)
        finally:
            device.release()
