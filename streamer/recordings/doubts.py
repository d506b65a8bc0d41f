"""Finding the moments that a model is least sure of, without running it over the whole archive.

The model judges a few cells of footage. A ridge regression from the index's codes to its scores
then guesses where else it would hesitate, and it judges those cells next. Only its own scores are
kept, so a poor guess can miss a moment but never misreport one.
"""

import heapq
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.analysis.assignments import Assignment
from streamer.arrays import Floats
from streamer.errors import InputError
from streamer.events.types import Window
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.recordings.catalogue import WITHIN, Archive, Need, Question, within
from streamer.recordings.footage import THUMBNAIL, Source
from streamer.recordings.keeping import keep_pictures
from streamer.recordings.reading import Viewing
from streamer.search.store import IndexStore
from streamer.video.writing import JpegWriter

_CELL = 6
"""Seconds. A cell gives one moment at most."""
_ROUNDS, _CELLS_PER_ROUND, _MOST_FILES = 5, 48, 5000
_RIDGE = 0.1


class _Cell(NamedTuple):
    file: int
    source: Source
    number: int


def _margins(scores: Floats) -> Floats:
    """Give the lead of each row's best class over its second."""
    ranked = np.sort(scores, axis=-1)
    return np.diff(ranked[..., -2:])[..., 0]


@dataclass(frozen=True)
class _Judge:
    assignment: Assignment
    runtime: Runtime

    def __call__(self, cell: _Cell) -> list[tuple[Window, bytes]]:
        viewing, jpeg = Viewing([self.assignment], self.runtime), JpegWriter()
        events = viewing.events(cell.source, cell.number * _CELL, (cell.number + 1) * _CELL)
        try:
            return [
                (each, jpeg(viewing.frame_of(each).pixels(THUMBNAIL)))
                for each in events
                if isinstance(each, Window) and len(each.scores) > 1
            ]
        except InputError:
            return []


class Doubts:
    def __init__(
        self, archive: Archive, database: sqlite3.Connection, store: IndexStore, question: Question
    ) -> None:
        self._archive, self._database, self._store = archive, database, store
        self._model = question.model
        query = f"""SELECT id, path, marks FROM files JOIN details ON file = id
            WHERE {WITHIN} AND needs >= 0 AND NOT needs & {Need.CODES:d} ORDER BY id LIMIT :most"""
        bounds = within(question.folder) | {"most": _MOST_FILES}
        self._files = database.execute(query, bounds).fetchall()
        self._judged: set[tuple[int, int]] = set()
        self._codes: list[Floats] = []
        self._logits: list[Floats] = []

    def find(self, assignment: Assignment, job: Job) -> Iterator[float]:
        """Store the moments as they are found, and yield the share of the work that is done."""
        with self._database:
            self._database.execute("DELETE FROM doubts WHERE model != ?", [self._model])
        judge = _Judge(assignment, job.runtime)
        for _ in range(_ROUNDS):
            best = heapq.nsmallest(_CELLS_PER_ROUND, self._guesses(), key=lambda pair: pair[0])
            cells = [cell for _, cell in best]
            for cell, judged in zip(cells, job.workers.map(judge, cells), strict=True):
                self._judged.add((cell.file, cell.number))
                if judged:
                    self._learn(cell, judged)
                yield len(self._judged) / (_ROUNDS * _CELLS_PER_ROUND)

    def _guesses(self) -> Iterator[tuple[float, _Cell]]:
        """Give each file's likeliest cells with their guessed margins, which at first are random."""
        weights, chance = self._weights(), np.random.default_rng(len(self._judged))
        for file in self._files:
            try:
                source = Source(self._archive.locate(file["path"]), file["marks"])
            except InputError:
                continue
            if (windows := self._store.windows_of(source.path)) is None or not len(windows):
                continue
            numbers = np.ceil(windows["end"] / _CELL).astype(int) - 1
            starts = np.flatnonzero(np.diff(numbers, prepend=-1))
            if weights is None:
                margins = chance.random(len(starts))
            else:
                margins = np.minimum.reduceat(_margins(_inputs(windows) @ weights), starts)
            fresh = [
                (margins[place], _Cell(file["id"], source, number))
                for place in np.argsort(margins)[: _ROUNDS * _CELLS_PER_ROUND]
                if (file["id"], number := int(numbers[starts[place]])) not in self._judged
            ]
            yield from fresh[:_CELLS_PER_ROUND]

    def _weights(self) -> Floats | None:
        if not self._codes:
            return None
        codes, logits = np.stack(self._codes), np.stack(self._logits)
        gram = codes.T @ codes + _RIDGE * np.eye(codes.shape[1])
        return np.linalg.solve(gram, codes.T @ logits).astype(np.float32)

    def _learn(self, cell: _Cell, judged: list[tuple[Window, bytes]]) -> None:
        scores = np.array([list(window.scores.values()) for window, _ in judged])
        if (windows := self._store.windows_of(cell.source.path)) is not None:
            nearest = [np.abs(windows["end"] - window.end).argmin() for window, _ in judged]
            self._codes += list(_inputs(windows[nearest]))
            self._logits += list(np.log(scores.clip(1e-4)))
        margins = _margins(scores)
        window, picture = judged[margins.argmin()]
        found = window.start, window.end, margins.min(), msgspec.json.encode(window.scores).decode()
        with self._database:
            self._database.execute(
                "INSERT OR REPLACE INTO doubts VALUES (?, ?, ?, ?, ?, ?, ?)",
                [cell.file, cell.number, self._model, *found],
            )
            keep_pictures(self._database, cell.file, [((window.start + window.end) / 2, picture)])


def _inputs(windows: Floats) -> Floats:
    """Give the codes at length 1, with a constant for the regression's bias."""
    codes = windows["code"] / windows["length"][:, None]
    return np.hstack([codes, np.ones((len(codes), 1), np.float32)])
