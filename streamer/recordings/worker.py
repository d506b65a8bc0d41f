"""The work of the reading process, in steps that each begin by asking what matters most."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import tee
from pathlib import Path

from streamer.datasets.items import Item
from streamer.datasets.views import Look, look_of
from streamer.errors import InputError, StreamerError
from streamer.jobs.job import Job, Resources, open_job
from streamer.recordings import keeping, views
from streamer.recordings.catalogue import (
    WITHIN,
    Archive,
    Findings,
    Need,
    Question,
    Wishes,
    amend,
    note,
    refuse_file,
    within,
)
from streamer.recordings.doubts import Doubts
from streamer.recordings.footage import Source
from streamer.recordings.indexes import Indexes
from streamer.recordings.reading import Stretch, spans_of, thumbnail_step
from streamer.recordings.reporting import Reporter
from streamer.recordings.scanning import scan
from streamer.recordings.surveying import Survey, survey
from streamer.tasks.model import Model
from streamer.userfiles import file_stamp
from streamer.video.folders import is_still

_BATCH = 300
_RESCAN, _SCANNING_SHARE = 5.0, 0.02
"""Scans are at least so many seconds apart, and take at most this share of the time."""
_REST = 0.25


def _glance(path: Path) -> tuple[Survey, Look | None] | str:
    try:
        return survey(path), None if is_still(path) else look_of(Item(path, "", ""))
    except InputError as error:
        return str(error)


class Worker:
    def __init__(
        self, archive: Archive, database: sqlite3.Connection, resources: Resources
    ) -> None:
        self._archive, self._database, self._resources = archive, database, resources
        self._reporter, self._indexes = Reporter(database), Indexes(archive, database)
        self._wishes, self._next_scan = Wishes(), 0.0

    def run(self) -> None:
        while True:
            self.catch_up()
            self._reporter.begin("")
            while not self._is_called_away():
                time.sleep(_REST)

    def catch_up(self) -> None:
        """Work until nothing is left. The helpers and the indexes are let go of afterwards."""
        self._look_around()
        while self._step():
            has_words = self._wants_words()
            with ExitStack() as stack:
                job = stack.enter_context(open_job(self._resources, has_words, self._reporter))
                stack.callback(self._indexes.close)
                while has_words == self._wants_words() and (step := self._step()):
                    step(job)
                    self._look_around()

    def _look_around(self) -> None:
        self._wishes = note(self._database, Wishes)
        if (began := time.monotonic()) >= self._next_scan:
            self._indexes.forget(scan(self._archive, self._database))
            ended = time.monotonic()
            self._next_scan = ended + max(_RESCAN, (ended - began) / _SCANNING_SHARE)

    def _is_called_away(self, patience: float = 0) -> bool:
        is_due = time.monotonic() >= self._next_scan + patience
        return is_due or note(self._database, Wishes) != self._wishes

    def _wants_words(self) -> bool:
        return self._wishes.words and not note(self._database, Findings).words_refusal

    def _step(self) -> Callable[[Job], None] | None:
        findings, question = note(self._database, Findings), self._wishes.question
        if new := self._files("needs IS NULL"):
            return lambda job: self._survey(new, job)
        if question and question != findings.answered:
            return lambda job: self._answer(question, job)
        if self._wants_words() and not findings.has_words and self._files("needs >= 0"):
            return self._begin_words
        if not (unread := self._files("needs > 0")):
            return None
        if (view := views.view_to_learn(self._database, unread)) is not None:
            return lambda job: self._learn(view, job)
        return lambda job: self._read(unread, job)

    def _files(self, condition: str) -> list[sqlite3.Row]:
        """Give a batch of the files, from the open folder for as long as it has any."""
        query = f"""SELECT files.*, marks FROM files LEFT JOIN details ON file = id
            WHERE {condition} AND {WITHIN} ORDER BY name LIMIT {_BATCH}"""
        batches = (
            self._database.execute(query, within(each)) for each in (self._wishes.folder, "")
        )
        return next(filter(None, (each.fetchall() for each in batches)), [])

    def _located(self, files: list[sqlite3.Row]) -> Iterator[tuple[sqlite3.Row, Path]]:
        for file in files:
            try:
                yield file, self._archive.locate(file["path"])
            except InputError as error:
                self._refuse(file, str(error))

    def _refuse(self, file: sqlite3.Row, refusal: str) -> None:
        """A file that has gone or changed meanwhile is not at fault, and is left to the next scan."""
        with self._database:
            if self._is_unchanged(file):
                refuse_file(self._archive, self._database, file["id"], refusal)
            else:
                query = "UPDATE files SET gone = ? WHERE id = ?"
                self._database.execute(query, [time.time(), file["id"]])

    def _is_unchanged(self, file: sqlite3.Row) -> bool:
        return bool(file_stamp(self._archive.root / os.fsdecode(file["path"])) == file["stamp"])

    def _survey(self, files: list[sqlite3.Row], job: Job) -> None:
        located, looks = dict(self._located(files)), dict[int, Look]()
        outcomes = job.workers.map(_glance, located.values())
        for file in located:
            self._reporter.begin("Looking at new recordings", file["id"])
            if isinstance(outcome := next(outcomes), str):
                self._refuse(file, outcome)
                continue
            with self._database:
                keeping.keep_survey(self._database, file["id"], outcome[0])
            looks |= {file["id"]: outcome[1]} if outcome[1] else {}
        needs = Need.CODES | Need.LEVELS | Need.WORDS * note(self._database, Findings).has_words
        with self._database:
            views.assign_views(self._database, looks)
            query = "UPDATE files SET needs = ? WHERE id = ? AND needs IS NULL AND seconds > 0"
            self._database.executemany(query, [(needs, file["id"]) for file in located])

    def _learn(self, view: int, job: Job) -> None:
        self._reporter.begin("Learning what is ordinary")
        views.learn_view(self._archive, self._database, view, job)

    def _begin_words(self, job: Job) -> None:
        self._reporter.begin("Fetching the model that knows words")
        try:
            self._indexes.open(Need.WORDS, job)
        except StreamerError as error:
            amend(self._database, Findings, words_refusal=str(error))
            return
        with self._database:
            views.add_need(self._database, Need.WORDS)
        amend(self._database, Findings, has_words=True)

    def _answer(self, question: Question, job: Job) -> None:
        self._reporter.begin("Finding where the model is least sure")
        refusal = None
        try:
            assignment = Model.load(os.fsdecode(question.path)).assigned()
            runtime = job.runtime.settled(assignment.labeller.network is not None)
            self._indexes.open(Need.CODES, job)
            doubts = Doubts(
                self._archive, self._database, self._indexes.stores[Need.CODES], question
            )
            for share in doubts.find(assignment, replace(job, runtime=runtime)):
                self._reporter.reach(share)
                if note(self._database, Wishes).question != question:
                    return
        except StreamerError as error:
            refusal = str(error)
        amend(self._database, Findings, answered=question, question_refusal=refusal)

    def _read(self, files: list[sqlite3.Row], job: Job) -> None:
        self._reporter.begin("Learning to compare moments")
        if self._indexes.drop_if_outgrown():
            return
        try:
            self._indexes.open(Need.CODES, job)
        except InputError as error:  # none of them gives a single window
            for file in files:
                self._refuse(file, str(error))
            return
        if self._wants_words() and note(self._database, Findings).has_words:
            self._indexes.open(Need.WORDS, job)
        ahead, behind = tee(self._stretches(files))
        readings = job.workers.map(self._indexes.reader(job), (each[-1] for each in ahead))
        refused = None
        for file, number, count, _ in behind:
            self._reporter.begin("Reading", file["id"])
            reading = next(readings)
            if reading.refusal or (reading.damage and not self._is_unchanged(file)):
                self._refuse(refused := file, reading.refusal or reading.damage[0])
            elif file is not refused:
                with self._database:
                    keeping.keep_stretch(self._database, file, number, count, reading)
                    if number == count - 1:
                        keeping.finish_file(
                            self._archive, self._database, file, self._indexes.stores
                        )

    def _stretches(
        self, files: list[sqlite3.Row]
    ) -> Iterator[tuple[sqlite3.Row, int, int, Stretch]]:
        """Give each stretch with its number and its file's count of them, until there is news."""
        step = thumbnail_step(self._indexes.seconds())
        for file, path in self._located(files):
            source, model = Source(path, file["marks"]), self._archive.model_of(file["view"] or 0)
            spans, needs = spans_of(source, file["seconds"]), Need(file["needs"])
            ordinary = model if model.exists() else None
            for number in range(keeping.stretches_kept(self._database, file), len(spans)):
                stretch = Stretch(source, step, spans[number], needs, ordinary)
                yield file, number, len(spans), stretch
                if self._is_called_away(patience=6 * _RESCAN):
                    return
