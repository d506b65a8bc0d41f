"""What a task makes of one window, before it is dressed as an event."""

from typing import NamedTuple, TypeAlias

from streamer.arrays import Floats

Box: TypeAlias = tuple[float, float, float, float]


class Finding(NamedTuple):
    start: float
    end: float
    arrived: float | None
    label: str
    scores: Floats
    """In the order of the model's classes."""
    track: int | None = None
    box: Box | None = None
