"""Each capture process answers requests for pictures and clips. This costs nothing until asked."""

import threading
from collections.abc import Iterator
from pathlib import Path

import av
import msgspec
import zmq

from streamer.errors import InputError, StreamerError
from streamer.video.addresses import Address
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import Crop, View
from streamer.video.recent import Recent, Run
from streamer.video.writing import JpegWriter, write_video

_PREVIEW, _CLIP = View(400, 400, "picture", 1), View(1280, 1280, "picture", 1)
_PATIENCE = 4.0


class Request(msgspec.Struct):
    """Asks for the latest picture, or for one from `span`, or to save that span at `destination`."""

    span: tuple[float, float] | None = None
    destination: str | None = None
    is_whole: bool = False
    """Whether the saved clip is to show the whole frame, and not only the camera's crop."""
    wants_packets: bool = False
    """Whether it asks instead for the span as the camera sent it."""


class Reply(msgspec.Struct):
    picture: bytes = b""
    refusal: str = ""
    runs: list[Run] = []


def fetch_runs(endpoint: str, start: float, end: float) -> list[Run]:
    """Ask a capture process for the packets between two media times, and wait for them."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REQ)
    with socket:
        socket.set(zmq.LINGER, 0)
        socket.connect(endpoint)
        socket.send(msgspec.msgpack.encode(Request((start, end), wants_packets=True)))
        if not socket.poll(int(1000 * _PATIENCE)):
            raise InputError("the camera's process does not answer")
        return msgspec.msgpack.decode(socket.recv(copy=False).buffer, type=Reply).runs


class PreviewServer:
    def __init__(
        self, endpoint: str, address: Address, crop: Crop | None, recent: Recent | None
    ) -> None:
        self._jpeg = JpegWriter()
        self.latest: Frame | None = None
        self._address, self._crop, self._recent = address, crop, recent
        threading.Thread(target=self._serve, args=[endpoint], daemon=True).start()

    def _serve(self, endpoint: str) -> None:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REP)
        socket.bind(endpoint)
        try:
            while True:
                request = msgspec.msgpack.decode(socket.recv(), type=Request)
                try:
                    reply = self._answer(request)
                except (StreamerError, av.FFmpegError) as error:
                    reply = Reply(refusal=str(error))
                socket.send(msgspec.msgpack.encode(reply))
        except zmq.ContextTerminated:
            socket.close(linger=0)

    def _answer(self, request: Request) -> Reply:
        if request.span and request.wants_packets:
            return Reply(runs=self._recent.runs(*request.span) if self._recent else [])
        if request.span and request.destination:
            view = _CLIP.of_part(None if request.is_whole else self._crop)
            pictures = (
                (frame.time - request.span[0], frame.pixels(view))
                for frame in self._frames(*request.span)
            )
            write_video(Path(request.destination), pictures, quality=16)
            return Reply()
        frame = (
            next(self._frames(sum(request.span) / 2, request.span[1]), None)
            if request.span
            else self.latest
        )
        view = _PREVIEW.of_part(self._crop)
        return Reply(self._jpeg(frame.pixels(view))) if frame else Reply(refusal="no picture")

    def _frames(self, start: float, end: float) -> Iterator[Frame]:
        if self._address.path:
            with VideoFile(self._address.path) as video:
                yield from (item for item in video.frames(start, end) if isinstance(item, Frame))
        elif self._recent:
            yield from self._recent.frames(start, end)
