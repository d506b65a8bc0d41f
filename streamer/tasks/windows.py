"""Hops slide into windows. Training, scoring and watching all cut their windows here."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from streamer.arrays import Floats
from streamer.tasks.channel import PointStream
from streamer.tasks.recipe import Recipe
from streamer.video.hops import Hop

HopPoints: TypeAlias = list[Floats | None]
"""Each channel's points in one hop; None while its first cube is still incomplete."""

T = TypeVar("T")


class Span(NamedTuple, Generic[T]):
    """A window, with what was kept of each of its hops."""

    start: float
    end: float
    arrived: float | None
    parts: list[T]


class WindowStream(Generic[T]):
    """Describes each hop once, keeps `summarise` of it, and hands that to every window it is in."""

    def __init__(self, recipe: Recipe, summarise: Callable[[HopPoints], T]) -> None:
        self._recipe, self._summarise = recipe, summarise
        self.reset()

    def reset(self) -> None:
        """Forget the footage so far."""
        self._streams = [PointStream(spec, self._recipe.hop) for spec in self._recipe.channels]
        self._parts: deque[tuple[float, T]] = deque(maxlen=self._recipe.hops_per_window)
        self._last: Hop | None = None
        self._start, self._covered, self._described = 0.0, True, False

    def push(self, hop: Hop) -> Iterator[Span[T]]:
        if self._last and hop.index != self._last.index + 1:
            yield from self.flush()
        if self._last is None:
            self._start = hop.start
        self._last, self._covered = hop, False
        points = [stream.push(hop) for stream in self._streams]
        if hop.whole:
            self._described = all(each is not None for each in points)
            self._parts.append((hop.start, self._summarise(points)))
            if len(self._parts) == self._parts.maxlen:
                self._covered = True
                yield self._span(self._parts[0][0], hop)

    def flush(self) -> Iterator[Span[T]]:
        """End the stretch. Footage that no whole window has covered gets a shorter one."""
        if self._last and not self._covered:
            is_short = len(self._parts) < self._recipe.hops_per_window
            if not (self._last.whole and self._described):
                tail = self._summarise([stream.tail() for stream in self._streams])
                self._parts.append((self._last.start, tail))
            yield self._span(self._start if is_short else self._parts[0][0], self._last)
        self.reset()

    def _span(self, start: float, last: Hop) -> Span[T]:
        return Span(start, last.end, last.arrived, [part for _, part in self._parts])
