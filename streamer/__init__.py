"""Streaming video analytics: teach it your own classes, then label cameras and archives."""

from typing import TYPE_CHECKING

from streamer.lazy import lazily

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


# A subscriber or a capture process should not pay for numba.
__getattr__ = lazily(__name__, _HOMES)
