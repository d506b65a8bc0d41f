"""Working on each item's footage only once, however often it is learned from.

Footage is known by its content, so a clip may be renamed or given another class for nothing.
"""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import msgspec

from streamer.arrays import Floats
from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.jobs.cache import Cache, Entry
from streamer.jobs.job import Job
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.video.folders import media_files

log = logging.getLogger(__name__)

Notes = TypeVar("Notes")

_FEW_LESSONS = 8
_MOST_HASHED = 32 << 20
"""A larger file is known by its inode and its times of change, since little of it may be read."""


class Worked(NamedTuple, Generic[Notes]):
    """What some work made of one item."""

    notes: Notes
    arrays: Sequence[Floats] = ()
    is_sound: bool = True
    """A fault may pass, and its message names a path, so work that met one is not kept."""


class Kept(Generic[Notes]):
    """The same, with the arrays on disk. Threads may share it."""

    def __init__(
        self,
        notes: Notes,
        place: Entry | list[Stored],
        scratch: ScratchFile,
        again: Callable[[], Sequence[Floats]],
    ) -> None:
        self.notes, self._place, self._scratch, self._again = notes, place, scratch, again

    def array(self, number: int) -> Floats:
        if isinstance(place := self._place, Entry):
            if (array := place.array(number)) is not None:
                return array
            place.discard()
            place = self._place = list(map(self._scratch.write, self._again()))
        return self._scratch.read(place[number])


class Keeper(Generic[Notes]):
    """Does one kind of work on items, or finds it done in the `cache` folder.

    `settings` must tell this work from any other that could give different results. Arrays that
    the cache does not take go to a scratch file, which lasts until `close`.
    """

    def __init__(
        self,
        work: Callable[[Item], Worked[Notes]],
        shape: type[Notes],
        settings: object,
        cache: Path | None,
    ) -> None:
        self._work, self._shape, self._settings = work, shape, msgspec.json.encode(settings)
        self._scratch, self._cache = ScratchFile(), None
        try:
            self._cache = Cache(cache) if cache else None
        except OSError as error:
            log.debug("Nothing is kept for the next training: %s", error)

    def close(self) -> None:
        self._scratch.close()

    def each(
        self,
        title: str,
        items: Sequence[Item],
        job: Job,
        suits: Callable[[Notes], bool] = lambda notes: True,
    ) -> Iterator[tuple[Item, Kept[Notes]]]:
        """As `Job.each`. Work that was kept is done again unless its notes are found to suit."""
        with job.progress.stage(title, len(items)) as advance:
            keys = [self._key(item) if self._cache else None for item in items]
            found = [self._found(*pair, suits) for pair in zip(items, keys, strict=True)]
            new = [item for item, kept in zip(items, found, strict=True) if kept is None]
            is_little = len(new) <= _FEW_LESSONS and any(found)
            fresh = (job.workers.for_little() if is_little else job.workers).map(self._work, new)
            for item, key, kept in zip(items, keys, found, strict=True):
                yield item, kept or self._keep(item, key, next(fresh))
                advance(1)

    def _found(
        self, item: Item, key: bytes | None, suits: Callable[[Notes], bool]
    ) -> Kept[Notes] | None:
        if entry := key and self._cache and self._cache.get(key):
            notes = msgspec.msgpack.decode(entry.header.notes, type=self._shape)
            return self._kept(item, key, notes, entry) if suits(notes) else None
        return None

    def _keep(self, item: Item, key: bytes | None, worked: Worked[Notes]) -> Kept[Notes]:
        entry = None
        if key and self._cache and worked.is_sound and key == self._key(item):
            entry = self._cache.put(key, msgspec.msgpack.encode(worked.notes), worked.arrays)
        place = entry or list(map(self._scratch.write, worked.arrays))
        return self._kept(item, key, worked.notes, place)

    def _kept(
        self, item: Item, key: bytes | None, notes: Notes, place: Entry | list[Stored]
    ) -> Kept[Notes]:
        def again() -> Sequence[Floats]:
            worked = self._work(item)
            if not worked.is_sound or key != self._key(item):
                raise StreamerError(f"{item.path}: vanished or changed while it was learned from")
            return worked.arrays

        return Kept(notes, place, self._scratch, again)

    def _key(self, item: Item) -> bytes | None:
        """Give None for footage that cannot be told from other footage."""
        try:
            paths = media_files(item.path) if item.path.is_dir() else [item.path]
            files = [_identity(path) for path in paths]
        except (OSError, StreamerError):
            return None
        part = item.start, item.end, item.crop, item.path.is_dir()
        return self._settings + repr([part, files]).encode() if all(files) else None


def _identity(path: Path) -> str | None:
    if not path.is_file():
        return None
    status = path.stat()
    stamp = status.st_size, status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    content = repr(stamp) if status.st_size > _MOST_HASHED else _digest(os.fspath(path), stamp)
    return content and content + path.suffix.lower()


@lru_cache(1 << 14)
def _digest(path: str, stamp: tuple[int, ...]) -> str | None:
    """Hash a file once for each `stamp` that it has. Text may be a playlist of other files."""
    content = Path(path).read_bytes()
    return hashlib.sha256(content).hexdigest() if b"\0" in content else None
