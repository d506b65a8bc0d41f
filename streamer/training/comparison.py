"""Whether a new model is better than the old one, on the same clips, which neither has seen."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec

from streamer.datasets.items import Item

_CHANCE = 0.05


class Example(NamedTuple):
    """A stretch to learn from: of a lesson, or of one of the user's own clips."""

    id: str
    item: Item
    is_lesson: bool


class Answers(NamedTuple):
    """What both models made of one held-out clip."""

    clip: str
    label: str
    old: str
    new: str
    is_lesson: bool


class Tally(msgspec.Struct, frozen=True):
    """How many clips were tested, and how many of them each model got right."""

    tested: int
    old: int
    new: int

    @classmethod
    def of(cls, answers: Sequence[Answers]) -> Self:
        old, new = (sum(each.label == each[side] for each in answers) for side in (2, 3))
        return cls(len(answers), old, new)


class Comparison(msgspec.Struct, frozen=True):
    clips: Tally
    """The user's own clips."""
    lessons: Tally
    per_class: dict[str, Tally]
    changed: list[Answers]
    """The clips that only one of the two got right."""
    doubt: str | None = None
    """Why these figures could miss a loss."""

    @classmethod
    def of(cls, answers: list[Answers], doubt: str | None) -> Self:
        return cls(
            Tally.of([each for each in answers if not each.is_lesson]),
            Tally.of([each for each in answers if each.is_lesson]),
            {
                label: Tally.of([each for each in answers if each.label == label])
                for label in sorted({each.label for each in answers})
            },
            [each for each in answers if (each.old == each.label) != (each.new == each.label)],
            doubt,
        )

    @property
    def objection(self) -> str | None:
        """Say why the new model is not to replace the old one unasked, or give None if it may.

        Lessons are mostly the old model's mistakes, and wrong lessons agree with each other. So
        gains on them do not excuse a real loss on the user's own clips, or on any class.
        """
        if not (tested := self.clips.tested + self.lessons.tested):
            return "No clip could be held out, so nothing shows that it is better."
        old, new = self.clips.old + self.lessons.old, self.clips.new + self.lessons.new
        if new < old:
            return f"It is worse: {new} of {tested} held-out clips are right, against {old} before."
        if _is_real_loss([each for each in self.changed if not each.is_lesson]):
            return (
                f"It is worse on your own clips: {self.clips.new} of {self.clips.tested} are right, "
                f"against {self.clips.old} before."
            )
        for label, tally in self.per_class.items():
            is_halved = 2 * tally.new <= tally.old and tally.old - tally.new > 1
            if is_halved or _is_real_loss([each for each in self.changed if each.label == label]):
                return (
                    f"It is worse at {label}: {tally.new} of {tally.tested} clips are right, "
                    f"against {tally.old} before."
                )
        return self.doubt


def _is_real_loss(changed: list[Answers]) -> bool:
    """A one-sided sign test: would tossing a coin for each changed clip seldom mend so few?"""
    mended = Counter(each.new == each.label for each in changed)[True]
    ways = sum(math.comb(len(changed), count) for count in range(mended + 1))
    return bool(ways / 2 ** len(changed) < _CHANCE)
