"""How well a model did on items that it had not seen."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from streamer.arrays import Floats, Mask
from streamer.labels import UNKNOWN

_RESAMPLES = 2000
_SIDES: tuple[Literal["left", "right"], ...] = "left", "right"


class Verdict(NamedTuple):
    """What a model said of the windows of one item, beside the truth."""

    label: str
    group: str
    classes: list[str]
    scores: Floats
    """Shape (windows, classes). An item with no windows, such as one with no face, is wrong."""
    known: Mask
    place: tuple[str, float, float] = "", 0, 0
    """The item's path, start and end."""
    shares: Mapping[str, Floats] = {}
    """Each channel's part of the logits, where the classifier is linear."""
    model: int = 0
    """The same for verdicts of the same model."""
    levels: Floats | None = None
    """For a task that measures how unusual footage is, the level of each tenth of a second.

    The first of its `classes` is then the ordinary one.
    """

    @property
    def top(self) -> str:
        return self.classes[self.scores.mean(axis=0).argmax()] if self.scores.size else UNKNOWN

    @property
    def named(self) -> str:
        """The top class, unless most windows were unknown."""
        return self.top if 2 * self.known.sum() >= len(self.known) else UNKNOWN

    @property
    def windows_right(self) -> int:
        """How many windows had the right label. A window that was `unknown` did not."""
        tops = self.scores[self.known].argmax(axis=1) if self.scores.size else ()
        return sum(self.classes[best] == self.label for best in tops)


class Report(msgspec.Struct, frozen=True):
    """Fractions of items. A figure with no items to count is None."""

    accuracy: float | None
    named_right: float | None
    false_accepts: float | None
    window_accuracy: float | None
    interval: tuple[float, float] | None
    per_class: dict[str, float]
    confusion: dict[str, dict[str, int]]
    """For each true label, how many items had each top class; for `unknown`, each name."""
    items: int
    auc: float | UnsetType | None = UNSET
    """Where verdicts have levels, the chance that an event has a higher one than ordinary footage."""
    covers: str | None = None
    """Which footage the figures hold for, such as `on views it has not seen`."""
    accuracy_on_seen_views: float | None = None
    advice: list[str] = []
    """What the clips lack."""

    @classmethod
    def of(cls, verdicts: list[Verdict]) -> Self:
        classed = [verdict for verdict in verdicts if verdict.label != UNKNOWN]
        strangers = [verdict for verdict in verdicts if verdict.label == UNKNOWN]
        pairs = Counter((v.label, v.named if v.label == UNKNOWN else v.top) for v in verdicts)
        names = sorted({name for pair in pairs for name in pair})
        totals = Counter(verdict.label for verdict in verdicts)
        right = [verdict.top == verdict.label for verdict in classed]
        return cls(
            accuracy=_share(sum(right), len(classed)),
            named_right=_share(sum(v.named == v.label for v in classed), len(classed)),
            false_accepts=_share(sum(v.named != UNKNOWN for v in strangers), len(strangers)),
            window_accuracy=_share(
                sum(v.windows_right for v in classed), sum(len(v.scores) for v in classed)
            ),
            interval=_interval(right, [v.group for v in classed]) if classed else None,
            per_class={n: pairs[n, n] / totals[n] for n in sorted(totals) if n != UNKNOWN},
            confusion={
                true: {name: pairs[true, name] for name in names} for true in sorted(totals)
            },
            items=len(verdicts),
            auc=_auc(verdicts),
        )


def _auc(verdicts: list[Verdict]) -> float | UnsetType | None:
    """The area under the ROC curve of all levels together. A tie counts as half."""
    measured = [(v.label == v.classes[0], v.levels) for v in verdicts if v.levels is not None]
    if not measured:
        return UNSET
    events, ordinary = (
        np.sort(np.concatenate([[], *(levels for kind, levels in measured if kind == wanted)]))
        for wanted in (False, True)
    )
    below = sum(int(np.searchsorted(ordinary, events, side).sum()) for side in _SIDES)
    return _share(below, 2 * len(events) * len(ordinary))


def _share(count: int, total: int) -> float | None:
    return count / total if total else None


def _interval(right: list[bool], groups: list[str]) -> tuple[float, float]:
    """95%, by resampling whole groups."""
    _, index = np.unique(groups, return_inverse=True)
    hits = np.bincount(index, right)
    sizes = np.bincount(index)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([hits[d].sum() / sizes[d].sum() for d in draws], [0.025, 0.975])
    # Resampling cannot produce an outcome that was never seen, but a few groups prove little.
    unseen = 1 - 0.025 ** (1 / len(sizes))
    return float(1 - unseen if all(right) else low), float(high if any(right) else unseen)
