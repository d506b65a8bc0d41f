"""An alert's clip and picture: which footage they show, and saving them. Files take the same path."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self, TypeAlias

import av
import numpy as np

from streamer.alerts.alerter import evidence
from streamer.arrays import Pixels
from streamer.errors import StreamerError
from streamer.events.types import Alert, Event, Window
from streamer.history.folder import HistoryFolder
from streamer.labels import label_key
from streamer.video.clips import Clip, ClipSource
from streamer.video.files import VideoFile
from streamer.video.folders import is_still
from streamer.video.frames import Frame
from streamer.video.hops import View
from streamer.video.writing import JpegWriter

log = logging.getLogger(__name__)

MARGIN = 5.0
"""Seconds of footage before an alert, and after it, that its clip shows."""
_LONGEST, _LONGEST_LEAD = 45.0, 25.0
"""The most seconds in a clip, and the most of them that come before the alert was raised."""
_LAST_LOOK = 0.24
"""About how long before a window's end faces are last looked for."""
_PICTURE = View(1280, 1280, "picture", 1)
_RED = 40, 40, 255

Cutter: TypeAlias = Callable[[float, float, float], Clip]
"""Copies the footage from one media time to a second, which must hold the moment at a third."""


@dataclass
class ClipPlan:
    """The footage that an alert's clip is to hold, and the moment that its picture is to show."""

    alert: Alert
    """Its latest event."""
    start: float
    shown: Window | None = None
    """The window that the picture is to show. An alert about the camera may have none."""
    is_sure: bool = False
    """Whether that window's box is known to fit the moment."""
    people: dict[int, Window] = field(default_factory=dict)
    """The latest window of each track."""

    @classmethod
    def of(cls, alert: Alert, cause: Event | None) -> Self:
        """Begin the plan of a new alert, given the event that raised it."""
        start = max(alert.start - MARGIN, 0)
        if not isinstance(cause, Window):
            return cls(alert, start)
        plan = cls(alert, max(start, cause.end - _LONGEST_LEAD), cause, is_sure=not cause.track)
        plan.follow(cause)
        return plan

    @property
    def moment(self) -> float:
        if (window := self.shown) is None:
            return self.alert.start
        middle = (window.start + window.end) / 2
        has_left = self.alert.end is not None and not self.is_sure
        return max(window.end - _LAST_LOOK, middle) if window.track and not has_left else middle

    @property
    def end(self) -> float:
        latest = self.start + _LONGEST
        return latest if self.alert.end is None else min(self.alert.end + MARGIN, latest)

    def follow(self, window: Window) -> None:
        """Let the picture show the alert's strongest window in the clip so far."""
        if self.alert.end is not None or window.zone != self.alert.zone:
            return
        if not window.track:
            self._consider(window, is_sure=True)
            return
        # A person's box is where they were last seen, which may be well before the window's end.
        # It is true of that end if the next window has seen them again.
        before, self.people[window.track] = self.people.get(window.track), window
        if before:
            self._consider(before, is_sure=before.box != window.box)

    def _consider(self, window: Window, is_sure: bool) -> None:
        is_its_own = label_key(window.label) == label_key(self.alert.label)
        best = self.is_sure, evidence(self.shown) if self.shown else 0
        if is_its_own and window.end <= self.end and (is_sure, evidence(window)) > best:
            self.shown, self.is_sure = window, is_sure


def save_evidence(
    folder: HistoryFolder, plan: ClipPlan, source: Path | Cutter, is_last: bool = True
) -> None:
    """Save the clip and the picture, or else leave any earlier ones in place.

    The picture is decoded from the clip, so a clip that does not play is never saved. If the
    last try leaves an alert with nothing, the cause is logged.
    """
    alert = plan.alert
    try:
        if isinstance(source, Path) and is_still(source):
            clip, picture = None, _photo(source)
        else:
            cut = partial(_cut_file, source) if isinstance(source, Path) else source
            clip = cut(plan.start, plan.end, plan.moment)
            picture = clip.picture(plan.moment, _PICTURE)
        folder.write_picture(alert.id, JpegWriter()(_with_box(picture, plan.shown)))
        if clip:
            folder.write(alert.id, clip.suffix, clip.content)
    except (StreamerError, av.FFmpegError, ValueError) as error:  # PyAV refuses a codec by the last
        if is_last and not any(folder.files_of(alert.id)):
            cause = getattr(error, "strerror", None) or error
            log.warning("%s: the alert %s has no clip: %s", alert.source, alert.rule, cause)


def _cut_file(path: Path, start: float, end: float, moment: float) -> Clip:
    with ClipSource(path) as source:
        return source.clip(start, end, moment)


def _photo(path: Path) -> Pixels:
    with VideoFile(path) as photo:
        return next(item for item in photo.frames() if isinstance(item, Frame)).pixels(_PICTURE)


def _with_box(picture: Pixels, window: Window | None) -> Pixels:
    picture = picture.copy()
    if window and window.box:
        x, y, across, down = window.box
        height, width, _ = picture.shape
        left, right = (np.clip([x, x + across], 0, 1) * width).round().astype(int)
        top, bottom = (np.clip([y, y + down], 0, 1) * height).round().astype(int)
        inside, line = picture[top:bottom, left:right], max(width // 300, 2)
        inside[:line] = inside[-line:] = inside[:, :line] = inside[:, -line:] = _RED
    return picture


def clip_start(clip: Path) -> float:
    """The media time, in the alert's source, of the first frame of its saved clip."""
    with av.open(clip) as container:
        return float({key.lower(): text for key, text in container.metadata.items()}["comment"])
