"""The one interface of everything that events are sent to."""

from typing import Protocol

from streamer.events.types import Event


class Sink(Protocol):
    """A destination for the numbered events of one run of `score` or `watch`."""

    def send(self, event: Event) -> None:
        """Take the next event, and pass over it if its kind is of no interest.

        A sink that `watch` uses must return at once, since the cameras do not wait.
        """

    def close(self) -> None:
        """Hand over whatever is still waiting, and release the destination."""
