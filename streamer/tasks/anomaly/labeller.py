"""Labelling windows as `normal` or `anomaly`."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np
from msgspec.structs import replace

from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.labeller import Stream, VideoLabeller
from streamer.analysis.windows import FindingStream, Span
from streamer.datasets.items import Item
from streamer.datasets.reading import item_windows
from streamer.events.types import Heat
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.tasks.anomaly.learner import Learner
from streamer.tasks.anomaly.ordinary import WHOLE_PICTURE, Judgement, Ordinary, measure
from streamer.tasks.anomaly.recipe import AnomalyRecipe, Described, Observation
from streamer.video.hops import Hop

NORMAL, ANOMALY = CLASSES = "normal", "anomaly"
STATE_FILE = "anomaly.state"


class AnomalyLabeller(VideoLabeller, frozen=True, tag="anomaly"):
    recipe: AnomalyRecipe
    ordinary: Ordinary | None = None
    """If there is none, each stream learns its own from the footage that it is given."""

    extra_fields = "level", "reason"
    is_teachable, ordinary_class = True, NORMAL
    strict_threshold = 1.25  # ordinary footage that passes a level of 1 does so only barely

    @property
    def classes(self) -> list[str]:
        return list(CLASSES)

    @property
    def history(self) -> float:
        return self.recipe.window + self.recipe.hop if self.ordinary else math.inf

    def stream(self, context: Context) -> Stream:
        if self.ordinary is None:
            return _LearningStream(self.recipe, context)
        return FindingStream(self.recipe.windows(), partial(_findings, self._judge))

    def warm_up(self, runtime: Runtime) -> None:
        stream = self.stream(Context(runtime))
        list(stream.push(Hop.blank(self.recipe.hop, self.recipe.views)))
        list(stream.flush())

    def accepting(self, lessons: Sequence[Item]) -> Self:
        assert self.ordinary
        ordinary = self.ordinary
        for item in lessons:
            if item.label == NORMAL:
                for span in item_windows(item, self.recipe, self.recipe.windows(), []):
                    ordinary = ordinary.allowing(Observation.of(span))
        return replace(self, ordinary=ordinary)

    def _judge(self, seen: Observation) -> Judgement:
        assert self.ordinary
        return self.ordinary.judge(*measure(seen, self.ordinary.backgrounds))


class _LearningStream(FindingStream[list[Described]]):
    def __init__(self, recipe: AnomalyRecipe, context: Context) -> None:
        self._learner = Learner(recipe, context.state and context.state / STATE_FILE)
        super().__init__(recipe.windows(), partial(_findings, self._learner.judge))

    def flush(self) -> Iterator[Finding]:
        yield from super().flush()
        self._learner.save()


def _findings(
    judge: Callable[[Observation], Judgement | None], span: Span[list[Described]]
) -> list[Finding]:
    when = span.start, span.end, span.arrived
    if (found := judge(Observation.of(span))) is None:
        return [Finding(*when, UNKNOWN, np.full(2, 0.5), level=0, reason="learning")]
    # The scores cross at a level of 1. They are for smoothing, and are not probabilities.
    normal = 1 / (1 + found.level**4)
    heat = None if found.heat is None else found.heat.astype(float).round(2).tolist()
    return [
        Finding(
            *when,
            ANOMALY if found.reason else NORMAL,
            np.array([normal, 1 - normal]),
            box=found.box,
            level=found.level,
            reason=found.reason,
            heat=heat and Heat(WHOLE_PICTURE, heat),
        )
    ]
