"""Windows become segments: stretches with one label, which a stray window or two does not break."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from streamer.events.types import Event, Segment, Status, Window

_EVIDENCE = 3
"""A label takes over once it has had this many windows more than the label that holds."""
_LONGEST_SILENCE = 3.0
"""Seconds after which a track that has had no window is taken to be gone."""


class _Mean:
    def __init__(self) -> None:
        self._sum, self._count = 0.0, 0

    def add(self, score: float | None) -> None:
        if score is not None:
            self._sum, self._count = self._sum + score, self._count + 1

    @property
    def value(self) -> float | None:
        return round(self._sum / self._count, 4) if self._count else None


class _Series:
    """The windows of one source, zone, model and track, and the segment that they are in."""

    def __init__(self, first: Window) -> None:
        self.last = first
        self.open: Segment | None = None
        self._start = first.start
        self._leads: Counter[str] = Counter()
        self._since: dict[str, float] = {}
        self._scores: defaultdict[str, _Mean] = defaultdict(_Mean)

    def add(self, window: Window) -> Iterator[Segment]:
        self.last, label = window, window.label
        if self.open and label == self.open.label:
            self._leads -= Counter(self._leads.keys())
            self._scores[label].add(window.score)
            self.open = replace(self.open, score=self._scores[label].value)
            return
        if not self._leads[label]:
            # Windows overlap, and a label wins once its footage fills half of one.
            self._since[label] = max(round(0.75 * window.start + 0.25 * window.end, 3), self._start)
            self._scores[label] = _Mean()
        self._leads[label] += 1
        self._scores[label].add(window.score)
        if self._leads[label] >= _EVIDENCE:
            if self.open:
                self._start = self._since[label]
                yield replace(self.open, end=self._start, time=window.time)
            yield self._begin(label)

    def close(self) -> Iterator[Segment]:
        if self.open is None:
            yield self._begin(self._leads.most_common(1)[0][0])
        assert self.open
        yield replace(self.open, end=self.last.end, time=self.last.time)

    def _begin(self, label: str) -> Segment:
        last = self.last
        self._leads.clear()
        self.open = Segment(
            source=last.source,
            task=last.task,
            model=last.model,
            start=self._start,
            end=None,
            time=last.time,
            label=label,
            score=self._scores[label].value,
            track=last.track,
            zone=last.zone,
        )
        return replace(self.open)


class Smoother:
    """Turns windows into segments, separately for each source, zone, model and track."""

    def __init__(self) -> None:
        self._series: dict[str, dict[tuple[object, ...], _Series]] = {}

    def current(self, source: str) -> list[Segment]:
        """The segments of a source that have begun and not yet ended."""
        return [series.open for series in self._series.get(source, {}).values() if series.open]

    def follow(self, event: Event) -> Iterator[Segment]:
        """The segments that an event begins or ends. No segment spans footage that was not seen."""
        if isinstance(event, Status) and event.state == "offline":
            yield from self.close(event.source)
        if not isinstance(event, Window):
            return
        yield from self.expire(event.source, event.start)
        running = self._series.setdefault(event.source, {})
        key = (event.zone, event.model, event.track)
        if key in running and event.start > running[key].last.end + 0.05:
            yield from running.pop(key).close()
        if key not in running:
            running[key] = _Series(event)
        yield from running[key].add(event)

    def expire(self, source: str, now: float) -> Iterator[Segment]:
        """End the segments of faces that have left, and of models no longer run, by media time `now`."""
        running = self._series.get(source, {})
        for key, series in list(running.items()):
            if now > 2 * series.last.end - series.last.start + _LONGEST_SILENCE:
                yield from running.pop(key).close()

    def close(self, source: str) -> Iterator[Segment]:
        """End every open segment of a source."""
        for series in self._series.pop(source, {}).values():
            yield from series.close()
