"""Results that are slow to work out, kept between runs in a folder of bounded size.

Nothing here is needed: an entry that is missing or damaged is a miss, and a folder that cannot be
written to keeps nothing. Every byte is checked as it is read, so other processes may add, replace
and delete entries at any time.
"""

import hashlib
import math
import os
import shutil
import struct
import tempfile
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.arrays import Floats

CACHE_VARIABLE = "STREAMER_CACHE"
MOST_BYTES = 4 << 30

_SHARE_OF_DISK = 0.25
"""Of the space that would be free without it, the cache takes no more than this."""
_LONGEST_UNUSED = 30 * 86400
_GRANT = 64 << 20
"""After adding this many bytes, a process looks again at what others have added."""
_SUFFIX = ".described"
_LIBRARIES = "av", "numba", "numpy", "scipy"
_PREFIX = struct.Struct("<II")
"""An entry is the length and checksum of its header, then the header, and then the arrays."""


def cache_of_user() -> Path | None:
    if (chosen := os.environ.get(CACHE_VARIABLE, "")).lower() == "off":
        return None
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "streamer")
    with suppress(RuntimeError):  # the user has no home
        return Path(chosen or usual).expanduser().absolute() / "clips"
    return None


@cache
def _program() -> bytes:
    """Give a digest of the code that works out results, so that no other code's are used."""
    digest = hashlib.sha256(repr(list(map(version, _LIBRARIES))).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _Array(msgspec.Struct, array_like=True, gc=False):
    shape: tuple[int, ...]
    dtype: str
    checksum: int


class _Header(msgspec.Struct, array_like=True):
    notes: bytes
    arrays: list[_Array]


class Entry(NamedTuple):
    """Some notes, which have been read, and some arrays, which are read when they are needed."""

    path: Path
    header: _Header
    offsets: list[int]

    @classmethod
    def at(cls, path: Path, header: _Header, start: int) -> "Entry":
        sizes = (math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in header.arrays)
        return cls(path, header, list(accumulate(sizes, initial=start)))

    def array(self, number: int) -> Floats | None:
        """Give one of the arrays, or None if it has since been damaged or deleted."""
        wanted = self.header.arrays[number]
        array = np.empty(wanted.shape, wanted.dtype)
        with suppress(OSError), self.path.open("rb", buffering=0) as file:
            count = os.preadv(file.fileno(), [array.data], self.offsets[number])
            if count == array.nbytes and zlib.crc32(array.data) == wanted.checksum:
                return array
        return None

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()


class Cache:
    """One piece of work's use of the folder. It never evicts the entries that it has itself used.

    Data that is larger than the cache thus still finds a part of itself there the next time.
    """

    def __init__(self, folder: Path) -> None:
        """Raises OSError unless the folder can be made private to this user."""
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError(f"{folder} belongs to another user")
        folder.chmod(0o700)
        self._folder, self._used = folder, set[str]()
        self._room, self._is_full = self._made_room(0), False

    def get(self, key: bytes) -> Entry | None:
        path = self._path(key)
        with suppress(OSError, struct.error, msgspec.DecodeError), path.open("rb") as file:
            length, checksum = _PREFIX.unpack(file.read(_PREFIX.size))
            text = file.read(min(length, path.stat().st_size))
            if zlib.crc32(path.name.encode() + text) == checksum:
                os.utime(path)
                self._used.add(path.name)
                return Entry.at(path, msgspec.msgpack.decode(text, type=_Header), file.tell())
        return None

    def put(self, key: bytes, notes: bytes, arrays: Sequence[Floats]) -> Entry | None:
        """Keep an entry and give it, or give None if there is no room."""
        if self._is_full:
            return None
        path, arrays = self._path(key), list(map(np.ascontiguousarray, arrays))
        header = _Header(notes, [_Array(a.shape, a.dtype.str, zlib.crc32(a.data)) for a in arrays])
        text = msgspec.msgpack.encode(header)
        entry = Entry.at(path, header, _PREFIX.size + len(text))
        prefix = _PREFIX.pack(len(text), zlib.crc32(path.name.encode() + text))
        with suppress(OSError):
            if (size := entry.offsets[-1]) > self._room:
                self._room = self._made_room(max(size, _GRANT))
            if size <= self._room:
                self._write(path, [prefix, text, *(array.data for array in arrays)])
                self._used.add(path.name)
                self._room -= size
                return entry
        self._is_full = True
        return None

    def _path(self, key: bytes) -> Path:
        return self._folder / (hashlib.sha256(_program() + key).hexdigest() + _SUFFIX)

    def _write(self, path: Path, parts: list[bytes | memoryview]) -> None:
        """A draft that a killed process leaves has the suffix too, and so is evicted in its turn."""
        descriptor, draft = tempfile.mkstemp(_SUFFIX, dir=self._folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(parts)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)

    def _made_room(self, wanted: int) -> int:
        """Evict old entries, least lately used first, and say how much of `wanted` is then free."""
        found = {}
        for path in self._folder.glob(f"*{_SUFFIX}"):
            with suppress(FileNotFoundError):
                found[path] = path.stat()
        taken = sum(status.st_size for status in found.values())
        space = shutil.disk_usage(self._folder).free + taken
        room = min(MOST_BYTES, int(_SHARE_OF_DISK * space)) - taken
        expired = time.time() - _LONGEST_UNUSED
        for path, status in sorted(found.items(), key=lambda pair: pair[1].st_mtime):
            if path.name not in self._used and (room < wanted or status.st_mtime < expired):
                path.unlink(missing_ok=True)
                room += status.st_size
        return min(room, wanted)
