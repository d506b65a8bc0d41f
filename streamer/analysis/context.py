"""Work that several models need of one hop, done once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from streamer.video.hops import Hop

T = TypeVar("T")


class HopMemo:
    """Shared by streams that all begin together, and are given each hop in the same order.

    The first stream to ask thus always does the work, and has all the history that it needs.
    """

    def __init__(self) -> None:
        self._hop: Hop | None = None
        self._found: dict[Hashable, Any] = {}

    def once(self, hop: Hop, key: Hashable, work: Callable[[Hop], T]) -> T:
        if hop is not self._hop:
            self._hop, self._found = hop, {}
        if key not in self._found:
            self._found[key] = work(hop)
        return self._found[key]  # type: ignore[no-any-return]
