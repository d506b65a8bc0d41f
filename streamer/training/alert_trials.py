"""`evaluate --alert`: what a default rule would have done on footage that its model had not seen."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from streamer.alerts.binding import default_threshold
from streamer.alerts.counting import AlertFigures, Marked, alert_curve, count_alerts
from streamer.alerts.thresholds import learn_thresholds
from streamer.analysis.labeller import Labeller
from streamer.datasets.items import Item
from streamer.datasets.splits import Split, held_out_splits
from streamer.errors import InputError, StreamerError
from streamer.events.types import Window
from streamer.jobs.job import Job
from streamer.labels import label_key
from streamer.tasks.model import Model
from streamer.tasks.task import Study
from streamer.training.fitting import fit_each, pooled
from streamer.training.footage import Footage, scored_footage
from streamer.video.files import video_length


class Trial(NamedTuple):
    figures: AlertFigures
    curve: list[AlertFigures]


def spelled(wanted: Sequence[str], labels: set[str]) -> list[str]:
    """Give each wanted label as the data spells it, refusing any that the data lacks."""
    known = {label_key(label): label for label in labels}
    if missing := [label for label in wanted if label_key(label) not in known]:
        raise StreamerError(f"--alert {missing[0]}: not one of {', '.join(sorted(labels))}")
    return list(dict.fromkeys(known[label_key(label)] for label in wanted))


def fold_models(
    study: Study[Any], splits: list[Split], labellers: list[Labeller], least_classes: int
) -> list[Model]:
    """Give each fold's labeller the thresholds that `train` would learn from that fold's items."""
    inner = [
        [
            Split([train[n] for n in taught], [train[n] for n in tested])
            for taught, tested in held_out_splits(
                [study.items[n] for n in train], least_classes, quiet=True
            )
        ]
        for train, _ in splits
    ]
    every = [split for each in inner for split in each]
    judged = iter(fit_each(study, every, lambda labeller, split: study.judge(labeller, split.test)))
    models = list(map(Model, labellers))
    for model, each in zip(models, inner, strict=True):
        verdicts = pooled([next(judged) for _ in each])
        model.thresholds = learn_thresholds(verdicts, model.labeller.recipe.hop)
    return models


def try_alerts(
    labels: list[str], tests: list[tuple[Model, list[Item]]], job: Job
) -> dict[str, Trial]:
    """Run each model over its items' files without a break, and count each label's alerts."""
    marked: defaultdict[str, list[Marked]] = defaultdict(list)
    for model, items in tests:
        pieces = _by_footage(items)
        found = scored_footage("Trying the alerts", model.labeller, list(pieces), job)
        for label, (piece, windows) in product(labels, found.items()):
            spans = [(item.label, (item.start, _end_of(item, windows))) for item in pieces[piece]]
            events = [span for name, span in spans if name == label]
            calm = [span for name, span in spans if name != label and span[0] < span[1]]
            marked[label].append(Marked(windows, events, calm, default_threshold(model, label)))
    if not marked:
        raise StreamerError("--alert needs videos to try the alerts on")
    return {
        label: Trial(count_alerts(label, each), alert_curve(label, each))
        for label, each in marked.items()
    }


def _by_footage(items: list[Item]) -> dict[Footage, list[Item]]:
    """Join the items of one file and crop that touch, so that no window is cut at an event's edge."""
    joined: list[tuple[Footage, list[Item]]] = []
    for item in sorted(items, key=lambda item: (item.path, item.crop or (), item.start)):
        piece, members = joined[-1] if joined else (None, [])
        if piece and piece[:2] == (item.path, item.crop) and item.start <= piece.end + 1:
            joined[-1] = piece._replace(end=max(piece.end, item.end)), [*members, item]
        else:
            joined.append((Footage(item.path, item.crop, item.start // 1, item.end), [item]))
    return dict(joined)


def _end_of(item: Item, windows: list[Window]) -> float:
    """An item with no end lasts until its file does."""
    if item.end < math.inf:
        return item.end
    try:
        return video_length(item.path)
    except InputError:  # it is no video, so its windows cover all of it
        return max((window.end for window in windows), default=item.start)
