"""Default thresholds, which are learned from how a model scored footage that it had not seen."""

from collections import defaultdict

import numpy as np

from streamer.learn.report import Verdict
from streamer.tasks.model import Threshold


def learn_thresholds(
    verdicts: list[Verdict], hop: float, unseen: float = 0
) -> dict[str, Threshold]:
    """For each class, find the lowest threshold that held-out items of other classes stay under.

    One item may pass it for each whole hour of them. `unseen` is how many more seconds of ordinary
    footage were searched for these items, and found to be calmer.
    """
    peaks: defaultdict[str, list[float]] = defaultdict(list)
    seconds: defaultdict[str, float] = defaultdict(float)
    for verdict in verdicts:
        seconds[verdict.label] += len(verdict.scores) * hop
        for label, peak in _peaks(verdict).items():
            peaks[label] += [peak] * (label != verdict.label)
    thresholds = {}
    for label in sorted({name for verdict in verdicts for name in verdict.classes}):
        if calm := sum(seconds.values()) - seconds[label]:
            ranked = sorted(peaks[label], reverse=True)[int((calm + unseen) / 3600) :]
            thresholds[label] = Threshold(
                round(max(ranked, default=0.0), 4), round(calm + unseen, 1)
            )
    return thresholds


def _peaks(verdict: Verdict) -> dict[str, float]:
    """Give the strongest evidence for each label that some window of the item was given."""
    if verdict.levels is not None:
        return dict.fromkeys(verdict.classes[1:], float(verdict.levels.max(initial=0)))
    scores = verdict.scores[verdict.known]
    tops = scores.argmax(axis=1) if scores.size else np.zeros(0, int)
    return {verdict.classes[top]: float(scores[tops == top, top].max()) for top in set(tops)}
