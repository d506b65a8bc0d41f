"""Noticing a camera that sends the very same picture again and again."""

import math

import av
import numpy as np

from streamer.arrays import Pixels

FROZEN = "the picture is frozen"

_LONGEST_REPEAT = 10.0
"""Seconds for which a picture may repeat before the camera counts as frozen."""
_INTERVAL = 1.0
_CODEC_RIPPLE = 24
"""Grey levels by which an encoder may touch up a pixel of an unchanging picture."""
_UNTOUCHED = 0.8
"""If this share of the pixels stays exactly the same while the scene changes, it has no noise."""


class FreezeDetector:
    """Compares key frames, at most one a second, and so costs almost nothing on a live camera.

    Between key frames, an encoder repeats the picture of any still scene exactly. A key frame is
    coded afresh, so it differs from the last by the sensor's noise unless the sensor is stuck.

    A still scene with no noise, such as a computer's screen, cannot be told from that until it moves.
    Then most of it stays exactly as it was, and its later rests are not taken for freezes.
    """

    def __init__(self) -> None:
        self.is_frozen = False
        self._reference: Pixels | None = None
        self._since, self._is_repeating = 0.0, False
        self._was_frozen = self._is_noiseless = False
        self._last_key = self._last_between = -math.inf

    def see(self, picture: av.VideoFrame, time: float) -> None:
        if picture.key_frame:
            if time >= self._last_key + _INTERVAL:
                self._last_key = time
                self._see_key_frame(_first_plane(picture), time)
        elif self._is_repeating and time >= self._last_between + _INTERVAL / 3:
            # A short clip played in a loop repeats its key frames too, but moves between them.
            self._last_between = time
            if not self._resembles(_first_plane(picture)):
                self._since, self._is_repeating, self.is_frozen = time, False, False

    def _see_key_frame(self, pixels: Pixels, time: float) -> None:
        self._is_repeating = self._reference is not None and np.array_equal(pixels, self._reference)
        if not self._is_repeating:
            if self._was_frozen or self._is_noiseless:
                self._was_frozen, self._is_noiseless = False, self._is_mostly_untouched(pixels)
            self._reference, self._since = pixels.copy(), time  # the decoder wants its frame back
        is_stuck = self._is_repeating and time >= self._since + _LONGEST_REPEAT
        self.is_frozen = is_stuck and not self._is_noiseless
        self._was_frozen |= self.is_frozen

    def _is_mostly_untouched(self, pixels: Pixels) -> bool:
        reference = self._reference
        if reference is None or reference.shape != pixels.shape:
            return False
        return bool(np.mean(pixels == reference) >= _UNTOUCHED)

    def _resembles(self, pixels: Pixels) -> bool:
        reference = self._reference
        if reference is None or reference.shape != pixels.shape:
            return False
        difference = np.maximum(pixels, reference) - np.minimum(pixels, reference)
        return bool(difference.max() <= _CODEC_RIPPLE)


def _first_plane(picture: av.VideoFrame) -> Pixels:
    """Every other row of the brightness of most formats, with no copy and without the padding."""
    plane, components = picture.planes[0], picture.format.components
    row = plane.width * sum(each.bits + 7 >> 3 for each in components if each.plane == 0)
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height : 2, :row]  # type: ignore[call-overload, no-any-return]
