"""Folders of recordings for the tests, and telling which frame a player shows."""

import os
import time

import cv2
import numpy as np
import pytest

from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import View

ODD = '<img src=x onerror="document.title=1"> 50% #&?'


def age(folder, seconds=60):
    """Files that have only just changed are taken to be still growing."""
    for path in folder.rglob("*"):
        if path.is_file() and path.stat().st_mtime > time.time() - seconds / 2:
            os.utime(path, (time.time() - seconds,) * 2)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def nearest_time(path, shape, seen, around=0):
    """Give a time at which `score` sees the square RGBA picture `seen`, as near `around` as can be.

    Frames that are almost as like it as the best count too, since much footage hardly moves.
    """
    seen = np.reshape(seen, (48, 48, 4))[..., :3].mean(axis=2)
    spans, differences = [], []
    with VideoFile(path) as video:
        for frame in (item for item in video.frames() if isinstance(item, Frame)):
            picture = frame.pixels(View(192, 192, "picture", 1))
            small = cv2.resize(picture, (48, 48), interpolation=cv2.INTER_AREA).mean(axis=2)
            differences.append(np.std(small - seen))
            spans.append(frame.time)
    assert shape == pytest.approx(picture.shape[1] / picture.shape[0], rel=0.02), path
    assert min(differences) < 0.35 * seen.std(), path
    starts, ends = np.array(spans), np.array([*spans[1:], np.inf])
    is_like = np.array(differences) <= 1.1 * min(differences)
    times = np.clip(around, starts, ends)[is_like]
    return times[np.abs(times - around).argmin()]
