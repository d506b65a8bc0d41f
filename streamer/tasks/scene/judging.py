"""A scene labeller's verdicts on labelled items."""

from collections.abc import Iterable

import numpy as np

from streamer.analysis.coder import HopSummaries
from streamer.analysis.context import Context
from streamer.analysis.describing import DescribedItems
from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.datasets.reading import item_windows
from streamer.errors import InputError
from streamer.jobs.runtime import Runtime
from streamer.learn.linear import LinearClassifier
from streamer.learn.report import Verdict
from streamer.tasks.judging import Judged
from streamer.tasks.scene.labeller import Judgement, SceneLabeller
from streamer.threads import one_blas_thread


def judge_described(
    data: DescribedItems, labeller: SceneLabeller, numbers: list[int]
) -> list[Verdict]:
    verdicts = []
    for number in numbers:
        hops = data.summaries(labeller.coder, [(number, each) for each in data.windows[number]])
        windows = zip(hops, data.seconds[number], strict=True)
        verdicts.append(_verdict(labeller, data.items[number], windows))
    return verdicts


def judge_footage(labeller: SceneLabeller, runtime: Runtime, item: Item) -> Judged:
    """Judge every window of an item, and note what each channel added to the verdict."""
    stream = labeller.coder.windows(Context(runtime))
    faults: list[str] = []
    try:
        with one_blas_thread():
            windows = item_windows(item, labeller.recipe, stream, faults)
            verdict = _verdict(labeller, item, ((each.parts, each.seconds) for each in windows))
    except InputError as error:
        return None, [str(error)]
    return verdict, faults


def _verdict(
    labeller: SceneLabeller, item: Item, windows: Iterable[tuple[list[HopSummaries], float]]
) -> Verdict:
    judged, totals = [], dict[str, Floats]()
    for hops, seconds in windows:
        judgement = labeller.judge(hops, seconds)
        judged.append((judgement.scores, judgement.reason is None))
        for name, logits in _logits_by_part(labeller, judgement).items():
            totals[name] = totals.get(name, 0) + logits[: len(labeller.classes)]
    shares = {name: total / len(judged) for name, total in totals.items()}
    return item.verdict(labeller.classes, judged)._replace(shares=shares)


def _logits_by_part(labeller: SceneLabeller, judgement: Judgement) -> dict[str, Floats]:
    if not isinstance(labeller.classifier, LinearClassifier):
        return {}
    ends = np.cumsum(list(map(len, judgement.codes)))[:-1]
    weights = np.hsplit(labeller.classifier.weights, ends)
    names = [*(channel.name for channel in labeller.recipe.channels), "moving regions"]
    parts = zip(names, weights, judgement.codes, strict=False)
    return {name: own @ code for name, own, code in parts}
