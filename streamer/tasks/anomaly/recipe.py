"""The settings of an anomaly model, and the reading of hops that follows from them."""

from typing import Annotated, Literal, NamedTuple, Self

import msgspec

from streamer.analysis.recipe import Recipe, is_whole
from streamer.analysis.windows import ListReader, Span, WindowStream
from streamer.descriptors.snapshots import Snapshot, snapshot
from streamer.tasks.anomaly.measures import Amounts, lasting_motion, motion_amounts
from streamer.video.hops import Hop, View

_RATE = 10
_Side = Annotated[int, msgspec.Meta(ge=128, le=384, multiple_of=16)]

Described = tuple[Snapshot, Amounts]
"""What is kept of a hop."""


class Observation(NamedTuple):
    """All that can be known of a window without a model."""

    snapshots: list[Snapshot]
    motion: Amounts

    @classmethod
    def of(cls, span: Span[list[Described]]) -> Self:
        hops = [hop for part in span.parts for hop in part]
        return cls([still for still, _ in hops], lasting_motion([motion for _, motion in hops]))


class AnomalyRecipe(Recipe, frozen=True, kw_only=True):
    task: Literal["anomaly"] = "anomaly"
    window: Annotated[float, msgspec.Meta(ge=0.6, le=5)] = 1.5
    hop: Annotated[float, msgspec.Meta(ge=0.2, le=1)] = 0.5
    size: tuple[_Side, _Side] = 192, 128
    tolerance: Annotated[float, msgspec.Meta(ge=0.1, le=10)] = 1.0
    """Every limit on motion and appearance is multiplied by this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_whole(self.hop * _RATE) or self.hops_per_window < 3:
            raise ValueError("a hop must be whole tenths of a second, and a window at least 3 hops")

    @property
    def _grey(self) -> View:
        return View(*self.size, "grey", _RATE)

    @property
    def _colour(self) -> View:
        return View(self.size[0] // 4, self.size[1] // 4, "yuv", 1 / self.hop)

    @property
    def views(self) -> set[View]:
        return {self._grey, self._colour}

    def describe(self, hop: Hop) -> Described:
        grey = hop.slab(self._grey)
        still, motion = snapshot(grey.frames[:, 0], grey.times, hop.slab(self._colour).frames[0])
        return still, motion_amounts(motion)

    def windows(self) -> WindowStream[list[Described]]:
        return WindowStream(self.hops_per_window, ListReader(lambda hop: [self.describe(hop)]))
