"""Following one camera's events, and beginning and ending its alerts. Files take the same path."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec import UNSET
from msgspec.structs import replace

from streamer.alerts.binding import Binding
from streamer.alerts.budget import Budget
from streamer.alerts.rules import OFFLINE
from streamer.errors import InputError
from streamer.events.types import Alert, Event, Status, Window
from streamer.labels import TAMPERING, label_key

_LONGEST_PAUSE, _LONGEST_LULL = 3.0, 30.0
"""An alert ends after so many seconds without its label, or without a window above its threshold."""
_LEAST_FAULT = 10.0
"""By default a camera must be offline or tampered with for this many seconds."""


def evidence(window: Window) -> float:
    """How strongly a window has its label: its level if it has one, and otherwise its score."""
    if window.level is not UNSET:
        return window.level
    return 1.0 if window.score is None else window.score


class _Alarm:
    """The life of one binding's alerts: a suspicion lasts, becomes an alert, ends, and cools down."""

    def __init__(self, binding: Binding, least: float) -> None:
        self.binding, self._rule = binding, binding.rule
        self._least = least if self._rule.least_seconds is None else self._rule.least_seconds
        self.open: Alert | None = None
        self._pending: Alert | None = None
        """What has been seen so far, of an alert that is open or that has yet to be raised."""
        self._strong_until, self._quiet_until = 0.0, -1.0

    def follow(self, event: Event) -> Iterator[Alert]:
        raise NotImplementedError

    def expire(self, now: float) -> Iterator[Alert]:
        """End the alert if, by media time `now`, it has gone unsupported for too long."""
        if self._pending and now > min(
            self._ends + _LONGEST_PAUSE, self._strong_until + _LONGEST_LULL
        ):
            yield from self.end()

    @property
    def _ends(self) -> float:
        return (self._pending and self._pending.end) or 0

    def _support(self, seen: Alert, is_strong: bool) -> Iterator[Alert]:
        """Take in a stretch of footage that has the label. Only a strong one can raise an alert."""
        assert seen.end is not None
        if is_strong and not self.open and seen.start > self._strong_until + 0.05:
            self._pending = None  # `lasting` must be unbroken
        if before := self._pending:
            peak = seen if (seen.score or 0) > (before.score or 0) else before
            seen = replace(peak, start=before.start, end=max(seen.end, self._ends), time=seen.time)
        if before or is_strong:
            self._pending = seen
        if not is_strong:
            return
        self._strong_until = end = self._ends
        is_due = end - seen.start >= self._least - 1e-3 and end >= self._quiet_until
        if is_due and not self.open and self._is_armed(seen):
            self.open = replace(seen, id=secrets.token_hex(8), end=None)
            yield replace(self.open)

    def _is_armed(self, seen: Alert) -> bool:
        if not self._rule.hours:
            return True
        if seen.time is None:
            cause = (
                f"the alert {self._rule.title} has hours, and the file does not say when it began"
            )
            raise InputError(f"{seen.source}: {cause}; give --recorded")
        return self._rule.is_armed_at(seen.time)

    def end(self) -> Iterator[Alert]:
        if self.open and self._pending:
            self._quiet_until = self._ends + self._rule.cooldown_seconds
            yield replace(self._pending, id=self.open.id)
        self.open = self._pending = None

    def restart(self) -> None:
        """The next footage counts its time from zero."""
        self._strong_until, self._quiet_until = 0.0, -1.0

    def _seen(self, event: Event, start: float, end: float) -> Alert:
        rule, label = self._rule.title, self.binding.label
        return Alert(
            source=event.source,
            id="",
            rule=rule,
            label=label,
            start=start,
            end=end,
            time=event.time,
        )


