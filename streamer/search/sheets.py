"""A contact sheet: the pictures of a search's matches, in one file."""

import logging
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from streamer.arrays import Pixels
from streamer.errors import InputError, StreamerError
from streamer.events.writers import clock, printable
from streamer.search.store import Match
from streamer.userfiles import replacing
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import View

log = logging.getLogger(__name__)

MOST_MATCHES = 200
_BRIEF = 0.5
_VIEW = View(320, 200, "picture", 1)
_ACROSS, _MARGIN, _CAPTION, _LETTERS = 2, 8, 24, 14
_INK, _PAPER = (255, 255, 255), (32, 24, 16)


def check_sheet(path: Path, count: int) -> None:
    if path.suffix.lower() not in {".jpg", ".jpeg", ".png"} or not path.parent.is_dir():
        raise StreamerError(
            f"{path}: the sheet must be a .jpg or .png file, in a folder that exists"
        )
    if count > MOST_MATCHES:
        raise StreamerError(f"A sheet holds at most {MOST_MATCHES} moments; lower --top")


def write_sheet(path: Path, matches: Sequence[Match]) -> bool:
    """Show the start and the middle of each match, and say whether all of them could be read."""
    width, height = 2 * _VIEW.width + _MARGIN, _VIEW.height + _CAPTION + _MARGIN
    rows, is_whole = -(-len(matches) // _ACROSS), True
    sheet = np.full((rows * height + _MARGIN, _ACROSS * width + _MARGIN, 3), _PAPER, np.uint8)
    font = cv2.FontFace("sans")
    for number, match in enumerate(matches):
        top, left = number // _ACROSS * height + _MARGIN, number % _ACROSS * width + _MARGIN
        tile = np.full((height, 2 * _VIEW.width, 3), _PAPER, np.uint8)
        try:
            pictures = np.hstack([_picture(match.path, time) for time in _times(match)])
            tile[: len(pictures), : pictures.shape[1]] = pictures
        except InputError as error:
            log.warning("%s", error)
            is_whole = False
        name = printable(f"{match.path.parent.name}/{match.path.name}")
        caption = f"{number + 1}.  {match.similarity:.2f}  {clock(match.start)}  {name[-60:]}"
        cv2.putText(tile, caption, (0, _VIEW.height + _LETTERS + 4), _INK, font, _LETTERS)
        sheet[top : top + height, left : left + tile.shape[1]] = tile
    with replacing(path) as file:
        file.write(cv2.imencode(path.suffix, sheet)[1].tobytes())
    return is_whole


def _times(match: Match) -> list[float]:
    """A still has no middle."""
    is_brief = match.end - match.start < _BRIEF
    return [match.start] if is_brief else [match.start, (match.start + match.end) / 2]


def _picture(path: Path, time: float) -> Pixels:
    with VideoFile(path) as video:
        for item in video.frames(time):
            if isinstance(item, Frame):
                return item.pixels(_VIEW)
    raise InputError(f"{path}: has no frames from {time:g} s on")
