"""The requests and replies by which a subscriber pages through a journal."""

import msgspec


class Request(msgspec.Struct):
    since: float
    """Unix time."""
    cursor: tuple[int, int] | None = None
    """From the last page; None for the first."""


class Page(msgspec.Struct):
    events: list[msgspec.Raw]
    cursor: tuple[int, int] | None
    """None when the journal holds no more."""
