"""Fetching the cameras' pictures from their capture processes, once for all the pages that look."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import zmq
import zmq.asyncio

from streamer.live.previews import Moments, PictureRequest, Reply
from streamer.live.supervisor import WatchedCamera
from streamer.live.watcher import Watcher
from streamer.video.hops import Crop

_PATIENCE = 0.6
_LIFE, _CALM_LIFE = 0.9, 1.6
"""Seconds for which a picture serves while no label comes, and while a calm scene keeps its labels."""

_decode = msgspec.msgpack.Decoder(Reply).decode


class _Answer(NamedTuple):
    asked: float
    labelled: float
    calm: list[str] | None
    reply: Reply

    def serves(self, now: float, labelled: float, calm: list[str] | None) -> bool:
        if calm and calm == self.calm:
            return now < self.asked + _CALM_LIFE
        return labelled == self.labelled and now < self.asked + _LIFE


@dataclass
class _Line:
    socket: zmq.asyncio.Socket
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    answers: dict[tuple[int, Crop | None], _Answer] = field(default_factory=dict)
    """The latest for each size and crop."""


class Pictures:
    """It belongs to the server's event loop."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._context = zmq.asyncio.Context.shadow(zmq.Context.instance())
        self._lines: dict[str, _Line] = {}

    async def labelled(
        self, watched: WatchedCamera, side: int, crop: Crop | None, calm: list[str] | None
    ) -> Reply:
        """The picture of the latest moment that has labels. It is empty if none comes in time.

        `calm` is the labels of a scene that needs no close following, and so gets half as many pictures.
        """
        line = self._line_to(self._watcher.preview_endpoint(watched))
        try:
            async with asyncio.timeout(_PATIENCE), line.turn:
                now, labelled = time.monotonic(), watched.coverage.seen_until
                if (known := line.answers.get((side, crop))) and known.serves(now, labelled, calm):
                    return known.reply
                request = PictureRequest(Moments.of(watched.camera.needs), labelled, side, crop)
                await line.socket.send(msgspec.msgpack.encode(request))
                reply = _decode(await line.socket.recv())
                line.answers[side, crop] = _Answer(now, labelled, calm, reply)
                return reply
        except TimeoutError:
            return Reply()

    def _line_to(self, endpoint: str) -> _Line:
        if endpoint not in self._lines:
            socket = self._context.socket(zmq.REQ)
            # A request that went unanswered must not block the next, nor be taken for its answer.
            for option, value in (zmq.LINGER, 0), (zmq.REQ_RELAXED, 1), (zmq.REQ_CORRELATE, 1):
                socket.set(option, value)
            socket.set(zmq.SNDHWM, 2)
            socket.connect(endpoint)
            self._lines[endpoint] = _Line(socket)
        return self._lines[endpoint]
