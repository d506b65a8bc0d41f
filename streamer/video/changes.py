"""Telling whether a picture has changed, so that costly work on it need not be done again."""

import cv2
import numpy as np

from streamer.arrays import Pixels

_PATCHES = {2: 1.0, 6: 0.5}
"""The sides of the patches that are compared, at half size, and the share of the floor for each."""
_FLOOR, _LEAST_FLOOR, _MOST_FLOOR = 0.4, 3.0, 12.0
"""A change must be this share of the picture's contrast, within these limits in grey levels."""
_NOISE_MARGIN = 9.0
"""A change must also be this many times the median difference: six standard deviations of noise."""
_MOST_NOISE = 3.0
"""In floors. No noise excuses a larger difference, which is how a change of everything is seen."""
_LIGHT = 0.04
"""The whole picture's brightness may drift by this share, as a camera's exposure does."""
_PLAIN = 60
"""No noise, drift or tremble changes a patch of 8×8 pixels by so many grey levels."""
_SHIFT = 0.25
"""An edge may shift by a pixel, as when the camera trembles. That is this share of its ramp."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class ChangeDetector:
    """Compares each picture with the last one that had changed.

    It is not compared with the one just before it, so the slowest movement adds up to a change.
    """

    def __init__(self) -> None:
        self._known: Pixels | None = None

    def has_changed(self, picture: Pixels, more_than: float = 0) -> bool:
        """Whether more than this share of the picture has changed. All of the first one has.

        The picture has the shape (height, width) or (height, width, 3).
        """
        size = max(picture.shape[1] // 2, 1), max(picture.shape[0] // 2, 1)
        new = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
        known = self._known
        if known is None or known.shape != new.shape or _differ(known, new, more_than):
            self._known = new
        return self._known is new


def _differ(known: Pixels, new: Pixels, more_than: float) -> bool:
    if not more_than and _is_plainly_different(known, new):
        return True
    means, spreads = cv2.meanStdDev(known)
    gain = np.float32((cv2.meanStdDev(new)[0].sum() + 1) / (means.sum() + 1))
    if abs(gain - 1) > _LIGHT:
        return True
    floor = min(max(_FLOOR * spreads.max(), _LEAST_FLOOR), _MOST_FLOOR)
    for side, share in _PATCHES.items():
        # Beyond the edge both are black. A mirror there would count noise twice.
        before, after = (
            cv2.blur(each, (side, side), borderType=cv2.BORDER_CONSTANT)
            for each in (known * gain, new.astype(np.float32))
        )
        gaps = np.abs(before - after)
        if gaps.max() <= share * floor:
            continue
        noise = _NOISE_MARGIN * np.median(gaps[::5, ::5])
        limit = np.clip(noise, share * floor, _MOST_NOISE * share * floor)
        if gaps.max() > limit:
            # Only an edge that both pictures have can have shifted.
            ramps = (cv2.morphologyEx(e, cv2.MORPH_GRADIENT, _NEIGHBOURS) for e in (before, after))
            if np.mean(gaps - _SHIFT * np.minimum(*ramps) > limit) > more_than:
                return True
    return False


def _is_plainly_different(known: Pixels, new: Pixels) -> bool:
    """A quick test that settles most moving footage."""
    before, after = (cv2.blur(each, (4, 4)) for each in (known, new))
    return cv2.norm(before, after, cv2.NORM_INF) > _PLAIN
