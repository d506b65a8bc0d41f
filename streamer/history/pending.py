"""The alerts that have been published, and that the database may not have yet.

The database can be busy, or its disk full, and an alert cannot wait for either. So each alert is
first written to a small file whose space was taken in advance. That is one system call, and what
it wrote outlives the process.
"""

import contextlib
import fcntl
import os
from pathlib import Path

import msgspec

from streamer.errors import StreamerError
from streamer.events.types import encode
from streamer.history.schema import Entry, decode_entry
from streamer.userfiles import file_errors, is_at

PENDING_BYTES = 512 << 10


class PendingAlerts:
    """Lines of JSON, up to the first zero byte. Only one `watch` at a time can have the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with file_errors(path):
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise StreamerError(
                f"{path.parent}: another watch is keeping its history here"
            ) from None
        content = os.pread(self._file, os.fstat(self._file).st_size, 0)
        with contextlib.suppress(OSError):  # the database will report a full disk
            os.pwrite(self._file, bytes(max(PENDING_BYTES - len(content), 0)), len(content))
        lines = content.partition(b"\0")[0]
        self._end = lines.rfind(b"\n") + 1
        self.found: list[Entry] = []
        """What an earlier run left in the file."""
        for line in lines[: self._end].splitlines():
            with contextlib.suppress(msgspec.DecodeError):  # a power cut may have torn it
                self.found.append(decode_entry(line))

    @property
    def is_in_place(self) -> bool:
        return is_at(self._file, self._path)

    def add(self, entry: Entry) -> None:
        line = encode(entry) + b"\n"
        with contextlib.suppress(OSError):  # it still waits in memory
            if os.pwrite(self._file, line + b"\0", self._end) > len(line):
                self._end += len(line)

    def clear(self) -> None:
        if self._end:
            with contextlib.suppress(OSError):  # to store an alert twice does no harm
                os.pwrite(self._file, b"\0", 0)
                self._end = 0

    def close(self) -> None:
        os.close(self._file)
