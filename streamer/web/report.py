"""`evaluate --report`: one HTML file that says how good a model is, and where it goes wrong."""

import base64
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, item_footage
from streamer.errors import StreamerError
from streamer.events.writers import clock
from streamer.labels import UNKNOWN
from streamer.learn.mistakes import Mistake, advice_on, mistakes_of
from streamer.learn.report import Report, Verdict
from streamer.training.alert_trials import Trial
from streamer.training.validation import Evaluation
from streamer.userfiles import replacing
from streamer.video.hops import Hop, View
from streamer.video.writing import JpegWriter

_PICTURED, _FRAMES, _BINS, _LARGEST_MATRIX = 12, 4, 10, 40
_TINY = 1e-30
_VIEW = View(240, 240, "picture", 2)


def write_report(path: Path, title: str, evaluation: Evaluation, is_held_out: bool) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamer.web", "."), autoescape=True
    )
    environment.filters["percent"] = lambda share, digits=1: (
        "–" if share is None else f"{share:.{digits}%}"
    )
    environment.filters["clock"] = clock
    report, verdicts, alerts = evaluation
    mistakes = mistakes_of(verdicts)
    classed = [each for each in verdicts if each.label != UNKNOWN]
    by_class = defaultdict(list)
    for verdict in classed:
        by_class[verdict.label].append(verdict)
    worst_first = sorted(report.confusion, key=lambda name: report.per_class.get(name, 0))
    rows = sorted(worst_first[:_LARGEST_MATRIX])
    page = environment.get_template("report.html").render(
        title=title,
        is_held_out=is_held_out,
        report=report,
        groups=len({each.group for each in verdicts}),
        majority=max(map(len, by_class.values()), default=0) / max(len(classed), 1),
        classes={name: Report.of(by_class[name]) for name in worst_first if name in by_class},
        rows=rows,
        columns=sorted(
            {
                *rows,
                *(name for row in rows for name, count in report.confusion[row].items() if count),
            }
        ),
        alerts={label: (trial.figures, _alert_chart(trial)) for label, trial in alerts.items()},
        calibration=_calibration(classed),
        channels=_channels(classed),
        advice=advice_on(report, verdicts),
        mistakes=mistakes,
        unknown=sum(each.answer == UNKNOWN for each in mistakes),
        pictured=[(each, found) for each in _pictured(mistakes) if (found := _pictures(each))],
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _alert_chart(trial: Trial) -> dict[str, Any]:
    """Place false alarms an hour across and the share of events caught up, in a square of 200."""
    if not (trial.figures.events and trial.figures.hours):
        return {}
    every = [trial.figures, *trial.curve]
    most = max(max(each.false_alarms_per_hour or 0 for each in every), 1)
    digits = 10 ** math.floor(math.log10(most / 4))
    step = next(size * digits for size in (1, 2, 5, 10) if 4 * size * digits >= most)
    chosen, *points = (
        (50 * (each.false_alarms_per_hour or 0) / step, 200 - 200 * each.caught / each.events)
        for each in every
    )
    return {"chosen": chosen, "points": points, "step": step}


def _calibration(verdicts: list[Verdict]) -> dict[str, Any]:
    """Compare the scores of the windows that were given a label with how often they were right."""
    scored = [each._replace(scores=each.scores[each.known]) for each in verdicts]
    scored = [each for each in scored if each.scores.size]
    if not scored:
        return {}
    claimed = np.concatenate([each.scores.max(axis=1) for each in scored])
    right = np.concatenate(
        [np.array(each.classes)[each.scores.argmax(axis=1)] == each.label for each in scored]
    )
    bins = np.minimum(claimed * _BINS, _BINS - 1).astype(int)
    points = [
        (claimed[bins == b].mean(), right[bins == b].mean(), (bins == b).mean())
        for b in np.unique(bins)
    ]
    error = sum(abs(said - true) * share for said, true, share in points)
    return {"points": points, "error": error, "claimed": claimed.mean(), "right": right.mean()}


def _channels(verdicts: list[Verdict]) -> list[tuple[Any, ...]]:
    """Give the accuracy with only one channel heard, and with only that one silenced.

    A silenced channel says of each item what it says on average. With none silenced, the logits
    are those of the verdicts, so the last row is the report's own accuracy.
    """
    heard = [each for each in verdicts if each.shares]
    if not heard or len(names := list(heard[0].shares)) < 2:
        return []
    by_model = defaultdict(list)
    for verdict in heard:
        by_model[verdict.model].append(verdict)
    hits = np.zeros((len(names), 2))
    for each in by_model.values():
        truths = np.array([verdict.classes.index(verdict.label) for verdict in each])
        whole = np.log([np.maximum(v.scores.mean(axis=0), _TINY) for v in each])[:, None]
        parts = np.array([[v.shares.get(name, 0 * whole[0, 0]) for name in names] for v in each])
        parts -= parts.mean(axis=0)
        others = parts.sum(axis=1, keepdims=True) - parts
        for column, logits in enumerate([whole - others, whole - parts]):
            hits[:, column] += (logits.argmax(axis=2) == truths[:, None]).sum(axis=0)
    rows = zip(names, *(hits / len(verdicts)).T.tolist(), strict=True)
    return [*rows, ("All together", np.mean([v.top == v.label for v in verdicts]), None)]


def _pictured(mistakes: list[Mistake]) -> list[Mistake]:
    """Choose the worst of each kind of mistake in turn, so that no kind crowds out another."""
    ranks: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    chosen = set(sorted(mistakes, key=lambda m: next(ranks[m.label, m.answer]))[:_PICTURED])
    return [each for each in mistakes if each in chosen]


def _pictures(mistake: Mistake) -> list[str]:
    path, start, end = mistake.path, mistake.start, mistake.end or math.inf
    drawn, jpeg = Reservoir[bytes](_FRAMES), JpegWriter()
    try:
        for footage in item_footage(
            Item(Path(path), "", "", start, min(end, start + 30)), {0.5: {_VIEW}}
        ):
            if isinstance(footage, Hop):
                drawn.offer(jpeg(footage.slab(_VIEW).frames[0]))
    except StreamerError:
        return []  # a skeleton has no pictures
    return [base64.b64encode(picture).decode() for picture in drawn.kept()]
