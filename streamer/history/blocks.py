"""Windows in compressed blocks, each of which holds some minutes of one model in one zone."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import msgspec
import numpy as np
from msgspec import UNSET

from streamer.arrays import Floats
from streamer.events.types import Window

WINDOW_RECORD = np.dtype(
    [
        ("start", "<f8"),
        ("end", "<f8"),
        ("label", "<u4"),
        ("score", "<f4"),
        ("level", "<f4"),
        ("track", "<u4"),
        ("box", "<f4", 4),
    ]
)
"""One window. Its times are Unix times, and its `label` is a place in a list of `Name`s.

A missing score, level or box is NaN, and a missing track is 0.
"""
Name: TypeAlias = tuple[str, str]
"""A label, and the reason for it if one was given."""

_decode = msgspec.msgpack.Decoder(tuple[list[Name], bytes]).decode


def pack(windows: Sequence[tuple[float, Window]]) -> bytes:
    """Each window comes with the Unix time at which its source's media time began."""
    names: dict[Name, int] = {}
    rows = [
        (
            origin + window.start,
            origin + window.end,
            names.setdefault((window.label, window.reason or ""), len(names)),
            math.nan if window.score is None else window.score,
            math.nan if window.level is UNSET else window.level,
            window.track or 0,
            window.box or (math.nan,) * 4,
        )
        for origin, window in windows
    ]
    # The same byte of every record comes together, since most of those bytes never change.
    planes = np.array(rows, WINDOW_RECORD).view(np.uint8).reshape(len(rows), -1).T
    return msgspec.msgpack.encode((list(names), zlib.compress(planes.tobytes())))


def unpack(blocks: Sequence[bytes]) -> tuple[list[Name], Floats]:
    """Give the records of several blocks as one array, with one list of names for them all."""
    names: dict[Name, int] = {}
    parts = []
    for own_names, packed in map(_decode, blocks):
        planes = np.frombuffer(zlib.decompress(packed), np.uint8)
        part = planes.reshape(WINDOW_RECORD.itemsize, -1).T.copy()
        labels = part.view(WINDOW_RECORD)["label"]
        labels[:] = np.array([names.setdefault(name, len(names)) for name in own_names])[labels]
        parts.append(part)
    return list(names), np.concatenate(parts).view(WINDOW_RECORD)[:, 0]


def own_starts(windows: Floats) -> Floats:
    """Windows overlap, so each counts only from the end of the one before it in its track."""
    order = np.lexsort((windows["end"], windows["track"]))
    starts, ends, tracks = (windows[name][order] for name in ("start", "end", "track"))
    starts[1:] = np.maximum(starts[1:], np.where(tracks[1:] == tracks[:-1], ends[:-1], -np.inf))
    return starts[np.argsort(order)]


def tally(model: str, zone: str | None, block: bytes) -> bytes:
    """Sum up a block as its model, its zone and the seconds of each label, for long timelines."""
    names, windows = unpack([block])
    totals = np.bincount(windows["label"], windows["end"] - own_starts(windows), len(names))
    seconds: defaultdict[str, float] = defaultdict(float)
    for (label, _), total in zip(names, totals.tolist(), strict=True):
        seconds[label] += total
    return msgspec.msgpack.encode((model, zone, seconds))


read_tally = msgspec.msgpack.Decoder(tuple[str, str | None, dict[str, float]]).decode
