"""Whether a new model is better than the old one, on the same clips, which neither has seen."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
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
    is_added: bool
    """Whether the clip, or its label, came after the old model."""


class Tally(msgspec.Struct, frozen=True):
    """How many clips were tested, and how many of them each model got right."""

    tested: int
    old: int
    new: int

    @classmethod
    def of(cls, answers: Sequence[Answers]) -> Self:
        old = sum(each.old == each.label for each in answers)
        return cls(len(answers), old, sum(each.new == each.label for each in answers))

    def __str__(self) -> str:
        return f"{self.new} of {self.tested} held-out clips are right, against {self.old} before"


class Comparison(msgspec.Struct, frozen=True):
    earlier: Tally
    added: Tally
    per_class: dict[str, Tally]
    mistakes: list[Answers]
    """The clips that either of the two got wrong."""
    doubt: str | None = None
    """Why these figures could miss a loss."""

    @classmethod
    def of(cls, answers: list[Answers], doubt: str | None) -> Self:
        return cls(
            Tally.of([each for each in answers if not each.is_added]),
            Tally.of([each for each in answers if each.is_added]),
            {
                label: Tally.of([each for each in answers if each.label == label])
                for label in sorted({each.label for each in answers})
            },
            [each for each in answers if not each.old == each.new == each.label],
            doubt,
        )

    @property
    def objection(self) -> str | None:
        """Say why the new model is not to replace the old one unasked, or give None if it may.

        Added clips are mostly the old model's mistakes, and wrong labels agree with each other.
        So a loss on the earlier clips is excused only if it could be chance and the gain could not.
        """
        if not (tested := self.earlier.tested + self.added.tested):
            return "No clip could be held out, so nothing shows that it is better."
        total = Tally(tested, self.earlier.old + self.added.old, self.earlier.new + self.added.new)
        if total.new < total.old:
            return f"It is worse: {total}."
        mended, broken = _changes(self.mistakes)
        kept = _changes(each for each in self.mistakes if not each.is_added)
        if self.earlier.new < self.earlier.old and (
            _is_rare(*kept) or not _is_rare(broken, mended)
        ):
            return f"It is worse on the earlier clips: {self.earlier}."
        for label, tally in self.per_class.items():
            is_halved = 2 * tally.new <= tally.old and tally.old - tally.new > 1
            if is_halved or _is_rare(*_changes(m for m in self.mistakes if m.label == label)):
                return f"It is worse at {label}: {tally}."
        return self.doubt


def _changes(mistakes: Iterable[Answers]) -> tuple[int, int]:
    """Count the clips that the new model mended, and those that it broke."""
    counts = Counter((each.old == each.label, each.new == each.label) for each in mistakes)
    return counts[False, True], counts[True, False]


def _is_rare(heads: int, tails: int) -> bool:
    """A one-sided sign test: would a fair coin seldom give so few heads?"""
    ways = sum(math.comb(heads + tails, count) for count in range(heads + 1))
    return bool(ways / 2 ** (heads + tails) < _CHANCE)
