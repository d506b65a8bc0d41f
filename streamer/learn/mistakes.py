"""Every item that a model got wrong, and what the pattern of them suggests."""

import math
from collections import Counter
from collections.abc import Iterator

import msgspec

from streamer.labels import UNKNOWN
from streamer.learn.report import Report, Verdict

_PATTERN = 3
"""Fewer mistakes than this make no pattern."""
_FEW_ITEMS, _SURE = 5, 0.9


class Mistake(msgspec.Struct, frozen=True):
    path: str
    start: float
    end: float | None
    group: str
    label: str
    answer: str
    """The top class, or `unknown` if most windows were."""
    top: str
    score: float | None
    """The mean score of the top class."""


def mistakes_of(verdicts: list[Verdict]) -> list[Mistake]:
    """List the items that were not named right. The surest wrong names come first."""
    found = [
        Mistake(
            _text(each.place[0]),
            each.place[1],
            each.place[2] if each.place[2] < math.inf else None,
            _text(each.group),
            each.label,
            each.named,
            each.top,
            round(float(each.scores.mean(axis=0).max()), 4) if each.scores.size else None,
        )
        for each in verdicts
        if each.named != each.label
    ]
    return sorted(found, key=lambda each: (each.answer == UNKNOWN, -(each.score or 0)))


def _text(name: str) -> str:
    return name.encode(errors="replace").decode()


def advice_on(report: Report, verdicts: list[Verdict]) -> list[str]:
    """Say what the clips lack, and then what to do about the mistakes."""
    mistakes = mistakes_of(verdicts)
    misnamed = [each for each in mistakes if each.answer != UNKNOWN]
    return [
        *report.advice,
        *_on_guessing(report, verdicts),
        *_on_unknown(mistakes, len(verdicts)),
        *_on_pairs(report),
        *_on_groups(mistakes, verdicts),
        *_on_sure(misnamed),
        *_on_few(verdicts),
    ]


def _on_guessing(report: Report, verdicts: list[Verdict]) -> Iterator[str]:
    counts = Counter(each.label for each in verdicts if each.label != UNKNOWN)
    if len(counts) > 1 and report.accuracy is not None:
        (largest, count), total = counts.most_common(1)[0], counts.total()
        if report.accuracy <= count / total:
            yield (
                f"Always saying {largest} would be right for {count / total:.0%} of the items, "
                "which is no worse. Check the labels, and crop to where the difference shows."
            )


def _on_unknown(mistakes: list[Mistake], total: int) -> Iterator[str]:
    unknown = [each for each in mistakes if each.answer == UNKNOWN and each.score is not None]
    if len(unknown) >= min(_PATTERN, total) and 20 * len(unknown) >= total:
        right = sum(each.top == each.label for each in unknown)
        yield (
            f"{len(unknown)} of the {total} items were called unknown, as unlike all that was "
            "taught. Add clips from their cameras and in their light."
            + f" The top class was right for {right} of them, so a higher --tolerance would help too."
            * (right >= 0.8 * len(unknown))
        )


def _on_pairs(report: Report) -> Iterator[str]:
    cells = ((label, *cell) for label, row in report.confusion.items() for cell in row.items())
    pairs = Counter({(a, b): count for a, b, count in cells if b not in {a, UNKNOWN}})
    for (label, answer), count in pairs.most_common(1):
        back = pairs[answer, label]
        if count < _PATTERN or 4 * (count + back) < pairs.total():
            return
        if label == UNKNOWN:
            yield (
                f"{count} items of no class were taken for {answer}. "
                "Teach some like them under the label unknown."
            )
        elif 3 * back > count:
            yield (
                f"{label} and {answer} are taken for each other, {count} and {back} times. "
                "Check that their labels follow one rule, and add clips near the line between them."
            )
        else:
            yield (
                f"{label} is taken for {answer} {count} times, and seldom the reverse. "
                f"Add clips of {label} like those that were missed."
            )


def _on_groups(mistakes: list[Mistake], verdicts: list[Verdict]) -> Iterator[str]:
    sizes = Counter(_text(each.group) for each in verdicts)
    for group, count in Counter(each.group for each in mistakes).most_common(1):
        others = len(verdicts) - sizes[group]
        is_apart = others and count / sizes[group] > 2 * (len(mistakes) - count) / others
        if count >= max(_PATTERN, len(mistakes) / 4) and is_apart:
            yield (
                f"{count} of the {len(mistakes)} mistakes are in one group of {sizes[group]} items: "
                f"{group}. Check its labels, and add footage like it."
            )


def _on_sure(misnamed: list[Mistake]) -> Iterator[str]:
    if sure := sum((each.score or 0) >= _SURE for each in misnamed):
        yield (
            f"The model was at least {_SURE:.0%} sure of {sure} of its mistakes. "
            "Look at those first, since the label may be what is wrong."
        )


def _on_few(verdicts: list[Verdict]) -> Iterator[str]:
    counts = Counter(each.label for each in verdicts if each.label != UNKNOWN)
    if few := sorted(label for label, count in counts.items() if count < _FEW_ITEMS):
        names = ", ".join(few[:10]) + f" and {len(few) - 10} more" * (len(few) > 10)
        yield f"Tested on fewer than {_FEW_ITEMS} items, which proves little: {names}."
