"""What the streams of one zone of one source share."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from streamer.jobs.runtime import Runtime
from streamer.video.hops import Hop

T = TypeVar("T")


class Context:
    def __init__(self, runtime: Runtime, state: Path | None = None) -> None:
        self.runtime = runtime
        self.state = state
        """Under `watch`, a folder for this camera and zone alone, which may not exist yet.

        A stream that learns as it watches keeps there what must outlive a restart.
        """
        self._hop: Hop | None = None
        self._found: dict[Hashable, Any] = {}

    def once(self, hop: Hop, key: Hashable, work: Callable[[Hop], T]) -> T:
        """Do some work on a hop, unless another stream has done it under the same key.

        The streams begin together and are given each hop in the same order. The same one is
        therefore always the first to ask, and it has seen all the earlier hops.
        """
        if hop is not self._hop:
            self._hop, self._found = hop, {}
        if key not in self._found:
            self._found[key] = work(hop)
        return self._found[key]  # type: ignore[no-any-return]

    def end_hop(self) -> None:
        """Let go of the hop and of the work on it, which would be a megabyte for each camera."""
        self._hop, self._found = None, {}