class _LabelAlarm(_Alarm):
    def __init__(self, binding: Binding) -> None:
        super().__init__(binding, least=0)
        per_day, self._reached = binding.rule.per_day, 0.0
        self._budget = Budget(per_day, max(binding.thresholds.values())) if per_day else None

    def follow(self, event: Event) -> Iterator[Alert]:
        if isinstance(event, Status) and event.state == "offline":
            yield from self.end()
        if not isinstance(event, Window):
            return
        yield from self.expire(event.start)
        if self._budget:
            self._budget.advance(max(event.end - self._reached, 0))
            self._reached = max(event.end, self._reached)
        threshold = self.binding.thresholds.get(event.model)
        if threshold is None or (event.zone or None) != self.binding.zone:
            return
        if label_key(event.label) != label_key(self.binding.label):
            return
        strength = evidence(event)
        is_strong = self._budget.allows(strength) if self._budget else strength > threshold
        if self._budget:
            threshold = self._budget.threshold
            self._budget.note(strength)
        if is_strong or self._pending:
            details = {
                name: getattr(event, name) for name in ("task", "model", "zone", "box", "reason")
            }
            seen = replace(self._seen(event, event.start, event.end), score=strength, **details)
            seen.crop = self.binding.crop or UNSET
            # An extraordinary window passes a budget without reaching its threshold.
            seen.threshold = round(threshold, 4) if strength > threshold else UNSET
            for alert in self._support(seen, is_strong):
                if self._budget:
                    self._budget.spend()
                yield alert

    def restart(self) -> None:
        super().restart()
        self._reached = 0.0


class _CameraAlarm(_Alarm):
    """Fires on a camera that stays offline or tampered with. Heartbeats tell it that time passes."""

    def __init__(self, binding: Binding) -> None:
        super().__init__(binding, _LEAST_FAULT)
        self._fault: tuple[Status, float] | None = None
        """The status that reported a fault that still lasts, and the media time at which it began."""
        self._reached = 0.0

    def follow(self, event: Event) -> Iterator[Alert]:
        is_about_outages = self.binding.label == OFFLINE
        if isinstance(event, Window):
            self._reached = event.end
            if not is_about_outages and _is_tampering(event.reason or ""):
                yield from self.expire(event.start)
                seen = self._seen(event, event.start, event.end)
                yield from self._support(replace(seen, reason=event.reason, box=event.box), True)
            elif not self._fault:
                yield from self.expire(event.start)
        if not isinstance(event, Status):
            return
        if not self._fault and (
            event.state == "offline"
            if is_about_outages
            else event.state == "damaged" and _is_tampering(event.detail)
        ):
            self._fault = event, self._reached if event.start is None else event.start
        if self._fault:
            report, start = self._fault
            end = round(start + _seconds_between(report, event), 3)
            yield from self._support(
                replace(self._seen(event, start, end), reason=report.detail), True
            )
        if event.state == "online" or (event.state == "offline" and not is_about_outages):
            yield from self.end()

    def expire(self, now: float) -> Iterator[Alert]:
        self._reached = max(self._reached, now)
        if not self._fault:
            yield from super().expire(now)

    def end(self) -> Iterator[Alert]:
        self._fault = None
        return super().end()


def _is_tampering(cause: str) -> bool:
    return any(word in cause for word in TAMPERING)


def _seconds_between(first: Status, last: Status) -> float:
    if not (first.time and last.time):
        return 0
    return (datetime.fromisoformat(last.time) - datetime.fromisoformat(first.time)).total_seconds()


class Alerter:
    """Raises the alerts of one camera, or of its recordings one after another."""

    def __init__(self, bindings: Sequence[Binding]) -> None:
        self._alarms: list[_Alarm] = []
        self.rebind(bindings)

    def rebind(self, bindings: Sequence[Binding]) -> list[Alert]:
        """Follow these bindings from now on, and end the alerts of any that are gone."""
        gone = [alarm for alarm in self._alarms if alarm.binding not in bindings]
        self._alarms = [
            next((alarm for alarm in self._alarms if alarm.binding == binding), None)
            or (_LabelAlarm if binding.thresholds else _CameraAlarm)(binding)
            for binding in bindings
        ]
        return [alert for alarm in gone for alert in alarm.end()]

    def follow(self, event: Event) -> list[Alert]:
        """Give the alerts that an event begins or ends."""
        return [alert for alarm in self._alarms for alert in alarm.follow(event)]

    def expire(self, now: float) -> list[Alert]:
        """End the alerts that are over by media time `now`, even though no window has said so."""
        return [alert for alarm in self._alarms for alert in alarm.expire(now)]

    def finish(self) -> list[Alert]:
        """End every open alert. Budgets carry on into the next recording or run."""
        ended = [alert for alarm in self._alarms for alert in alarm.end()]
        for alarm in self._alarms:
            alarm.restart()
        return ended

    def remember(self, runs: Iterable[Iterable[Window]]) -> None:
        """Let the budgets learn from the windows of earlier runs, oldest first, raising nothing."""
        for windows in runs:
            for window in windows:
                self.follow(window)
            self.finish()
