"""Searching an index by words or by example."""

import math
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamer.errors import InputError, StreamerError
from streamer.search.store import EVERYWHERE, Match, Narrowing, open_store

if TYPE_CHECKING:
    from streamer.deep.texts import TextReader

_SLACK = 0.5
"""A window still counts as inside a stretch if it reaches this many seconds past it."""


class Index:
    """An index to ask many questions of, from any thread. It keeps the text network loaded.

    `backbone` is a folder with that network, where the one that the index names cannot be had.
    """

    def __init__(self, folder: str | os.PathLike[str], backbone: str | None = None) -> None:
        self.folder, self._backbone = Path(folder), backbone
        with open_store(self.folder) as store:
            self._vocabulary = store.vocabulary
        self._reader: TextReader | None = None
        self._loading = threading.Lock()

    @property
    def takes_words(self) -> bool:
        return self._vocabulary is not None

    def files(self, within: Narrowing = EVERYWHERE) -> list[Path]:
        with open_store(self.folder) as store:
            return store.files(within)

    def search_words(
        self, text: str, count: int = 10, within: Narrowing = EVERYWHERE
    ) -> list[Match]:
        """List the moments that best match a description, however badly that is."""
        (query,) = self._text_reader().vectors([text])
        with open_store(self.folder) as store:
            return store.nearest(query, count, within=within)

    def _text_reader(self) -> "TextReader":
        if not (known := self._vocabulary):
            advice = "make one with `streamer score --index FOLDER --recipe words`"
            raise StreamerError(f"{self.folder}: this index cannot be searched by words; {advice}")
        from streamer.deep.texts import TextReader

        with self._loading:
            self._reader = self._reader or TextReader(
                self._backbone or known.backbone, known.origin
            )
            return self._reader

    def search_like(
        self,
        example: Path,
        start: float = 0,
        end: float = math.inf,
        count: int = 10,
        within: Narrowing = EVERYWHERE,
    ) -> list[Match]:
        """List the moments that are most like a stretch of a file, leaving out that stretch itself."""
        with open_store(self.folder) as store:
            if (windows := store.windows_of(example)) is None:
                windows = np.frombuffer(
                    _coded_afresh(self.folder, example, start, end), store.record
                )
            inside = (windows["start"] >= start - _SLACK) & (windows["end"] <= end + _SLACK)
            overlaps = np.minimum(windows["end"], end) - np.maximum(windows["start"], start)
            if not (overlaps > 0).any():
                raise InputError(f"{example}: has no frames from {start:g} s on")
            chosen = inside if inside.any() else overlaps == overlaps.max()
            return store.search(windows[chosen], count, (example, start, end), within)


def _coded_afresh(folder: Path, path: Path, start: float, end: float) -> bytes:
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
    return buffer.records()
