"""The events and their wire format. docs/subscribing.md describes every field.

To add a kind of event, write its class here and name it in `Event`. The sinks, the text formats
and the subscriber then carry it with no change.
"""

import secrets
from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias, TypeVar, get_args
from urllib.parse import quote

import msgspec
from msgspec import UNSET, UnsetType

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"

Box: TypeAlias = tuple[float, float, float, float]
"""x, y, width and height, as fractions of the whole upright frame."""

State: TypeAlias = Literal["online", "offline", "damaged", "dropped", "heartbeat"]


class _Event(msgspec.Struct, kw_only=True, tag_field="kind", tag=str.lower):
    schema: Literal[1] = 1
    source: str
    run: str = ""
    seq: int = 0

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def topic(self) -> bytes:
        return topic_prefix(self.source) + f"{self.kind}/".encode()

    def to_dict(self) -> dict[str, Any]:
        """The event as its JSON object."""
        return msgspec.json.decode(msgspec.json.encode(self))  # type: ignore[no-any-return]

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]

    def concerns(self, task: str) -> bool:
        """Whether a subscriber to one task wants it. An event with no task concerns them all."""
        return getattr(self, "task", UNSET) in {task, UNSET}

    def summary(self) -> tuple[str, str]:
        """The two cells that end its line in a table: what it is about, and what it says."""
        return self.kind, getattr(self, "label", "")


class Heat(msgspec.Struct):
    """How strongly each part of a rectangle of the picture drove a window's `level`."""

    box: Box
    levels: list[list[float]]
    """Rows of equal cells that fill the box, on the scale of `level`."""


class Window(_Event, kw_only=True):
    """What a model makes of one window of footage."""

    task: str
    model: str
    start: float
    end: float
    time: str | None
    label: str
    score: float | None
    scores: dict[str, float]
    track: int | UnsetType = UNSET
    box: Box | UnsetType = UNSET
    box_time: float | UnsetType = UNSET
    """For a track, the media time of the frame in which its box was found."""
    zone: str | UnsetType = UNSET
    level: float | UnsetType = UNSET
    reason: str | UnsetType = UNSET
    heat: Heat | UnsetType = UNSET
    yaw: float | UnsetType = UNSET
    pitch: float | UnsetType = UNSET

    def summary(self) -> tuple[str, str]:
        notes = [
            "" if self.score is None else f"{self.score:4.0%}",
            "" if self.level is UNSET else f"level {self.level:.2f}",
            f"({self.reason})" if self.reason else "",
        ]
        text = f"{self.label:<20} {'  '.join(filter(None, notes))}"
        return f"{self.task} {self.track or ''}", text


class Segment(_Event, kw_only=True):
    """A stretch with one smoothed label, sent when it begins (`end` is null) and when it ends."""

    task: str
    model: str
    start: float
    end: float | None
    time: str | None
    label: str
    score: float | None = None
    """The mean score of its windows that had this label, so far."""
    track: int | UnsetType = UNSET
    zone: str | UnsetType = UNSET

    def summary(self) -> tuple[str, str]:
        score = "" if self.score is None else f" {self.score:.0%}"
        return self.kind, f"{self.label} ({self.task}){score}"


class Alert(_Event, kw_only=True):
    """A rule has fired. It is sent when it begins (`end` is null), and again when it ends."""

    id: str
    rule: str
    label: str
    start: float
    end: float | None
    time: str | None
    score: float | None = None
    """The highest score or level of its windows so far. `box` and `reason` are that window's."""
    task: str | UnsetType = UNSET
    model: str | UnsetType = UNSET
    zone: str | UnsetType = UNSET
    box: Box | UnsetType = UNSET
    reason: str | UnsetType = UNSET
    threshold: float | UnsetType = UNSET
    """What that window's score or level had to pass."""
    crop: Box | UnsetType = UNSET
    """The part of the picture that its zone or camera is cropped to."""
    clip: str | UnsetType = UNSET
    picture: str | UnsetType = UNSET

    def summary(self) -> tuple[str, str]:
        peak = "" if self.score is None else f"peak {self.score:.2f}"
        parts = self.rule, "begins" if self.end is None else "ends", peak, self.reason, self.clip
        return "ALERT", "  ".join(part for part in parts if part)


class Status(_Event, kw_only=True):
    """The state of a source. `start` and `end` bound footage that was not seen."""

    state: State
    detail: str = ""
    start: float | None = None
    end: float | None = None
    time: str | None = None
    current: list[Segment] | UnsetType = UNSET
    """In a heartbeat, the segments that are open."""

    def summary(self) -> tuple[str, str]:
        return self.kind, ": ".join(filter(None, [self.state, self.detail]))


Event: TypeAlias = Window | Segment | Alert | Status
E = TypeVar("E", bound=Event)

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Event).decode


class _AnyKind(msgspec.Struct):
    kind: str


def decode(message: bytes) -> Event | None:
    """Read an event from JSON. The result is None for a kind that only a later release knows.

    Raises msgspec.DecodeError if the message is not an event at all.
    """
    try:
        return _decode(message)
    except msgspec.ValidationError:
        kind = msgspec.json.decode(message, type=_AnyKind).kind
        if any(kind == known.__struct_config__.tag for known in get_args(Event)):
            raise
        return None


def json_schema() -> dict[str, Any]:
    """The JSON Schema of the events, of which docs/event.schema.json is a copy."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Event)}


def topic_prefix(source: str) -> bytes:
    """How the topics of a source begin. The final slash keeps `cam1` from matching `cam10`."""
    return f"{quote(source, safe='')}/".encode()


def timestamp(unix_time: float | None) -> str | None:
    if unix_time is None:
        return None
    moment = datetime.fromtimestamp(unix_time, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_run() -> str:
    return secrets.token_hex(3)


class Numbering:
    """Gives each event the name of its run, and the next number for its source and kind."""

    def __init__(self, run: str | None = None) -> None:
        self.run = run or new_run()
        self._counts: Counter[tuple[str, str]] = Counter()

    def stamp(self, event: E) -> E:
        topic = event.source, event.kind
        event.run, event.seq = self.run, self._counts[topic]
        self._counts[topic] += 1
        return event
