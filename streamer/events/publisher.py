"""The one socket on which a `watch` announces its events."""

from typing import Self

import zmq

from streamer.errors import StreamerError
from streamer.events.types import Event, encode

_BACKLOG = 10_000
"""Events kept for a slow subscriber. Later ones are dropped for it, which `seq` then shows."""


class Publisher:
    def __init__(self, endpoint: str) -> None:
        self._context = zmq.Context()
        self.socket: zmq.Socket[bytes] = self._context.socket(zmq.PUB)
        self.socket.sndhwm = _BACKLOG
        try:
            self.socket.bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise StreamerError(f"{endpoint}: cannot publish there: {_cause(error)}") from None
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, event: Event) -> None:
        self.socket.send_multipart([event.topic, encode(event)])

    def close(self) -> None:
        self._context.destroy(linger=300)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _cause(error: zmq.ZMQError) -> str:
    if error.errno == zmq.EADDRINUSE:
        return "the port is in use"
    if error.errno == zmq.EINVAL:
        return "expected an endpoint such as tcp://127.0.0.1:5556"
    return zmq.strerror(error.errno or 0).lower()
