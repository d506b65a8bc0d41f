"""A first glance at a recording, after which it can be listed and played."""

from pathlib import Path
from typing import NamedTuple

from streamer.recordings.footage import THUMBNAIL, Footage, Source
from streamer.video.folders import is_still
from streamer.video.hops import View
from streamer.video.writing import JpegWriter

_WHOLE = View(1 << 15, 1 << 15, "picture", 1)


class Survey(NamedTuple):
    seconds: float
    recorded: float | None
    width: int
    height: int
    is_plain: bool
    marks: bytes | None
    poster: bytes


def survey(path: Path) -> Survey:
    """Raises InputError if there is no picture to be had from the file."""
    source, marks = Source(path), None
    with Footage(source) as video:
        first, seconds, recorded = video.frame_at(0), video.duration, video.recorded
    with Footage(source) as video:
        is_plain = video.is_plain()
        is_seekable = is_plain or video.is_seekable()
    if is_still(path):
        seconds = first.end
    elif not (seconds and is_seekable):
        with Footage(source) as video:
            marks, seconds = video.marked()
        marks = None if is_seekable else marks
    height, width, _ = first.pixels(_WHOLE).shape
    poster = JpegWriter()(first.pixels(THUMBNAIL))
    return Survey(max(seconds, first.end, 0.001), recorded, width, height, is_plain, marks, poster)
