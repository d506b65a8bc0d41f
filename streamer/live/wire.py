"""What the processes of one `watch` tell each other: MessagePack over private sockets."""

import time
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import zmq

from streamer.events.types import Event
from streamer.processes import Vitals
from streamer.video.hops import Footage, Hop

M = TypeVar("M")

_MOST_WAIT, _MOST_DELAY = 1.4, 1.6
"""Seconds from a camera's frame, past which its hop is not analysed, and its labels are not sent."""
PATIENCE = 3600.0


class Captured(msgspec.Struct, array_like=True):
    """From a capture process to its encoder."""

    camera: str
    footage: Footage
    is_live: bool
    """From a camera, which cannot wait as a file can."""

    @property
    def droppable(self) -> bool:
        return self.is_live and isinstance(self.footage, Hop)

    @property
    def is_stale(self) -> bool:
        """A camera's hop that has waited too long makes way for newer ones."""
        return (
            self.is_live
            and isinstance(self.footage, Hop)
            and _age(self.footage.arrived) > _MOST_WAIT
        )


def _age(arrived: float | None) -> float:
    return time.time() - (arrived or 0)


class Analyzed(msgspec.Struct, array_like=True):
    """From an encoder to the supervisor."""

    camera: str
    events: list[Event]
    seen: tuple[float, float] | None = None
    """The media time that has now been looked at."""
    arrived: float | None = None
    """For a camera, when the last frame of that did."""

    @property
    def is_stale(self) -> bool:
        return self.arrived is not None and _age(self.arrived) > _MOST_DELAY


def _pack(array: Any) -> Any:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).data


def _unpack(wanted: type, packed: Any) -> Any:
    dtype, shape, data = packed
    return np.frombuffer(bytearray(data), dtype).reshape(shape)


class Sender:
    def __init__(self, endpoint: str, backlog: int) -> None:
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PUSH)
        self._socket.set(zmq.SNDHWM, backlog)
        self._socket.connect(endpoint)
        self._encode = msgspec.msgpack.Encoder(enc_hook=_pack).encode

    def send(self, message: msgspec.Struct) -> None:
        self._socket.send(self._encode(message))

    def forward(self, message: Captured, vitals: Vitals) -> None:
        """Send footage on. If the backlog is full, a file waits, and a camera's hop is dropped."""
        data = self._encode(message)
        try:
            self._socket.send(data, zmq.NOBLOCK)
        except zmq.Again:
            if not message.droppable:
                vitals.allow(PATIENCE)
                self._socket.send(data)

    def discard(self) -> None:
        self._socket.close(linger=0)

    def close(self) -> None:
        """What is queued is still handed over, while the context is being ended."""
        self._socket.close()


class Receiver(Generic[M]):
    def __init__(self, endpoint: str, shape: Any, backlog: int) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PULL)
        self.socket.set(zmq.RCVHWM, backlog)
        self.socket.set(zmq.LINGER, 0)
        self.socket.bind(endpoint)
        self._poller = zmq.Poller()
        self._poller.register(self.socket, zmq.POLLIN)
        self._decode = msgspec.msgpack.Decoder(shape, dec_hook=_unpack).decode

    def receive(self, timeout: float) -> M | None:
        if not self._poller.poll(int(1000 * timeout)):
            return None
        message: M = self._decode(self.socket.recv(copy=False).buffer)
        return message
