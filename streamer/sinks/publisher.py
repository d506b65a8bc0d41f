"""The socket on which a `watch` announces its events."""

from pathlib import Path
from typing import Self

import zmq

from streamer.errors import StreamerError
from streamer.events.endpoints import bind, check_exposure
from streamer.events.types import Event, encode

_BACKLOG = 10_000
"""Events kept for a slow subscriber. Later ones are dropped for it, which `seq` then shows."""


class Publisher:
    """The sink that sends events to ZeroMQ subscribers.

    With `keys`, it admits only the clients whose public key is in that folder.
    """

    def __init__(self, endpoint: str, keys: Path | None = None, insecure: bool = False) -> None:
        check_exposure(endpoint, keys, insecure)
        self.context, self.keys, self._guard = zmq.Context(), keys, None
        self.socket: zmq.Socket[bytes] = self.context.socket(zmq.XPUB)
        self.socket.set(zmq.SNDHWM, _BACKLOG)
        self.socket.set(zmq.XPUB_VERBOSE, 1)
        try:
            if keys:
                from zmq.auth.thread import ThreadAuthenticator

                self._guard = ThreadAuthenticator(self.context)
                self._guard.start()
                self._guard.configure_curve(location=keys)
            self.endpoint = bind(self.socket, endpoint, keys)
        except StreamerError:
            self.close()
            raise

    def send(self, event: Event) -> None:
        self.socket.send_multipart([event.topic, encode(event)])

    def new_subscriptions(self) -> set[bytes]:
        """The topic prefixes that have been subscribed to since the last call."""
        messages: list[bytes] = []
        while len(messages) < 1000 and self.socket.poll(0):
            messages.append(self.socket.recv())
        return {message[1:] for message in messages if message[:1] == b"\x01"}

    def close(self) -> None:
        if self._guard:
            self._guard.stop()
        self.context.destroy(linger=200)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
