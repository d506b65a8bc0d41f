"""What a user writes to ask for an alert."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Annotated

import msgspec

from streamer.labels import label_key
from streamer.tables import parse_seconds

OFFLINE, TAMPERED = "offline", "tampered"
"""The labels of rules about the camera itself, which need no class of any model."""

_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
_Length = Annotated[float, msgspec.Meta(ge=0, le=1e8)] | str
_CLOCK = r"(\d\d?)(?:[:.](\d\d))? *([ap]m)?"
_DAY = 24 * 60


class Rule(msgspec.Struct, frozen=True, dict=True, kw_only=True, forbid_unknown_fields=True):
    """An `[[alerts]]` table. docs/alerts.md describes its keys."""

    label: _Text
    name: _Text | None = None
    cameras: tuple[_Text, ...] | _Text = ()
    zone: _Text | None = None
    model: _Text | None = None
    above: Annotated[float, msgspec.Meta(ge=0, le=1e6)] | None = None
    lasting: _Length | None = None
    cooldown: _Length = 30.0
    hours: tuple[_Text, ...] | _Text = ()
    per_day: Annotated[float, msgspec.Meta(ge=0.1, le=1000)] | None = None
    webhook: _Text | None = None

    def __post_init__(self) -> None:
        if self.above is not None and self.per_day:
            raise ValueError("give `above` or `per_day`, not both")
        _ = self.least_seconds, self.cooldown_seconds, self._spans

    @property
    def title(self) -> str:
        """How events name the rule."""
        return self.name or self.label

    @property
    def camera_names(self) -> tuple[str, ...]:
        return _listed(self.cameras)

    @cached_property
    def least_seconds(self) -> float | None:
        return None if self.lasting is None else _seconds(self.lasting)

    @cached_property
    def cooldown_seconds(self) -> float:
        return _seconds(self.cooldown)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [_span(part) for text in _listed(self.hours) for part in re.split("[,;]", text)]

    def is_armed_at(self, time: str) -> bool:
        """Whether an event's time falls in the rule's hours, on this machine's local clock."""
        local = datetime.fromisoformat(time).astimezone()
        minute = 60 * local.hour + local.minute
        return any((minute - start) % _DAY < length for start, length in self._spans)


def _listed(texts: tuple[str, ...] | str) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


def _seconds(length: float | str) -> float:
    return parse_seconds(length) if isinstance(length, str) else length


def _span(text: str) -> tuple[int, int]:
    """Give the first minute and the length of a span such as 22:00-06:00, which may cross midnight."""
    if not (found := re.fullmatch(rf" *{_CLOCK} *(?:-|–|—|to) *{_CLOCK} *", text.lower())):
        raise ValueError(f"`hours` are written like 22:00-06:00, not {text!r}")
    if bool(found[3]) != bool(found[6]):
        raise ValueError(f"in the `hours` {text!r}, give am or pm for both times or for neither")
    start, end = (_minute(text, *found.groups()[first : first + 3]) for first in (0, 3))
    if start == end:
        raise ValueError(f"the `hours` {text!r} are empty; leave the key out for all day")
    return start, (end - start) % _DAY or _DAY


def _minute(text: str, hours: str, minutes: str | None, half: str | None) -> int:
    hour, minute = int(hours), int(minutes or 0)
    if minute > 59 or 60 * hour + minute > _DAY or (half and not 1 <= hour <= 12):
        raise ValueError(f"the `hours` {text!r} hold a time that does not exist")
    return 60 * (hour % 12 + 12 * (half == "pm") if half else hour) + minute


def with_default_rules(rules: Sequence[Rule], labels: Sequence[str]) -> tuple[Rule, ...]:
    """Add a rule with default settings for each `--alert LABEL` that names no rule yet."""
    added = {label_key(label): Rule(label=label) for label in labels}
    titles = {label_key(rule.title) for rule in rules}
    return *rules, *(rule for key, rule in added.items() if key not in titles)
