"""Keeping a lesson's footage, and showing any clip in a browser."""

import math
import tempfile
from pathlib import Path

import av

from streamer.errors import InputError, StreamerError
from streamer.userfiles import file_errors, replacing
from streamer.video.clips import Clip, ClipSource
from streamer.video.files import VideoFile, video_length
from streamer.video.folders import is_still, media_files
from streamer.video.frames import Frame
from streamer.video.hops import Crop, View
from streamer.video.writing import JpegWriter, write_video

MARGIN = 2.0
"""Seconds kept on each side, since training widens a brief lesson to whole windows."""
_LONGEST = 600
_SHORTEST = 0.01
_LONGEST_SHOWN = 30
_THUMBNAIL, _SHOWN = View(320, 320, "picture", 1), View(854, 854, "picture", 1)


def keep(footage: Path | Clip, start: float, end: float, stem: Path) -> tuple[Path, Clip]:
    """Copy the packets of a stretch into a file, so that training sees the camera's own pixels."""
    if not 0 < end - start <= _LONGEST:
        raise StreamerError(f"A lesson must end after it starts, within {_LONGEST // 60} minutes")
    if isinstance(footage, Path) and is_still(footage):
        length = video_length(footage)
        with file_errors(footage):
            footage = Clip(footage.read_bytes(), footage.suffix, 0, length)
    elif isinstance(footage, Path):
        try:
            with ClipSource(footage) as source:
                footage = source.clip(max(start - MARGIN, 0), end + MARGIN, start)
        except av.FFmpegError as error:
            raise InputError(f"That footage cannot be copied: {error.strerror}") from None
    if min(end, footage.end) - max(start, footage.start) < _SHORTEST:
        raise InputError("There is no footage of that moment")
    with file_errors(stem.parent):
        stem.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path := stem.with_suffix(footage.suffix)) as file:
        file.write(footage.content)
    return path, footage


def thumbnail(path: Path, start: float, end: float, crop: Crop | None) -> bytes:
    """Give a JPEG from early in a stretch, though not its first frame, which is often a poor one."""
    moment, found = start + min((end - start) / 2, 1), None
    with VideoFile(_first_file(path)) as video:
        for item in video.frames(start, math.inf):
            if isinstance(item, Frame) and (found := item).end > moment:
                break
    if found is None:
        raise InputError(f"{path}: has no frames from {start:g} s on")
    return JpegWriter()(found.pixels(_THUMBNAIL.of_part(crop)))


def playable(path: Path, start: float, end: float, crop: Crop | None) -> bytes:
    """Give the first half minute of a stretch, as the model sees it, in a form that browsers play."""
    view = _SHOWN.of_part(crop)
    with VideoFile(_first_file(path)) as video, tempfile.TemporaryDirectory() as scratch:
        frames = video.frames(start, min(end, start + _LONGEST_SHOWN))
        pictures = ((f.time - start, f.pixels(view)) for f in frames if isinstance(f, Frame))
        write_video(copy := Path(scratch, "clip.mp4"), pictures)
        return copy.read_bytes()


def _first_file(path: Path) -> Path:
    """An index may name a folder of stills as one clip."""
    return next(iter(media_files(path)), path) if path.is_dir() else path
