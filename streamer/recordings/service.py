"""A folder of recordings, for any program that shows one. It needs neither a camera nor a server."""

import os
import sqlite3
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from streamer.deep.devices import words_fault
from streamer.errors import InputError, StreamerError
from streamer.jobs.job import Resources
from streamer.recordings import listing
from streamer.recordings.catalogue import (
    Activity,
    Archive,
    Findings,
    Need,
    Question,
    Wishes,
    amend,
    note,
)
from streamer.recordings.footage import LARGE, THUMBNAIL, Footage, Source
from streamer.recordings.listing import Moment, Recording
from streamer.recordings.playing import Transcoder
from streamer.recordings.process import ReadingProcess
from streamer.recordings.searching import Searcher
from streamer.recordings.unusual import pooled
from streamer.userfiles import file_stamp
from streamer.video.writing import JpegWriter

_MOST_LEVELS, _MOST_MOMENTS = 7200, 2000
_LONGEST_PIECE = 10


class Recordings:
    """`home` takes all that is made of the recordings. Nothing in `root` is ever written."""

    def __init__(
        self, root: Path, home: Path, resources: Resources, apart: Iterable[Path] = ()
    ) -> None:
        own = tuple(each.resolve() for each in (home, *apart))
        self.archive, self._resources = Archive(root.resolve(), home.absolute(), own), resources
        self.search = Searcher(self.archive)
        self._transcoder, self._switching = Transcoder(), threading.Lock()
        self._process: ReadingProcess | None = None
        self.archive.create()

    def start(self) -> None:
        """Carry on reading, unless the user has paused. Unreadable files get another try."""
        with self.archive.opened() as database:
            with database:
                database.execute("UPDATE files SET needs = NULL, crashes = 0 WHERE needs < 0")
            is_paused = note(database, Wishes).is_paused
        self.pause(is_paused)

    def pause(self, is_paused: bool) -> None:
        with self._switching, self.archive.opened() as database:
            amend(database, Wishes, is_paused=is_paused)
            if is_paused:
                self._stop()
            elif not self._process:
                amend(database, Activity, **msgspec.structs.asdict(Activity()))
                self._process = ReadingProcess(self.archive, self._resources)

    def close(self) -> None:
        with self._switching:
            self._stop()
        self._transcoder.close()

    def _stop(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def open_folder(self, folder: str) -> None:
        """Have this folder's recordings read before the others."""
        with self.archive.opened() as database:
            amend(database, Wishes, folder=folder)

    def turn_on_words(self) -> None:
        if lack := words_fault():
            raise StreamerError(lack)
        with self.archive.opened() as database:
            amend(database, Findings, words_refusal=None)
            amend(database, Wishes, words=True)

    def overview(self, folder: str = "") -> dict[str, Any]:
        """Say what a folder holds, and how far the work on it has come."""
        with self.archive.opened() as database:
            wishes, findings = note(database, Wishes), note(database, Findings)
            activity = note(database, Activity)
            in_hand = database.execute("SELECT name FROM files WHERE id = ?", [activity.file])
            return {
                "folders": listing.subfolders(database, folder),
                "totals": listing.totals(database, folder),
                "activity": activity,
                "in_hand": (in_hand.fetchone() or [None])[0],
                "is_paused": wishes.is_paused,
                "left_out": findings.left_out,
                "words": {
                    "is_on": wishes.words,
                    "lack": words_fault(),
                    "refusal": findings.words_refusal,
                    "files": findings.has_words
                    and listing.files_with(database, folder, Need.WORDS),
                },
            }

    def _row(self, database: sqlite3.Connection, file: int) -> sqlite3.Row:
        query = "SELECT * FROM files LEFT JOIN details ON file = id WHERE id = ? AND gone IS NULL"
        row: sqlite3.Row | None = database.execute(query, [file]).fetchone()
        if row is None:
            raise InputError("That recording has been changed, moved or deleted")
        return row

    def details(self, file: int) -> dict[str, Any]:
        """Give a recording with its levels, spread evenly over it, and its flagged moments."""
        query = f"""SELECT start, end, peak, level, reason, box FROM unusual
            WHERE file = ? AND level > 1 ORDER BY level DESC LIMIT {_MOST_MOMENTS}"""
        with self.archive.opened() as database:
            row, found = self._row(database, file), database.execute(query, [file])
            return {
                "file": Recording.of(row),
                "levels": pooled(row["levels"], _MOST_LEVELS).tolist() if row["levels"] else [],
                "moments": [dict(each) | {"box": msgspec.Raw(each["box"])} for each in found],
            }

    def source(self, file: int) -> Source:
        """Give the way to a recording. Every path that a request reaches comes from here."""
        with self.archive.opened() as database:
            row = self._row(database, file)
        if row["needs"] == -1 or row["seconds"] is None:
            raise InputError(f"{row['name']}: {row['fault'] or 'has not been looked at yet'}")
        if not file_stamp(path := self.archive.locate(row["path"])):
            raise InputError(f"{row['name']}: has been moved or deleted")
        return Source(path, row["marks"])

    def ids_of(self, paths: Iterable[Path]) -> dict[Path, int]:
        """Leave out the paths that are no recordings of this folder."""
        with self.archive.opened() as database:
            rows = {path: listing.row_at(self.archive, database, path) for path in set(paths)}
        return {path: row["id"] for path, row in rows.items() if row}

    def thumbnail(self, file: int, time: float) -> bytes | None:
        """Give the stored JPEG that is nearest to a time. It never decodes."""
        query = """SELECT jpeg FROM pictures WHERE file = :file AND time IN (
            (SELECT max(time) FROM pictures WHERE file = :file AND time <= :time),
            (SELECT min(time) FROM pictures WHERE file = :file AND time >= :time)
        ) ORDER BY abs(time - :time)"""
        with self.archive.opened() as database:
            self._row(database, file)
            row = database.execute(query, {"file": file, "time": time}).fetchone()
        return row[0] if row else None

    def picture(self, file: int, time: float, is_large: bool = False) -> bytes:
        """Give a JPEG of the very frame that is on show at a time."""
        return _picture(file, self.source(file), time, is_large)

    def piece(self, file: int, start: float, end: float) -> bytes:
        if not 0.001 <= end - start <= _LONGEST_PIECE:
            raise StreamerError(f"A piece of video lasts up to {_LONGEST_PIECE} s")
        return self._transcoder.piece(file, self.source(file), start, end)

    def ask_doubts(self, model: Path, folder: str = "") -> None:
        """Have the reading process look for the moments that a model is least sure of."""
        with self.archive.opened() as database:
            if files := listing.files_with(database, folder, Need.CODES):
                question = Question(os.fsencode(model), _version(model), folder, files)
                amend(database, Wishes, question=question)

    def doubts(self, model: Path, folder: str = "") -> tuple[list[Moment], bool]:
        """Give those found so far, and say whether more are being looked for."""
        with self.archive.opened() as database:
            question, findings = note(database, Wishes).question, note(database, Findings)
            is_asked = bool(question and question.model == _version(model))
            if is_asked and question == findings.answered and findings.question_refusal:
                raise StreamerError(findings.question_refusal)
            found = listing.doubts(database, folder, _version(model))
            return found, is_asked and question != findings.answered


def _version(model: Path) -> str:
    return ascii((str(model), file_stamp(model)))


@lru_cache(300)
def _picture(file: int, source: Source, time: float, is_large: bool) -> bytes:
    with Footage(source, hurries=True) as video:
        return JpegWriter()(video.frame_at(time).pixels(LARGE if is_large else THUMBNAIL))
