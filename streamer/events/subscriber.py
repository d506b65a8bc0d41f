"""Receiving the events of one or more running `watch` commands."""

import logging
from collections.abc import Iterator
from typing import Self

import msgspec
import zmq

from streamer.errors import StreamerError
from streamer.events.types import DEFAULT_ENDPOINT, Event, Status, decode, topic_prefix

log = logging.getLogger(__name__)


class Subscription(Iterator[Event]):
    """An endless iterator of events. It connects at once, and again whenever a link is lost."""

    def __init__(
        self,
        endpoints: tuple[str, ...],
        source: str | None,
        task: str | None,
        timeout: float | None,
    ) -> None:
        self._task, self._timeout = task, timeout
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.set(zmq.LINGER, 0)
        self._socket.subscribe(b"" if source is None else topic_prefix(source))
        for endpoint in endpoints:
            try:
                self._socket.connect(endpoint)
            except zmq.ZMQError:
                self.close()
                hint = f"expected an endpoint such as {DEFAULT_ENDPOINT}"
                raise StreamerError(f"{endpoint}: {hint}") from None

    def __next__(self) -> Event:
        while self._socket.poll(None if self._timeout is None else int(1000 * self._timeout)):
            try:
                event: Event = decode(self._socket.recv_multipart()[-1])
            except msgspec.DecodeError as error:
                log.warning("Skipped a message that is not an event: %s", error)
                continue
            if self._task is None or isinstance(event, Status) or event.task == self._task:
                return event
        raise TimeoutError(f"no event for {self._timeout} s")

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def subscribe(
    *endpoints: str,
    source: str | None = None,
    task: str | None = None,
    timeout: float | None = None,
) -> Subscription:
    """The events published at `endpoints`, of one `source` or `task` if named.

    Status events belong to every task. After `timeout` silent seconds, TimeoutError is raised.
    """
    return Subscription(endpoints or (DEFAULT_ENDPOINT,), source, task, timeout)
