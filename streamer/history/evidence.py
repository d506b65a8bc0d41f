"""An alert's clip and picture: which footage they show, and saving them. Files take the same path."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, TypeAlias

import av
import numpy as np

from streamer.alerts.alerter import evidence
from streamer.arrays import Pixels
from streamer.errors import StreamerError
from streamer.events.types import Alert, Box, Event, Window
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
    moment: float
    box: Box | None = None
    strength: float = 0

    @classmethod
    def of(cls, alert: Alert, cause: Event | None) -> Self:
        """Begin the plan of a new alert, given the event that raised it."""
        raised = cause.end if isinstance(cause, Window) else alert.start
        plan = cls(alert, max(alert.start - MARGIN, raised - _LONGEST_LEAD, 0), alert.start)
        if isinstance(cause, Window):
            plan._show(cause)
        return plan

    @property
    def end(self) -> float:
        latest = self.start + _LONGEST
        return latest if self.alert.end is None else min(self.alert.end + MARGIN, latest)

    def follow(self, window: Window) -> None:
        """Let the picture show this window instead, if it is the alert's strongest in the clip."""
        alert = self.alert
        is_its_own = window.zone == alert.zone and label_key(window.label) == label_key(alert.label)
        is_in_clip = alert.end is None and window.end <= self.end
        if is_its_own and is_in_clip and evidence(window) > self.strength:
            self._show(window)

    def _show(self, window: Window) -> None:
        # A person's box is where they were last seen. Any other is true of the whole window.
        self.moment = window.end - 0.05 if window.track else (window.start + window.end) / 2
        self.box, self.strength = window.box or None, evidence(window)


def save_evidence(folder: HistoryFolder, plan: ClipPlan, source: Path | Cutter) -> None:
    """Save the clip and the picture, or log why not and leave any earlier ones in place.

    The picture is decoded from the clip, so a clip that does not play is never saved.
    """
    alert = plan.alert
    try:
        if isinstance(source, Path) and is_still(source):
            clip, picture = None, _photo(source)
        else:
            cut = partial(_cut_file, source) if isinstance(source, Path) else source
            clip = cut(plan.start, plan.end, plan.moment)
            picture = clip.picture(plan.moment, _PICTURE)
        folder.write_picture(alert.id, JpegWriter()(_with_box(picture, plan.box)))
        if clip:
            folder.write(alert.id, clip.suffix, clip.content)
    except (StreamerError, av.FFmpegError, ValueError) as error:  # PyAV refuses a codec by the last
        if not any(folder.files_of(alert.id)):
            cause = getattr(error, "strerror", None) or error
            log.warning("%s: the alert %s has no clip: %s", alert.source, alert.rule, cause)


def _cut_file(path: Path, start: float, end: float, moment: float) -> Clip:
    with ClipSource(path) as source:
        return source.clip(start, end, moment)


def _photo(path: Path) -> Pixels:
    with VideoFile(path) as photo:
        return next(item for item in photo.frames() if isinstance(item, Frame)).pixels(_PICTURE)


def _with_box(picture: Pixels, box: Box | None) -> Pixels:
    picture = picture.copy()
    if box:
        x, y, across, down = box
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
