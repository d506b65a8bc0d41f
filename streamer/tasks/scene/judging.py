"""A scene labeller's verdicts on labelled items."""

from collections.abc import Iterable

import numpy as np

from streamer.analysis.coder import HopSummaries
from streamer.analysis.context import Context
from streamer.analysis.describing import DescribedItems
from streamer.arrays import Floats, batched
from streamer.datasets.items import Item
from streamer.datasets.reading import item_windows
from streamer.errors import InputError
from streamer.jobs.runtime import Runtime
from streamer.learn.linear import LinearClassifier
from streamer.learn.report import Verdict
from streamer.tasks.judging import Judged
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.threads import one_blas_thread


def judge_described(
    data: DescribedItems, labeller: SceneLabeller, numbers: list[int]
) -> list[Verdict]:
    windows = [(number, window) for number in numbers for window in data.windows[number]]
    seconds = (each for number in numbers for each in data.seconds[number])
    judged = _judged(labeller, zip(data.summaries(labeller.coder, windows), seconds, strict=True))
    ends = np.cumsum([len(data.windows[number]) for number in numbers])[:-1]
    per_item = zip(numbers, *(np.split(rows, ends) for rows in judged), strict=True)
    return [_verdict(labeller, data.items[number], *rows) for number, *rows in per_item]


def judge_footage(labeller: SceneLabeller, runtime: Runtime, item: Item) -> Judged:
    """Judge every window of an item, and note what each channel added to the verdict."""
    stream = labeller.coder.windows(Context(runtime))
    faults: list[str] = []
    try:
        with one_blas_thread():
            windows = item_windows(item, labeller.recipe, stream, faults)
            judged = _judged(labeller, ((window.parts, window.seconds) for window in windows))
    except InputError as error:
        return None, [str(error)]
    return _verdict(labeller, item, *judged), faults


def _judged(
    labeller: SceneLabeller, windows: Iterable[tuple[list[HopSummaries], float]]
) -> list[Floats]:
    """Give arrays with a row for each window: its scores, whether it is known, and each channel's logits."""
    found = []
    for batch in batched((*labeller.coder.encode(hops), seconds) for hops, seconds in windows):
        parts, profiles, seconds = zip(*batch, strict=True)
        codes = np.stack(list(map(np.concatenate, parts)))
        columns = [*labeller.judge(codes, np.stack(profiles), seconds)]
        if isinstance(labeller.classifier, LinearClassifier):
            ends = np.cumsum(list(map(len, parts[0])))[:-1]
            weights = labeller.classifier.weights[: len(labeller.classes)]
            pairs = zip(np.hsplit(codes, ends), np.hsplit(weights, ends), strict=True)
            columns += [part @ own.T for part, own in pairs]
        found.append(columns)
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _verdict(
    labeller: SceneLabeller, item: Item, scores: Floats, known: Floats, *logits: Floats
) -> Verdict:
    pairs = zip(labeller.recipe.channels, logits, strict=False)
    shares = {channel.name: rows.mean(axis=0) for channel, rows in pairs}
    return item.verdict(labeller.classes, zip(scores, known, strict=True))._replace(shares=shares)
