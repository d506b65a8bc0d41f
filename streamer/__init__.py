"""Streaming video analytics: teach it your own classes, then label cameras and archives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamer.errors import InputError, StreamerError
    from streamer.events.subscriber import subscribe
    from streamer.tasks.model import Model

__all__ = ["InputError", "Model", "StreamerError", "subscribe"]

_HOMES = {
    "InputError": "errors",
    "Model": "tasks.model",
    "StreamerError": "errors",
    "subscribe": "events.subscriber",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: a subscriber or a capture process should not pay for numba.
    if name in _HOMES:
        return getattr(import_module(f"streamer.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
