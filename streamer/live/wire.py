"""What the processes of one `watch` tell each other: MessagePack over private sockets."""

from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import zmq

from streamer.events.types import Event
from streamer.video.hops import Footage

M = TypeVar("M")


class Captured(msgspec.Struct, array_like=True):
    """From a capture process to its encoder."""

    camera: str
    footage: Footage
    droppable: bool


class Plan(msgspec.Struct, array_like=True):
    """To an encoder: each model's file by its id, and the ids to run on each camera."""

    models: dict[str, bytes]
    cameras: dict[str, list[str]]


class Analyzed(msgspec.Struct, array_like=True):
    """From an encoder to the supervisor."""

    camera: str
    events: list[Event]
    seen: tuple[float, float] | None = None
    """The media time that has now been looked at."""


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

    def send(self, message: msgspec.Struct, wait: bool = True) -> bool:
        """False if the backlog is full and the caller would not `wait`."""
        try:
            self._socket.send(self._encode(message), 0 if wait else zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def discard(self) -> None:
        self._socket.close(linger=0)

    def close(self) -> None:
        """Returns when all has been handed over."""
        self._socket.close()
        self._socket.context.term()


class Receiver(Generic[M]):
    def __init__(self, endpoint: str, shape: Any, backlog: int) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PULL)
        self.socket.set(zmq.RCVHWM, backlog)
        self.socket.set(zmq.LINGER, 0)
        self.socket.bind(endpoint)
        self._decode = msgspec.msgpack.Decoder(shape, dec_hook=_unpack).decode

    def receive(self, timeout: float) -> M | None:
        return self._decode(self.socket.recv()) if self.socket.poll(int(1000 * timeout)) else None
