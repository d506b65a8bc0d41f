"""Searching the recordings that have been read, by words or by example."""

from collections.abc import Callable
from pathlib import Path

from streamer.deep.devices import words_fault
from streamer.errors import StreamerError
from streamer.recordings.catalogue import Archive, Findings, Need, note
from streamer.recordings.listing import Moment, Recording, files_with, folder_path, row_at
from streamer.search.queries import Index
from streamer.search.store import Match, Narrowing

_MOST_MATCHES = 20_000


class Searcher:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._indexes: dict[Need, Index] = {}

    def by_words(self, words: str, folder: str, count: int) -> list[Moment]:
        with self._archive.opened() as database:
            if not note(database, Findings).has_words:
                raise StreamerError(words_fault() or "Search by words has not been turned on")
        index = self._index(Need.WORDS)
        return self._moments(lambda *more: index.search_words(words, *more), folder, count)

    def like(self, path: Path, start: float, end: float, folder: str, count: int) -> list[Moment]:
        """The index of words knows what things are, so it is the one to use once it is whole."""
        with self._archive.opened() as database:
            row = row_at(self._archive, database, path)
            by_words, by_codes = (
                files_with(database, "", each) for each in (Need.WORDS, Need.CODES)
            )
            is_whole = note(database, Findings).has_words and by_words >= by_codes
        need = Need.WORDS if is_whole else Need.CODES
        if not row or row["needs"] is None or row["needs"] & need:
            raise StreamerError("This recording has not been read yet; try again when it has")
        index = self._index(need)
        return self._moments(
            lambda *more: index.search_like(path, start, end, *more), folder, count
        )

    def _index(self, need: Need) -> Index:
        if need not in self._indexes:
            self._indexes[need] = Index(self._archive.index(need))
        return self._indexes[need]

    def _moments(
        self, search: Callable[[int, Narrowing], list[Match]], folder: str, count: int
    ) -> list[Moment]:
        """The index also holds files that have lately gone, so more matches may have to be tried."""
        with self._archive.opened() as database:
            if (place := folder_path(self._archive, database, folder)) is None:
                return []
            narrowing, wanted = Narrowing(sources=(place,) if folder else ()), count
            while True:
                matches = search(wanted, narrowing)
                moments = [
                    Moment(Recording.of(row), start, end, (start + end) / 2, similarity=similarity)
                    for similarity, path, start, end, _ in matches
                    if (row := row_at(self._archive, database, path))
                ]
                if len(moments) >= count or len(matches) < wanted or wanted > _MOST_MATCHES:
                    return moments[:count]
                wanted *= 4
