"""The file format of models and other stored things: a zip of a JSON manifest and NumPy arrays.

Nothing in it is pickled, so opening a file runs none of its author's code.
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

from streamer.errors import NewerError, StreamerError
from streamer.userfiles import Blob, file_errors, replacing

MANIFEST = "manifest.json"
MOST_BYTES = 8 << 30

T = TypeVar("T")

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    LookupError,
    ValueError,
    EOFError,
    RuntimeError,
    MemoryError,
)


class _Header(msgspec.Struct):
    format: str
    version: int


def _members(manifest: object) -> dict[str, bytes]:
    members: dict[str, bytes] = {}

    def store(array: Any) -> str:
        if isinstance(array, Blob):
            members[name := f"files/{len(members)}{array.suffix}"] = array.content
            return name
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        members[name] = buffer.getvalue()
        return name

    text = msgspec.json.format(msgspec.json.encode(manifest, enc_hook=store), indent=1)
    return {MANIFEST: text, **members}


def fingerprint(manifest: object) -> str:
    """A digest that is equal for equal contents."""
    digest = hashlib.sha256()
    for content in _members(manifest).values():
        digest.update(content)
    return digest.hexdigest()


def write_container(file: BinaryIO, manifest: msgspec.Struct) -> None:
    """Write a struct that has `format` and `version` fields. Equal contents give equal bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in _members(manifest).items():
            archive.writestr(zipfile.ZipInfo(name), content)


def save_container(path: Path, manifest: msgspec.Struct) -> None:
    """Replace the file in one step, so that it is never found half written."""
    with replacing(path) as file:
        write_container(file, manifest)


def load_container(path: Path, shape: type[T], kind: str, newest: int) -> T:
    with file_errors(path), path.open("rb") as file:
        return Container(file, path, kind, newest).read(shape)


class Container:
    """An open file whose `format` has been found to be `kind`, at a version up to `newest`."""

    def __init__(self, file: BinaryIO, path: Path, kind: str, newest: int) -> None:
        self._path, self._kind = path, kind
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
            file.seek(0)
            is_ours = MANIFEST.encode() in file.read(64)
            cause = f"the {kind} is cut short or damaged" if is_ours else f"not a {kind}"
            raise StreamerError(f"{path}: {cause}") from None
        if sum(member.file_size for member in self._zip.infolist()) > MOST_BYTES:
            raise StreamerError(f"{path}: past the limit of {MOST_BYTES >> 30} GB for a {kind}")
        with self._explaining():
            self._text = self._zip.read(MANIFEST) if MANIFEST in self._zip.namelist() else b""
        try:
            header = msgspec.json.decode(self._text, type=_Header)
        except msgspec.DecodeError:
            header = None
        if header is None or header.format != kind:
            raise StreamerError(f"{path}: not a {kind}")
        if header.version > newest:
            raise NewerError(f"{path}: made by a newer streamer (format {header.version}); upgrade")

    def read(self, shape: type[T]) -> T:
        """Decode the manifest as `shape`, loading only the arrays that the shape asks for."""
        with self._explaining():
            return msgspec.json.decode(self._text, type=shape, dec_hook=self._member)

    def _member(self, wanted: type, name: Any) -> Any:
        if wanted is Blob:
            return Blob(self._zip.read(name), Path(name).suffix)
        array = np.load(io.BytesIO(self._zip.read(name)), allow_pickle=False)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        return array

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except NewerError as error:
            raise NewerError(f"{self._path}: {error}") from None
        except _DAMAGE as error:
            raise StreamerError(f"{self._path}: the {self._kind} is damaged: {error}") from None
