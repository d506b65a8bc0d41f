"""An alert's clip and picture: which footage they show, and saving them. Files take the same path."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import av
import numpy as np
from msgspec import UNSET

from streamer.alerts.alerter import evidence
from streamer.arrays import Pixels
from streamer.errors import InputError, StreamerError
from streamer.events.types import Alert, Event, Window
from streamer.history.folder import HistoryFolder
from streamer.labels import label_key
from streamer.video.clips import FORMATS, Clip, ClipSource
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
_ROUNDING = 0.002
"""A frame's time may have been rounded down, into the frame before it."""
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

    @classmethod
    def of(cls, alert: Alert, cause: Event | None) -> Self:
        """Begin the plan of a new alert, given the event that raised it."""
        start = max(alert.start - MARGIN, 0)
        if not isinstance(cause, Window):
            return cls(alert, start)
        return cls(alert, max(start, cause.end - _LONGEST_LEAD), cause)

    @property
    def moment(self) -> float:
        if (window := self.shown) is None:
            return self.alert.start
        if window.box_time is UNSET:
            return (window.start + window.end) / 2
        return window.box_time + _ROUNDING

    @property
    def end(self) -> float:
        latest = self.start + _LONGEST
        return latest if self.alert.end is None else min(self.alert.end + MARGIN, latest)

    def follow(self, window: Window) -> None:
        """Let the picture show the alert's strongest window in the clip so far."""
        alert, best = self.alert, evidence(self.shown) if self.shown else 0
        is_its_own = window.zone == alert.zone and label_key(window.label) == label_key(alert.label)
        if alert.end is None and is_its_own and window.end <= self.end and evidence(window) > best:
            self.shown = window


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
            cut = partial(cut_file, source) if isinstance(source, Path) else source
            clip = cut(plan.start, plan.end, plan.moment)
            picture = clip.picture(plan.moment, _PICTURE)
        folder.write_picture(alert.id, JpegWriter()(_with_box(picture, plan.shown)))
        if plan.shown:
            folder.write_window(alert.id, plan.shown)
        if clip:
            folder.write(alert.id, clip.suffix, clip.content)
    except (StreamerError, av.FFmpegError, ValueError) as error:  # PyAV refuses a codec by the last
        if is_last and not any(folder.files_of(alert.id)):
            cause = getattr(error, "strerror", None) or error
            log.warning("%s: the alert %s has no clip: %s", alert.source, alert.rule, cause)


def cut_file(path: Path, start: float, end: float, moment: float) -> Clip:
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


class ClipFacts(NamedTuple):
    start: float
    """The media time, in the alert's source, of its first frame."""
    seconds: float
    is_plain: bool
    """Whether browsers play it as it is."""


def clip_facts(clip: Path) -> ClipFacts:
    try:
        with av.open(clip, format=FORMATS[clip.suffix]) as container:
            start = float(
                {key.lower(): text for key, text in container.metadata.items()}["comment"]
            )
            is_plain = (clip.suffix, container.streams.video[0].name) == (".mp4", "h264")
            return ClipFacts(start, (container.duration or 0) / av.time_base, is_plain)
    except (av.FFmpegError, LookupError, ValueError):
        raise InputError(f"{clip}: damaged") from None
