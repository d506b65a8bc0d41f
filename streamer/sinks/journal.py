"""Events kept in rotating files, and served again to subscribers who missed them."""

import contextlib
import fcntl
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from io import FileIO
from pathlib import Path

import msgspec
import zmq

from streamer.errors import StreamerError
from streamer.events.endpoints import bind, replay_endpoint
from streamer.events.replay import Page, Request
from streamer.events.types import Event
from streamer.events.writers import json_line
from streamer.sinks.publisher import Publisher
from streamer.userfiles import file_errors, is_at

log = logging.getLogger(__name__)

_FILES, _PAGE_BYTES, _MOST_WAITING = 32, 1 << 17, 100_000
_CLOCK_SLACK = 60.0
"""Seconds by which a file's name may lag the events in it, after the clock was set."""


class _Timed(msgspec.Struct):
    time: datetime | None = None


class JournalFiles:
    """A folder of files named `events-MILLISECONDS.jsonl`, after the time when each was begun.

    The oldest files are deleted to keep the folder within its size.
    """

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._file: FileIO | None = None
        try:
            self._lock = self._locked_folder()
        except BlockingIOError:
            raise StreamerError(f"{folder}: another watch is keeping its journal here") from None
        except OSError:
            with file_errors(folder):
                raise

    def _locked_folder(self) -> int:
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(lock)
            raise
        return lock

    def _numbers(self) -> list[int]:
        return sorted(
            int(path.stem[7:]) for path in self._folder.glob(f"events-{'[0-9]' * 13}.jsonl")
        )

    def _path(self, number: int) -> Path:
        return self._folder / f"events-{number:013}.jsonl"

    def append(self, line: bytes) -> None:
        """Write the whole line, or write none of it and raise OSError."""
        if self._file and not is_at(self._file.fileno(), Path(self._file.name)):
            log.warning("%s: the journal's files were removed, so it begins anew", self._folder)
            self._file.close()
            self._file = None
        share = self._most_bytes // _FILES
        if self._file is None or self._file.seek(0, os.SEEK_END) + len(line) > share:
            self._rotate(self._most_bytes - share)
        assert self._file
        size = self._file.tell()
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError:
            self._file.truncate(self._file.seek(size))
            raise

    def _rotate(self, room: int) -> None:
        if not is_at(self._lock, self._folder):
            stale, self._lock = self._lock, self._locked_folder()
            os.close(stale)
        numbers = self._numbers()
        for number in reversed(numbers):
            if (room := room - self._path(number).stat().st_size) < 0:
                self._path(number).unlink()
        fresh = FileIO(self._path(max([round(1000 * time.time()), *(n + 1 for n in numbers)])), "x")
        if self._file:
            self._file.close()
        self._file = fresh

    def page(self, request: Request) -> Page:
        numbers = self._numbers()
        begun = [number for number in numbers if number <= 1000 * (request.since - _CLOCK_SLACK)]
        wanted, offset = request.cursor or (max(begun, default=0), 0)
        for number in (number for number in numbers if number >= wanted):
            with contextlib.suppress(FileNotFoundError), self._path(number).open("rb") as file:
                file.seek(offset if number == wanted else 0)
                if lines := file.readlines(_PAGE_BYTES):
                    return Page(list(_events_since(lines, request.since)), (number, file.tell()))
        return Page([], None)

    def close(self) -> None:
        if self._file:
            self._file.close()
        os.close(self._lock)


def _events_since(lines: list[bytes], since: float) -> Iterator[msgspec.Raw]:
    for line in lines:
        with contextlib.suppress(msgspec.DecodeError):  # a power cut may have torn the last line
            moment = msgspec.json.decode(line, type=_Timed).time
            if moment is None or moment.timestamp() >= since:
                yield msgspec.Raw(line.rstrip())


class Journal:
    """The sink that keeps events on disk, and answers requests to replay them.

    It works in a thread of its own, so that no disk or client can delay a label.
    """

    def __init__(self, folder: Path, most_bytes: int, publisher: Publisher) -> None:
        self.fault: str | None = None
        """Why events are not being kept, while that lasts."""
        self._files = JournalFiles(folder, most_bytes)
        self._socket: zmq.Socket[bytes] = publisher.context.socket(zmq.ROUTER)
        self._socket.set(zmq.SNDHWM, 8)
        self._socket.set(zmq.LINGER, 0)
        try:
            bind(self._socket, replay_endpoint(publisher.endpoint), publisher.keys)
        except StreamerError:
            self._files.close()
            raise
        self._waiting: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        self._waiting.append(json_line(event))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(0.3)

    def _serve(self) -> None:
        while not self._closing.is_set():
            asked = self._socket.poll(50)
            self._write()  # first, so that a reply holds all that was published before its request
            if asked:
                *route, body = self._socket.recv_multipart()
                with contextlib.suppress(ValueError, OverflowError, OSError):
                    page = self._files.page(msgspec.json.decode(body, type=Request))
                    self._socket.send_multipart([*route, msgspec.json.encode(page)])
        self._write()
        self._socket.close()
        self._files.close()

    def _write(self) -> None:
        """Events wait in memory while the disk is full, and are written when it has room again."""
        while self._waiting:
            line = self._waiting.popleft()
            try:
                self._files.append(line)
            except OSError as error:
                self.fault = (error.strerror or "cannot be written").lower()
                if len(self._waiting) < _MOST_WAITING:
                    self._waiting.appendleft(line)
                return
            self.fault = None
