"""The search indexes that the reading process fills. `streamer search` can read them too."""

import os
import shutil
import sqlite3
from contextlib import ExitStack
from pathlib import Path

from streamer.jobs.job import Job
from streamer.recordings.catalogue import Archive, Findings, Need, amend, note
from streamer.recordings.reading import Reader
from streamer.recordings.views import add_need
from streamer.search.coder import IndexCoder
from streamer.search.index import IndexPlan
from streamer.search.store import CODER_FILE, STORE_FILE, IndexStore, open_store

_RECIPES = {Need.CODES: "fast", Need.WORDS: "words"}
_ENOUGH_SECONDS, _GROWTH = 900, 4
"""A coder that was learned from less footage is learned again when there is so many times more."""
_MOST_SOURCES = 300
_READABLE = "FROM files WHERE needs >= 0 AND gone IS NULL"


class Indexes:
    def __init__(self, archive: Archive, database: sqlite3.Connection) -> None:
        self._archive, self._database, self._stack = archive, database, ExitStack()
        self._coders: dict[Need, IndexCoder] = {}
        self._reader: Reader | None = None
        self.stores: dict[Need, IndexStore] = {}

    def open(self, need: Need, job: Job) -> None:
        """A new index first learns its coder from a sample of the files."""
        if need in self.stores:
            return
        folder, root = self._archive.index(need), self._archive.root
        is_new = not (folder / CODER_FILE).exists()
        rows = self._database.execute(f"SELECT path {_READABLE} ORDER BY id LIMIT {_MOST_SOURCES}")
        paths = [root / os.fsdecode(row[0]) for row in rows]
        files = [path for path in paths if path.resolve() == path]
        opening = IndexPlan(folder, _RECIPES[need] if is_new else None, []).opened(files, job)
        self._coders[need], self.stores[need] = self._stack.enter_context(opening)
        self._reader = None
        if is_new and need is Need.CODES:
            amend(self._database, Findings, coder_seconds=self.seconds())

    def reader(self, job: Job) -> Reader:
        """It stays the same object, so that each helper is sent the coders only once."""
        self._reader = self._reader or Reader(dict(self._coders), job.runtime)
        return self._reader

    def drop_if_outgrown(self) -> bool:
        learned = note(self._database, Findings).coder_seconds
        if not (0 < learned < _ENOUGH_SECONDS and self.seconds() >= _GROWTH * learned):
            return False
        self.close()
        with self._database:
            add_need(self._database, Need.CODES)
        shutil.rmtree(self._archive.index(Need.CODES), ignore_errors=True)
        amend(self._database, Findings, coder_seconds=0)
        return True

    def forget(self, paths: list[Path]) -> None:
        for folder in map(self._archive.index, _RECIPES):
            if paths and (folder / STORE_FILE).exists():
                with open_store(folder) as store:
                    for path in paths:
                        store.remove(path)

    def close(self) -> None:
        self._stack.close()
        self._coders, self.stores, self._reader = {}, {}, None

    def seconds(self) -> float:
        """Give the length of all the footage."""
        return float(self._database.execute(f"SELECT total(seconds) {_READABLE}").fetchone()[0])
