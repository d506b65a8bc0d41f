"""The events and their wire format. docs/subscribing.md describes every field."""

import secrets
from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias, TypeVar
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
        return msgspec.to_builtins(self)  # type: ignore[no-any-return]

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]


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
    zone: str | UnsetType = UNSET
    level: float | UnsetType = UNSET
    reason: str | UnsetType = UNSET
    heat: Heat | UnsetType = UNSET


class Segment(_Event, kw_only=True):
    """A stretch with one smoothed label, sent when it begins (`end` is null) and when it ends."""

    task: str
    model: str
    start: float
    end: float | None
    time: str | None
    label: str
    track: int | UnsetType = UNSET
    zone: str | UnsetType = UNSET


class Status(_Event, kw_only=True):
    """The state of a source. `start` and `end` bound footage that was not seen."""

    state: State
    detail: str = ""
    start: float | None = None
    end: float | None = None
    time: str | None = None
    current: list[Segment] | UnsetType = UNSET
    """In a heartbeat, the segments that are open."""


Event: TypeAlias = Window | Segment | Status
E = TypeVar("E", bound=Event)

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Event).decode


def json_schema() -> dict[str, Any]:
    """docs/event.schema.json is this."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Event)}


def topic_prefix(source: str) -> bytes:
    """Ends with a delimiter, so that `cam1` does not match `cam10`."""
    return f"{quote(source, safe='')}/".encode()


def timestamp(unix_time: float | None) -> str | None:
    if unix_time is None:
        return None
    moment = datetime.fromtimestamp(unix_time, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_run() -> str:
    return secrets.token_hex(3)


class Numbering:
    """Stamps the events of one run, counting within each topic."""

    def __init__(self, run: str | None = None) -> None:
        self.run = run or new_run()
        self._counts: Counter[tuple[str, str]] = Counter()

    def stamp(self, event: E) -> E:
        topic = event.source, event.kind
        event.run, event.seq = self.run, self._counts[topic]
        self._counts[topic] += 1
        return event
