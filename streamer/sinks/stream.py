"""Events as lines of text on an open file, such as standard output."""

from typing import BinaryIO

from streamer.events.types import Event
from streamer.events.writers import Format


class StreamSink:
    """Waits for a slow reader, so it suits files and not cameras. The file stays open."""

    def __init__(self, file: BinaryIO, line: Format) -> None:
        self._file, self._line = file, line

    def send(self, event: Event) -> None:
        self._file.write(self._line(event))
        self._file.flush()

    def close(self) -> None:
        self._file.flush()
