"""Windows become segments: stretches with one label, which a stray window or two does not break."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from streamer.events.types import Event, Segment, Status, Window

_EVIDENCE = 3
"""A label takes over once it has had this many windows more than the label that holds."""
_LONGEST_SILENCE = 3.0
"""Seconds after which a track that has had no window is taken to be gone."""


class _Thread:
    """The windows of one source, model and track."""

    def __init__(self, first: Window) -> None:
        self.last = first
        self.open: Segment | None = None
        self._start = first.start
        self._leads: Counter[str] = Counter()
        self._since: dict[str, float] = {}

    def add(self, window: Window) -> Iterator[Segment]:
        self.last, label = window, window.label
        if self.open and label == self.open.label:
            self._leads -= Counter(self._leads.keys())
            return
        if not self._leads[label]:
            # Windows overlap, and a label wins once its footage fills half of one.
            self._since[label] = max(round(0.75 * window.start + 0.25 * window.end, 3), self._start)
        self._leads[label] += 1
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
            track=last.track,
        )
        return replace(self.open)


class Smoother:
    def __init__(self) -> None:
        self._threads: dict[str, dict[tuple[str, object], _Thread]] = {}

    def current(self, source: str) -> list[Segment]:
        return [thread.open for thread in self._threads.get(source, {}).values() if thread.open]

    def follow(self, event: Event) -> Iterator[Segment]:
        """The segments that an event begins or ends. None spans footage that was not seen."""
        if isinstance(event, Status) and event.state == "offline":
            yield from self.close(event.source)
        if not isinstance(event, Window):
            return
        yield from self.expire(event.source, event.start)
        threads = self._threads.setdefault(event.source, {})
        key = (event.model, event.track)
        if key in threads and event.start > threads[key].last.end + 0.05:
            yield from threads.pop(key).close()
        yield from threads.setdefault(key, _Thread(event)).add(event)

    def expire(self, source: str, now: float) -> Iterator[Segment]:
        """End the segments of faces that have left, and of models no longer run, by media time `now`."""
        threads = self._threads.get(source, {})
        for key, thread in list(threads.items()):
            if now > 2 * thread.last.end - thread.last.start + _LONGEST_SILENCE:
                yield from threads.pop(key).close()

    def close(self, source: str) -> Iterator[Segment]:
        for thread in self._threads.pop(source, {}).values():
            yield from thread.close()
