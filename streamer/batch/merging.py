"""Joining the stretches of one file into its events, so that no cut shows in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from streamer.alerts.alerter import Alerter
from streamer.batch.stretches import Outcome
from streamer.events.segments import Smoother
from streamer.events.types import Event, Numbering, Segment, Window

_SAME_BOX = 0.6
"""A still face is detected once in each stretch, so noise sets its two boxes a little apart."""


class TrackJoiner:
    """Gives one file's tracks numbers that hold across its stretches. Each zone counts its own."""

    def __init__(self) -> None:
        self._highest: defaultdict[object, int] = defaultdict(int)
        self._last: defaultdict[tuple[object, ...], list[Window]] = defaultdict(list)

    def join(self, outcome: Outcome) -> None:
        numbers = {}
        for each in outcome.before:
            others = self._last[each.zone, each.model, each.end]
            if same := [other for other in others if _overlap(each, other) > _SAME_BOX]:
                numbers[each.zone, each.track] = max(same, key=partial(_overlap, each)).track
        self._last.clear()
        for window in outcome.events:
            if isinstance(window, Window) and window.track:
                if (key := (window.zone, window.track)) not in numbers:
                    self._highest[window.zone] += 1
                    numbers[key] = self._highest[window.zone]
                window.track = numbers[key]
                self._last[window.zone, window.model, window.end].append(window)


def _overlap(first: Window, second: Window) -> float:
    """Give the share of the larger box that is in both."""
    if not (first.box and second.box) or first.box == second.box:
        return float(first.box == second.box)
    (x, y, across, down), (u, v, width, height) = first.box, second.box
    wide, high = min(x + across, u + width) - max(x, u), min(y + down, v + height) - max(y, v)
    return max(wide, 0) * max(high, 0) / (max(across * down, width * height) or 1)


class Merger:
    """Takes a file's outcomes in order, and gives its numbered events.

    With `segments`, finished segments take the place of the windows. `record` is shown both
    kinds either way, and gives back the event to be passed on.
    """

    def __init__(
        self,
        source: str,
        run: str,
        segments: bool,
        alerter: Alerter,
        record: Callable[[Event], Event] | None = None,
    ) -> None:
        self._record = record
        self._source, self._segments, self._alerter = source, segments, alerter
        self._joiner, self._smoother, self._numbering = TrackJoiner(), Smoother(), Numbering(run)

    def add(self, outcome: Outcome) -> list[Event]:
        self._joiner.join(outcome)
        events: list[Event] = []
        for event in outcome.events:
            if self._segments or self._record:
                events += _finished(self._smoother.follow(event))
            events += [event, *self._alerter.follow(event)]
        return self._passed_on(events)

    def close(self) -> list[Event]:
        segments = _finished(self._smoother.close(self._source))
        return self._passed_on([*segments, *self._alerter.finish()])

    def _passed_on(self, events: Iterable[Event]) -> list[Event]:
        unwanted = Window if self._segments else Segment
        events = map(self._record, events) if self._record else events
        return [self._numbering.stamp(each) for each in events if not isinstance(each, unwanted)]


def _finished(segments: Iterable[Segment]) -> list[Segment]:
    return [each for each in segments if each.end is not None]
