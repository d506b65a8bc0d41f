"""Searching an index by example."""

import math
from pathlib import Path

import numpy as np

from streamer.arrays import Floats
from streamer.errors import InputError
from streamer.search.store import WINDOW_RECORD, Match, open_store

_SLACK = 0.5
"""A window still counts as inside a stretch if it reaches this many seconds past it."""


def search_like(
    folder: Path, example: Path, start: float = 0, end: float = math.inf, count: int = 10
) -> list[Match]:
    """List the moments that are most like a stretch of a file, leaving out that stretch itself."""
    with open_store(folder) as store:
        if (windows := store.windows_of(example)) is None:
            windows = _coded_afresh(folder, example, start, end)
        inside = (windows["start"] >= start - _SLACK) & (windows["end"] <= end + _SLACK)
        overlaps = np.minimum(windows["end"], end) - np.maximum(windows["start"], start)
        if not (overlaps > 0).any():
            raise InputError(f"{example}: has no frames from {start:g} s on")
        chosen = inside if inside.any() else overlaps == overlaps.max()
        return store.search(windows[chosen], count, (example, start, end))


def _coded_afresh(folder: Path, path: Path, start: float, end: float) -> Floats:
    """Give the windows around a stretch the very codes that indexing the file would."""
    # Imported here, so that a search for an example that is in the index loads no kernel.
    from streamer.analysis.analyzer import analyze_file
    from streamer.jobs.runtime import Runtime
    from streamer.search.coder import RecordBuffer
    from streamer.search.index import load_coder

    buffer = RecordBuffer(coder := load_coder(folder))
    span = max(start - coder.history, 0), end + coder.recipe.window
    for event in analyze_file([coder.assigned()], path, "", Runtime.of_user(), span=span):
        buffer.take(event)
    return np.frombuffer(buffer.records(), WINDOW_RECORD)
