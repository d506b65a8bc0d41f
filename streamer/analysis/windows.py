"""Hops slide into windows. Every task cuts its windows here, in training as in labelling."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar

from streamer.video.hops import Hop

T = TypeVar("T")
Kept = TypeVar("Kept", covariant=True)


class HopReader(Protocol[Kept]):
    """Reads the hops of one unbroken stretch, and says what to keep of each."""

    @property
    def is_complete(self) -> bool:
        """Whether what was kept of the last whole hop could make a window by itself."""

    def push(self, hop: Hop) -> Kept | None:
        """None for a hop that is not whole."""

    def tail(self) -> Kept:
        """What to keep of the footage's ragged end."""

    def reset(self) -> None: ...


class Span(NamedTuple, Generic[T]):
    """A window, with what was kept of each of its hops."""

    start: float
    end: float
    arrived: float | None
    parts: list[T]

    @property
    def seconds(self) -> float:
        return self.end - self.start


class WindowStream(Generic[T]):
    """Has each hop read once, and hands what is kept of it to every window that it is in."""

    def __init__(self, hops_per_window: int, reader: HopReader[T]) -> None:
        self._reader = reader
        self._parts: deque[tuple[float, T]] = deque(maxlen=hops_per_window)
        self._last: Hop | None = None
        self._start, self._covered = 0.0, True
        self.latest: tuple[float, float, float | None] | None = None
        """The start, end and arrival of the last window, whether or not anything was found in it."""

    def push(self, hop: Hop) -> Iterator[Span[T]]:
        if self._last is None:
            self._start = hop.start
        self._last, self._covered = hop, False
        if (kept := self._reader.push(hop)) is not None:
            self._parts.append((hop.start, kept))
            if len(self._parts) == self._parts.maxlen:
                self._covered = True
                yield self._span(self._parts[0][0], hop)

    def flush(self) -> Iterator[Span[T]]:
        """End the stretch. Footage that no whole window has covered gets a shorter one."""
        if self._last and not self._covered:
            is_short = len(self._parts) != self._parts.maxlen
            if not (self._last.whole and self._reader.is_complete):
                self._parts.append((self._last.start, self._reader.tail()))
            yield self._span(self._start if is_short else self._parts[0][0], self._last)
        self.reset()

    def reset(self) -> None:
        """Forget the footage so far."""
        self._reader.reset()
        self._parts.clear()
        self._last = None

    def _span(self, start: float, last: Hop) -> Span[T]:
        self.latest = start, last.end, last.arrived
        return Span(*self.latest, [part for _, part in self._parts])
