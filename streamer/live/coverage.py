"""The account kept of each camera, so that no second of footage goes missing unreported."""

import time
from collections.abc import Iterator

from streamer.events.types import Event, State, Status, timestamp

_OVERLOADED = "the machine could not keep up"


class Coverage:
    """Whatever loses footage, wherever, the loss shows here as a jump in what has been seen."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.online = False
        self.closed = False
        """The source has been reported offline, and not online since."""
        self.damaged = False
        self.seen_until = 0.0
        self._cause = _OVERLOADED

    def status(self, state: State, detail: str = "", end: float | None = None) -> Status:
        start = self.seen_until if state in {"offline", "dropped"} else None
        return Status(
            source=self.source,
            state=state,
            detail=detail,
            start=start,
            end=end,
            time=timestamp(time.time()),
        )

    def expect_gap(self, cause: str) -> None:
        self._cause = cause

    def enter(self, events: list[Event], seen: tuple[float, float] | None) -> Iterator[Event]:
        if seen:
            yield from self.gap_until(seen[0])
            self.seen_until = max(self.seen_until, seen[1])
        for event in events:
            if isinstance(event, Status):
                event = self._noted(event)
            yield event

    def gap_until(self, moment: float, least: float = 0.05) -> Iterator[Status]:
        if moment > self.seen_until + least:
            yield self.status("dropped", self._cause, end=round(moment, 3))
            self.seen_until, self._cause = moment, _OVERLOADED

    def _noted(self, event: Status) -> Status:
        if event.state == "damaged":
            self.damaged, event.time = True, timestamp(time.time())
            return event
        self.online, self.closed = event.state == "online", event.state == "offline"
        if event.detail:
            self.expect_gap(event.detail if self.online else f"offline: {event.detail}")
        return self.status(event.state, event.detail)
