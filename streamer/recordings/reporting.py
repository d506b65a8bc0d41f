"""Telling the page what the reading process is doing."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamer.jobs.progress import Unheard
from streamer.recordings.catalogue import Activity, amend


class Reporter(Unheard):
    """It drops the faults of samples, since each file's own are stored when it is read."""

    def __init__(self, database: sqlite3.Connection) -> None:
        super().__init__()
        self._database = database

    def begin(self, title: str, file: int | None = None) -> None:
        amend(self._database, Activity, title=title, share=None, file=file, trouble=None)

    def reach(self, share: float) -> None:
        amend(self._database, Activity, share=share)

    @contextmanager
    def stage(
        self, title: str, total: float, in_bytes: bool = False
    ) -> Iterator[Callable[[float], None]]:
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            self.reach((done := done + amount) / total)

        yield advance
