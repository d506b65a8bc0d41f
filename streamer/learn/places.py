"""Telling a place that was taught, whatever the light on it."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.learn.novelty import far_apart

_MOST_KEPT = 256
_SAME_PLACE = 0.5
"""Layouts that correlate at least this well show one place."""


class Places(msgspec.Struct, frozen=True, dict=True):
    layouts: Floats
    """Some training windows' layouts, as rows of length 1 in half precision."""

    @classmethod
    def fit(cls, layouts: Floats) -> Self:
        return cls(layouts[far_apart(layouts, _MOST_KEPT)].astype(np.float16))

    @cached_property
    def _widened(self) -> Floats:
        return self.layouts.astype(np.float32)

    def strangeness(self, layouts: Floats) -> Floats:
        """Return each row's distance from the nearest place. A value above 1 means another place."""
        return (1 - (layouts @ self._widened.T).max(axis=1)) / (1 - _SAME_PLACE)  # type: ignore[no-any-return]
