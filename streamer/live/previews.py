"""Each capture process answers requests for pictures and clips. This costs nothing until asked."""

import math
import threading
import time
from collections import deque
from typing import NamedTuple, Self

import av
import cv2
import msgspec
import zmq

from streamer.errors import InputError, StreamerError
from streamer.video.frames import Frame
from streamer.video.hops import Crop, Needs, View
from streamer.video.recent import Recent, Run

_PATIENCE, _ATTENTION = 4.0, 5.0
"""Seconds to wait for packets, and for which frames are kept after a picture was asked for."""
_MOST_KEPT = 3
_QUALITY = 75
_TIE = 1.1e-3


class Moments(NamedTuple):
    """The moments that pictures are taken of: one in each `period`, at `lead` before its end."""

    period: float
    lead: float

    @classmethod
    def of(cls, needs: Needs) -> Self:
        """Where models search whole pictures, as for faces, take the last that each hop gives them."""
        searched = [(v.rate, hop) for hop in needs for v in needs[hop] if v.colour == "picture"]
        rate, hop = max(searched, default=(2.0, 1.0))
        return cls(hop, 1 / rate)


class PictureRequest(msgspec.Struct, tag=True):
    """Asks for the last of the `moments` before `labelled`, or else for the latest picture."""

    moments: Moments
    labelled: float
    side: int
    crop: Crop | None


class PacketRequest(msgspec.Struct, tag=True):
    """Asks for the footage between two media times, as the camera sent it."""

    start: float
    end: float


class Reply(msgspec.Struct):
    picture: bytes = b""
    time: float = 0.0
    """The media time of the picture."""
    runs: list[Run] = []


def fetch_runs(endpoint: str, start: float, end: float) -> list[Run]:
    """Ask a capture process for the packets between two media times, and wait for them."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REQ)
    with socket:
        socket.set(zmq.LINGER, 0)
        socket.connect(endpoint)
        socket.send(msgspec.msgpack.encode(PacketRequest(start, end)))
        if not socket.poll(int(1000 * _PATIENCE)):
            raise InputError("the camera's process does not answer")
        return msgspec.msgpack.decode(socket.recv(copy=False).buffer, type=Reply).runs


class PreviewServer:
    """Labels come after their frames, so while someone looks, a few frames wait for theirs."""

    def __init__(self, endpoint: str, recent: Recent | None) -> None:
        self._recent = recent
        self._latest: Frame | None = None
        self._kept: deque[tuple[float, Frame]] = deque(maxlen=_MOST_KEPT)
        self._moments: Moments | None = None
        self._asked = 0.0
        threading.Thread(target=self._serve, args=[endpoint], daemon=True).start()

    def see(self, frame: Frame) -> None:
        """Take in each decoded frame. Of two around a moment, keep the one that models are given."""
        before, self._latest = self._latest, frame
        if not (before and (moments := self._moments)):
            return
        period, lead = moments
        moment = math.floor((frame.time + lead + _TIE) / period) * period - lead
        if time.monotonic() > self._asked + _ATTENTION:
            self._moments = None
            self._kept.clear()
        elif moment > before.time + _TIE:
            is_nearer = frame.time - moment <= moment - before.time + _TIE
            self._kept.append((moment, frame if is_nearer else before))

    def _serve(self, endpoint: str) -> None:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REP)
        socket.bind(endpoint)
        decode = msgspec.msgpack.Decoder(PictureRequest | PacketRequest).decode
        try:
            while True:
                try:
                    reply = self._answer(decode(socket.recv()))
                except (StreamerError, av.FFmpegError):
                    reply = Reply()
                socket.send(msgspec.msgpack.encode(reply))
        except zmq.ContextTerminated:
            socket.close(linger=0)

    def _answer(self, request: PictureRequest | PacketRequest) -> Reply:
        if isinstance(request, PacketRequest):
            return Reply(runs=self._recent.runs(request.start, request.end) if self._recent else [])
        self._asked, self._moments = time.monotonic(), request.moments
        if (latest := self._latest) is None:
            return Reply()
        labelled = [each for each in list(self._kept) if each[0] < request.labelled]
        moment, frame = labelled[-1] if labelled else (latest.time, latest)
        view = View(request.side, request.side, "picture", 1, request.crop)
        _, jpeg = cv2.imencode(".jpg", frame.pixels(view), [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])
        return Reply(jpeg.tobytes(), moment)
