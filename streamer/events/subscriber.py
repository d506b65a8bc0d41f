"""Receiving the events of one or more running `watch` commands, blocking or with asyncio."""

import logging
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

import msgspec
import zmq

from streamer.errors import StreamerError
from streamer.events.endpoints import connected, replay_endpoint
from streamer.events.replay import Page, Request
from streamer.events.types import DEFAULT_ENDPOINT, Event, Status, decode, timestamp, topic_prefix

log = logging.getLogger(__name__)

_LONGEST_SILENCE = 15.0
"""Three missed heartbeats. A link can die without a word, so it is then made anew."""
_REPLY_PATIENCE, _POLL_MILLISECONDS = 5.0, 500
_FRAMES_AT_ONCE, _NO_WAIT = 200, int(zmq.NOBLOCK)


class _Link:
    """The connection to one publisher. It never blocks: wait for `socket`, then call `receive`.

    To replay with no gap, it first hears one live event, which proves that the rest are being
    queued for it. It then pages to the journal's end, and skips the live events already seen.
    """

    def __init__(
        self, endpoint: str, prefix: bytes, keys: Path | None, since: float | None
    ) -> None:
        self._endpoint, self._keys, self._since = endpoint, keys, since
        self._prefix = prefix if since is None else b""  # any camera's heartbeat will do as proof
        self._requests: zmq.Socket[bytes] | None = None
        self._expected: dict[tuple[str, type], tuple[str, int]] = {}
        self._connect()

    def _connect(self) -> None:
        self._live = connected(zmq.SUB, self._endpoint, self._keys)
        self._heard = time.monotonic()
        self._live.subscribe(self._prefix)

    @property
    def socket(self) -> zmq.Socket[bytes]:
        return self._requests or self._live

    def receive(self) -> Iterator[Event]:
        if not self.socket.poll(0):
            self._mind_the_silence()
            return
        self._heard = time.monotonic()
        if self._since is None:
            yield from self._in_order(self._waiting())
            return
        cursor = None
        if self._requests is None:
            self._requests = connected(zmq.REQ, replay_endpoint(self._endpoint), self._keys)
        else:
            page = msgspec.json.decode(self._requests.recv(), type=Page)
            yield from self._in_order(map(bytes, page.events))
            if (cursor := page.cursor) is None:
                self._requests.close()
                self._requests = self._since = None
                return
        self._requests.send(msgspec.json.encode(Request(self._since, cursor)))

    def _mind_the_silence(self) -> None:
        silence = time.monotonic() - self._heard
        if self._requests and silence > _REPLY_PATIENCE:
            raise StreamerError(f"{self._endpoint}: no journal answers; start watch with --journal")
        if silence > _LONGEST_SILENCE:
            self._live.close()
            self._connect()

    def _waiting(self) -> list[bytes]:
        """The bodies of some messages that have arrived."""
        frames = []
        with suppress(zmq.Again):
            for _ in range(_FRAMES_AT_ONCE):
                frames.append(self._live.recv(_NO_WAIT))
        return [frame for frame in frames if not frame.endswith(b"/")]  # as only a topic does

    def _in_order(self, messages: Iterable[bytes]) -> Iterator[Event]:
        for message in messages:
            try:
                event = decode(message)
            except msgspec.DecodeError as error:
                log.warning("%s sent something that is not an event: %s", self._endpoint, error)
                continue
            if event is None:  # each kind is numbered apart, so this leaves no gap
                continue
            topic = event.source, type(event)
            run, expected = self._expected.get(topic, (event.run, event.seq))
            if (missed := event.seq - (expected if run == event.run else 0)) < 0:
                continue
            self._expected[topic] = event.run, event.seq + 1
            if missed:
                yield _gap_before(event, missed)
            yield event

    def close(self) -> None:
        for socket in filter(None, [self._live, self._requests]):
            socket.close()


def _gap_before(event: Event, missed: int) -> Status:
    detail = f"this subscriber missed {missed} {event.kind} events"
    now = timestamp(time.time())
    return Status(
        source=event.source, run=event.run, seq=-1, state="dropped", detail=detail, time=now
    )


class Subscription(Iterator[Event], AsyncIterator[Event]):
    """An endless stream of events, for `for` or `async for`. It reconnects when a link is lost."""

    def __init__(
        self, links: list[_Link], source: str | None, task: str | None, timeout: float | None
    ) -> None:
        self._links, self._source, self._task, self._timeout = links, source, task, timeout
        self._ready: deque[Event] = deque()

    def __next__(self) -> Event:
        for milliseconds in () if self._ready else self._waits():
            self._watching(zmq.Poller()).poll(milliseconds)
        return self._ready.popleft()

    async def __anext__(self) -> Event:
        import zmq.asyncio

        for milliseconds in self._waits():
            await self._watching(zmq.asyncio.Poller()).poll(milliseconds)  # type: ignore[misc]
        return self._ready.popleft()

    def _watching(self, poller: zmq.Poller) -> zmq.Poller:
        for link in self._links:
            poller.register(link.socket, zmq.POLLIN)
        return poller

    def _waits(self) -> Iterator[int]:
        """How long to wait on the sockets, again and again until an event is ready."""
        deadline = time.monotonic() + (float("inf") if self._timeout is None else self._timeout)
        while not self._ready:
            self._ready.extend(
                filter(self._is_wanted, (e for link in self._links for e in link.receive()))
            )
            if not self._ready:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"no event for {self._timeout} s")
                yield int(min(1000 * left + 1, _POLL_MILLISECONDS))

    def _is_wanted(self, event: Event) -> bool:
        if self._source is not None and event.source != self._source:
            return False
        return self._task is None or event.concerns(self._task)

    def close(self) -> None:
        for link in self._links:
            link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def subscribe(
    *endpoints: str,
    source: str | None = None,
    task: str | None = None,
    since: datetime | None = None,
    keys: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Subscription:
    """The events published at `endpoints`, of one `source` or `task` if named.

    Status events belong to every task, and events that were missed are reported by one. `since`
    first replays the journal from that moment. `keys` is a folder of CURVE keys. After `timeout`
    seconds with no event, TimeoutError is raised. Kinds of event that this release does not know
    are passed over.
    """
    prefix, folder = b"" if source is None else topic_prefix(source), Path(keys) if keys else None
    moment = since.timestamp() if since else None
    links = [
        _Link(endpoint, prefix, folder, moment) for endpoint in endpoints or [DEFAULT_ENDPOINT]
    ]
    return Subscription(links, source, task, timeout)
