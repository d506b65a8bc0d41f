"""Gathering the evidence for a name along a track, so that one lucky window names nobody."""

from collections import deque

import numpy as np

from streamer.arrays import Floats
from streamer.faces.recognition import Recogniser

MEMORY = 8.0
"""A window counts as evidence for this many seconds after its end."""

STRANGER, UNSURE = "not in the gallery", "too little evidence"

_LEAST_OWN_STRENGTH = 0.75
"""A window must itself come this near to the limit, since a track can pass to another person."""


class TrackEvidence:
    """Remembers the recent outputs of one source's tracks, and says which may be named."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._recent: deque[tuple[float, int, Floats]] = deque()

    def doubt(self, track: int, end: float, outputs: Floats) -> str | None:
        """Take in a track's next window. Return why its top person is not to be named, or None."""
        # The small margin keeps rounding from deciding whether a window on the edge counts.
        while self._recent and self._recent[0][0] < end - MEMORY + 1e-3:
            self._recent.popleft()
        self._recent.append((end, track, outputs))
        mean = np.mean([each for _, owner, each in self._recent if owner == track], axis=0)
        own, gathered = self._recogniser.strengths(np.stack([outputs, mean]), is_glimpse=True)
        if gathered > 1 and own > _LEAST_OWN_STRENGTH and mean.argmax() == outputs.argmax():
            return None
        return UNSURE if max(own, gathered) > 1 else STRANGER
