"""A day of made-up scores, with drift, bursts and planted events, for trying alert budgets."""

import numpy as np
from scipy import signal, special

from streamer.alerts.alerter import Alerter
from streamer.alerts.binding import Binding
from streamer.alerts.rules import Rule
from streamer.events.types import Window

DAY = 86400


def day_of_scores(seed, events=3):
    """A score for each second, and the seconds at which strong events of 5 s begin."""
    rng = np.random.default_rng(seed)
    hours = np.arange(DAY) / 3600
    noise = signal.lfilter([0.6], [1, -0.8], rng.normal(size=DAY))
    drift = rng.uniform(0.5, 1.5) * np.sin(2 * np.pi * (hours / 24 + rng.random()))
    logits = rng.uniform(-2.5, 0) + noise + drift + rng.uniform(-1, 1) * (hours / 12 - 1)
    for start in rng.integers(DAY, size=6):
        logits[start : start + rng.integers(60, 1200)] += rng.uniform(0.5, 1.5)
    planted = np.sort(rng.choice(np.arange(600, DAY - 600, 600), events, replace=False))
    for start in planted:
        logits[start : start + 5] = logits.max(where=logits < 7.5, initial=0) + rng.uniform(2, 3)
    return special.expit(np.minimum(logits, 9.5)).round(4), planted


def budgeted(scores, planted, per_day):
    """How many false alerts the budget lets through, and how many of the planted events."""
    binding = Binding(Rule(label="fight", per_day=per_day), "fight", None, {"m": 0.95})
    alerter, found = Alerter([binding]), []
    common = {"source": "", "task": "", "model": "m", "time": None, "label": "fight", "scores": {}}
    for start in np.flatnonzero(scores > 0.5).tolist():
        found += alerter.follow(Window(start=start, end=start + 2, score=scores[start], **common))
    ended = [alert for alert in found + alerter.finish() if alert.end]
    hits = np.array([(planted < a.end) & (planted + 6 > a.start) for a in ended]).reshape(
        -1, len(planted)
    )
    return int((~hits.any(axis=1)).sum()), int(hits.any(axis=0).sum())
