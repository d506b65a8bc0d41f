"""Counting the events that a rule catches and the false alarms that it raises, on marked footage."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import scipy

from streamer.alerts.alerter import Alerter, evidence
from streamer.alerts.binding import Binding
from streamer.alerts.rules import Rule
from streamer.events.types import Window

_CURVE_POINTS = 40


class Marked(NamedTuple):
    """The windows of some unbroken footage, what really happens in it, and the threshold to use."""

    windows: list[Window]
    events: list[tuple[float, float]]
    """The start and end of each event with the label."""
    calm: list[tuple[float, float]]
    """The stretches that are known to hold none."""
    threshold: float


class AlertFigures(msgspec.Struct, frozen=True):
    """What `evaluate --json` gives for one label. docs/alerts.md describes the fields."""

    events: int
    caught: int
    false_alarms: int
    hours: float
    false_alarms_per_hour: float | None
    interval: tuple[float, float] | None
    delay: float | None
    threshold: float
    calm_recordings: int
    calm_recordings_alerted: int
    more_hours_needed: float

    def sentences(self) -> list[str]:
        """Say the figures in words, promising no more than the footage shows."""
        delay = "" if self.delay is None else f", typically {self.delay:g} s after they began"
        caught = f"It caught {self.caught} of {self.events} events{delay}."
        if not self.interval:
            return [caught, "There is no calm footage, so nothing is known of false alarms."]
        length = f"{self.hours:.1f} hours" if self.hours >= 2 else f"{60 * self.hours:.1f} minutes"
        low, high = self.interval
        alarms = f"{self.false_alarms} false alarm{'s' * (self.false_alarms != 1)}"
        rate = f"{self.false_alarms_per_hour:.1f} an hour (95% interval {low:.1f} to {high:.1f})"
        more = f"{self.more_hours_needed:.0f} more hours of calm footage with no false alarm"
        caveat = [f"To vouch for at most one a day, it would take {more}."]
        return [
            caught,
            f"It raised {alarms} in {length} of calm footage, which is {rate}.",
            *(caveat if self.more_hours_needed else ()),
        ]


def count_alerts(label: str, footage: Sequence[Marked], above: float | None = None) -> AlertFigures:
    """Apply a default rule to each piece, at its own threshold or else at `above`."""
    delays, false_alarms = [], []
    for piece in footage:
        alerts = list(_alerts(label, piece.windows, piece.threshold if above is None else above))
        for event in piece.events:
            raised = [at for at, span in alerts if _overlap(span, event)]
            delays += [max(min(raised) - event[0], 0)] if raised else []
        false_alarms.append(
            sum(
                any(_overlap(span, each) for each in piece.calm)
                and not any(_overlap(span, each) for each in piece.events)
                for _, span in alerts
            )
        )
    count = sum(false_alarms)
    hours = sum(end - start for piece in footage for start, end in piece.calm) / 3600
    low, high = _poisson_limits(count)
    calm = [n for n, piece in zip(false_alarms, footage, strict=True) if not piece.events]
    return AlertFigures(
        events=sum(len(piece.events) for piece in footage),
        caught=len(delays),
        false_alarms=count,
        hours=hours,
        false_alarms_per_hour=count / hours if hours else None,
        interval=(low / hours, high / hours) if hours else None,
        delay=round(float(np.median(delays)), 2) if delays else None,
        threshold=float(np.median([piece.threshold for piece in footage]))
        if above is None
        else above,
        calm_recordings=len(calm),
        calm_recordings_alerted=sum(map(bool, calm)),
        more_hours_needed=round(max(24 * high - hours, 0), 1),
    )


def alert_curve(label: str, footage: Sequence[Marked]) -> list[AlertFigures]:
    """Count at a range of thresholds, from the highest down, to show what each would cost."""
    peaks = [
        max((evidence(window) for window in piece.windows if window.label == label), default=0)
        for piece in footage
    ]
    strengths = [evidence(w) for piece in footage for w in piece.windows if w.label == label]
    shares = np.linspace(0, 1, _CURVE_POINTS // 2)
    tried = np.concatenate([np.quantile([0, *each], shares) for each in (peaks, strengths)])
    return [count_alerts(label, footage, above) for above in np.unique(tried)[::-1].tolist()]


def _alerts(
    label: str, windows: list[Window], above: float
) -> Iterator[tuple[float, tuple[float, float]]]:
    """Give the media time at which each alert was raised, and its start and end."""
    own = [window for window in windows if window.label == label]
    if not own:
        return
    alerter = Alerter([Binding(Rule(label=label), label, None, {own[0].model: above})])
    sent = [(window.end, alert) for window in own for alert in alerter.follow(window)]
    raised = {alert.id: at for at, alert in sent if alert.end is None}
    for alert in *(alert for _, alert in sent), *alerter.finish():
        if alert.end is not None:
            yield raised[alert.id], (alert.start, alert.end)


def _overlap(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return min(first[1], second[1]) > max(first[0], second[0])


def _poisson_limits(count: int) -> tuple[float, float]:
    """Give the exact 95% limits of the mean of a count."""
    quantile = scipy.special.gammaincinv
    return float(quantile(count, 0.025)) if count else 0.0, float(quantile(count + 1, 0.975))
