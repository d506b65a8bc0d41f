"""Live sources: network streams, webcams, and files played at their own pace."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from streamer.errors import InputError
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.decoding import Packet, decode, video_stream
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import Break, Crop, Notice
from streamer.video.pace import Pace
from streamer.video.recent import Recent
from streamer.video.timeline import Timeline

_OPEN_TIMEOUT, _READ_TIMEOUT = 12.0, 3.0
_GRACE = 1.0
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 3.0
_NETWORK_OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # UDP loses packets under load
    "allowed_media_types": "video",
    "protocol_whitelist": "crypto,data,http,httpproxy,https,rtmp,rtmps,rtp,srt,srtp,tcp,tls,udp",
    "fpsprobesize": "0",  # timestamps are used, so the rate need not be measured first
}


def live_frames(
    address: Address,
    vitals: Vitals,
    crop: Crop | None = None,
    stagger: float = 0,
    recent: Recent | None = None,
) -> Iterator[Frame | Break | Notice]:
    """A source's frames as they happen. A file ends; a camera is reconnected after any end.

    A camera's time begins `stagger` seconds after its first frame, so that the hops of many
    cameras need not all end at once.
    """
    if address.path:
        return _played(address.path, vitals, crop)
    return _Camera(address, vitals, crop, stagger, recent).frames()


def _played(path: Path, vitals: Vitals, crop: Crop | None) -> Iterator[Frame | Break | Notice]:
    try:
        with VideoFile(path, crop) as video:
            yield Notice("online")
            for item in video.frames(vitals.reached):
                if isinstance(item, Frame):
                    vitals.epoch = vitals.epoch or time.monotonic()
                    wait = max(vitals.epoch + item.time - time.monotonic(), 0)
                    vitals.allow(wait + _READ_TIMEOUT + _GRACE)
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
        crop: Crop | None,
        stagger: float,
        recent: Recent | None,
    ) -> None:
        self._address, self._vitals, self._stagger = address, vitals, stagger
        self._timeline, self._pace = Timeline(self._clock, crop), Pace()
        self._recent = recent
        self._unplaced: deque[Packet] = deque(maxlen=16)
        self._timeline.end = vitals.reached or -stagger

    def _clock(self) -> float:
        now = time.monotonic()
        self._vitals.epoch = self._vitals.epoch or now + self._stagger
        return now - float(self._vitals.epoch)

    def frames(self) -> Iterator[Frame | Break | Notice]:
        retry, reported = _FIRST_RETRY, None
        while True:
            online, cause = False, "the stream ended"
            self._vitals.allow(2 * _OPEN_TIMEOUT + _GRACE)
            try:
                for item in self._webcam() if self._address.webcam is not None else self._stream():
                    if isinstance(item, Frame):
                        if item.end <= 0:
                            continue
                        item.arrived = time.time() - self._pace.lag
                        self._vitals.reached = item.end
                        if not online:
                            online, retry, reported = True, _FIRST_RETRY, None
                            yield Notice("online")
                    yield item
                    if isinstance(item, Break) and item.cause:
                        yield Notice("online", item.cause)
            except av.FFmpegError as error:
                cause = explain(error)
            except InputError as error:
                cause = str(error)
            self._vitals.allow(retry + _READ_TIMEOUT)
            self._timeline.interrupt()
            self._unplaced.clear()
            yield Break()
            if cause != reported:
                reported = cause
                yield Notice("offline", cause)
            time.sleep(retry)
            retry = min(2 * retry, _LONGEST_RETRY)

    def _stream(self) -> Iterator[Frame | Break | Notice]:
        with av.open(
            self._address.text, options=_NETWORK_OPTIONS, timeout=(_OPEN_TIMEOUT, _READ_TIMEOUT)
        ) as container:
            stream = video_stream(container, self._address.name)
            packets = self._pace.timed(self._watched(container, stream))
            while True:
                yield from decode(
                    stream, self._pace.until_behind(packets), self._timeline, live=True
                )
                self._timeline.skip()
                yield Break()
                if not (key_frame := self._pace.rest(packets)):
                    return
                stream.codec_context.flush_buffers()
                yield from decode(stream, [key_frame], self._timeline, live=True)

    def _watched(self, container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
        # Motion JPEG over HTTP has no timestamps, and FFmpeg would make up 25 frames a second.
        unstamped = container.format.name in {"mpjpeg", "mjpeg"}
        tick = float(stream.time_base or 1)
        try:
            for packet in container.demux(stream):
                self._vitals.allow(_READ_TIMEOUT + _GRACE)
                if unstamped and packet.size:
                    packet.pts, packet.duration = round(time.monotonic() / tick), 0
                yield packet
                if self._recent and packet.pts is not None:
                    self._remember(stream, packet, tick)
        finally:
            self._vitals.allow(_READ_TIMEOUT + _GRACE)  # closing waits for the server too

    def _remember(self, stream: VideoStream, packet: Packet, tick: float) -> None:
        """A packet's media time is known only once the decoder has given its first frame."""
        self._unplaced.append(packet)
        codec, origin = stream.codec_context, self._timeline.origin
        while self._recent and origin is not None and self._unplaced:
            each = self._unplaced.popleft()
            self._recent.add(
                codec.name,
                codec.extradata,
                bytes(each),
                (each.pts or 0) * tick - origin,
                each.is_keyframe,
            )

    def _webcam(self) -> Iterator[Frame | Break]:
        import cv2  # 50 MB that a network camera's process does without

        assert self._address.webcam is not None
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        device = cv2.VideoCapture(self._address.webcam)
        try:
            if not device.isOpened():
                raise InputError("no such webcam, or it is in use")
            while (shot := device.read())[0]:
                self._vitals.allow(_READ_TIMEOUT + _GRACE)
                picture = av.VideoFrame.from_ndarray(shot[1], "bgr24")  # type: ignore[arg-type]
                yield from self._timeline.place(picture, time.monotonic(), 1, 1 / 30)
                if self._recent:
                    self._recent.add(
                        "mjpeg",
                        None,
                        cv2.imencode(".jpg", shot[1])[1].tobytes(),
                        self._timeline.end,
                        True,
                    )
        finally:
            device.release()


def explain(error: av.FFmpegError) -> str:
    """Never the error's own text, which holds the URL and so the password."""
    if isinstance(error, av.ExitError):
        return "timed out"
    if isinstance(error, av.HTTPUnauthorizedError):
        return "wrong user name or password"
    return (error.strerror or "failed").lower()
