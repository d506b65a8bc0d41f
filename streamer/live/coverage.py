"""The record of what has been labelled of a camera, so that no footage goes missing unreported."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from streamer.events.types import Event, State, Status, timestamp
from streamer.video.freezes import FROZEN

OVERLOADED = "the machine could not keep up"
UNEXPLAINED = "the cause is not known"

_ON_THE_WAY = 3.0
"""Seconds of footage that may still be labelled after a trouble is seen, before its gap begins."""


class _Trouble(NamedTuple):
    cause: str
    until: float
    """The media time by which a gap must begin, to be put down to this cause."""


_NO_TROUBLE = _Trouble("", -1)


class Coverage:
    """Follows one camera's health, and how far its footage has been labelled.

    Footage that is lost, in whichever process, shows here as a jump in that time. The jump is
    reported with the trouble that was seen when it began, or as unexplained if there was none.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.online = self.frozen = False
        self.closed = False
        """The source has been reported offline, and not online since."""
        self.seen_until = 0.0
        self._fault = self._overload = _NO_TROUBLE

    @property
    def health(self) -> str:
        return "frozen" if self.frozen else "online" if self.online else "offline"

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
        """Note a fault that may cost footage."""
        self._fault = _Trouble(cause, self.seen_until + _ON_THE_WAY)

    def note_overload(self) -> None:
        """Note that this camera's footage was seen waiting for the processor."""
        self._overload = _Trouble(OVERLOADED, self.seen_until + _ON_THE_WAY)

    def enter(self, events: list[Event], seen: tuple[float, float] | None) -> Iterator[Event]:
        """Pass on the events of the footage `seen`, after a report of any gap before it."""
        if seen:
            yield from self.gap_until(seen[0])
            self.seen_until = max(self.seen_until, seen[1])
        for event in events:
            yield self._noted(event) if isinstance(event, Status) else event

    def gap_until(self, moment: float, least: float = 0.05) -> Iterator[Status]:
        """Report the footage before `moment` that has no window, if it is more than `least`."""
        if moment > self.seen_until + least:
            troubles = self._fault, self._overload
            cause = next((each.cause for each in troubles if self.seen_until <= each.until), None)
            yield self.status("dropped", cause or UNEXPLAINED, end=round(moment, 3))
            self.seen_until, self._fault = moment, _NO_TROUBLE
            if cause == OVERLOADED:  # the same spell may cost more of what is on its way
                self.note_overload()

    def _noted(self, event: Status) -> Status:
        if event.state == "dropped":  # by a heavy model alone
            self.note_overload()
        if event.state in {"damaged", "dropped"}:
            self.frozen |= event.detail == FROZEN
            event.time = timestamp(time.time())
            return event
        self.online, self.closed = event.state == "online", event.state == "offline"
        self.frozen = False
        if event.detail:
            self.expect_gap(event.detail if self.online else f"offline: {event.detail}")
        return self.status(event.state, event.detail)
