"""Hops slide into windows. Every task cuts its windows here, in training as in labelling."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Generic, NamedTuple, Protocol, TypeVar

from streamer.analysis.finding import Finding
from streamer.video.hops import Hop

T = TypeVar("T")
Kept = TypeVar("Kept", covariant=True)


class HopReader(Protocol[Kept]):
    """Reads the hops of one unbroken stretch, and says what to keep of each."""

    @property
    def is_complete(self) -> bool:
        """Whether what was kept of the last whole hop could make a window by itself."""

    def push(self, hop: Hop) -> Kept | None:
        """Give what is to be kept of a hop, or None if the hop is not whole."""

    def tail(self) -> Kept:
        """Give what is to be kept of footage that ends in the middle of a hop."""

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


class ListReader(Generic[T]):
    """The simplest reader: it keeps the list of things that `read` finds in each hop.

    What is found in a hop that is not whole joins the next list. `restart` is called wherever the
    footage breaks off.
    """

    is_complete = True

    def __init__(
        self, read: Callable[[Hop], list[T]], restart: Callable[[], None] = lambda: None
    ) -> None:
        self._read, self._restart = read, restart
        self._pending: list[T] = []

    def push(self, hop: Hop) -> list[T] | None:
        self._pending += self._read(hop)
        return self.tail() if hop.whole else None

    def tail(self) -> list[T]:
        found, self._pending = self._pending, []
        return found

    def reset(self) -> None:
        self._restart()
        self._pending = []


class FindingStream(Generic[T]):
    """The usual stream of a labeller: it hands each window to `find`."""

    def __init__(
        self, windows: WindowStream[T], find: Callable[[Span[T]], Iterable[Finding]]
    ) -> None:
        self._windows, self._find = windows, find

    @property
    def latest(self) -> tuple[float, float, float | None] | None:
        return self._windows.latest

    def push(self, hop: Hop) -> Iterator[Finding]:
        return chain.from_iterable(map(self._find, self._windows.push(hop)))

    def flush(self) -> Iterator[Finding]:
        return chain.from_iterable(map(self._find, self._windows.flush()))
