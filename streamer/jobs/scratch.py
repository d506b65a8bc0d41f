"""Arrays kept in a temporary file, so that memory does not grow with the data."""

import os
import tempfile
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from streamer.arrays import Floats
from streamer.errors import StreamerError


class Stored(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class ScratchFile:
    """The file has no name, so it vanishes however the process ends. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def write(self, array: Floats) -> Stored:
        try:
            with self._lock:
                stored = Stored(self._file.seek(self._size), array.shape, array.dtype)
                self._size += self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()
        except OSError as error:
            advice = "set TMPDIR to a folder with more room"
            raise StreamerError(f"{tempfile.gettempdir()}: {error.strerror}; {advice}") from None
        return stored

    def read_rows(self, offsets: Iterable[int], out: Floats) -> None:
        """Fill each row of an array from its own place in the file."""
        descriptor = self._file.fileno()
        for offset, row in zip(offsets, out, strict=True):
            os.preadv(descriptor, [row], offset)

    def read(self, stored: Stored) -> Floats:
        array = np.empty(stored.shape, stored.dtype)
        os.preadv(self._file.fileno(), [array.data], stored.offset)
        return array
