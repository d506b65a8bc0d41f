"""The container of stored things: a zip of a JSON manifest and NumPy arrays. Nothing is pickled."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

from streamer.errors import StreamerError
from streamer.userfiles import Blob

MANIFEST = "manifest.json"
MOST_BYTES = 8 << 30

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: str
    version: int


def _members(manifest: msgspec.Struct) -> dict[str, bytes]:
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


def fingerprint(manifest: msgspec.Struct) -> str:
    """Equal for equal contents."""
    digest = hashlib.sha256()
    for content in _members(manifest).values():
        digest.update(content)
    return digest.hexdigest()


def write_archive(file: BinaryIO, manifest: msgspec.Struct) -> None:
    """Byte for byte the same for the same contents."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in _members(manifest).items():
            archive.writestr(zipfile.ZipInfo(name), content)


def looks_like_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return _starts_with_manifest(file)


def _starts_with_manifest(file: BinaryIO) -> bool:
    file.seek(0)
    return MANIFEST.encode() in file.read(64)


def read_archive(file: BinaryIO, path: Path, shape: type[T], kind: str, newest: int) -> T:
    """`kind` is what the manifest's `format` must say; `newest` the last version understood."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        ours = _starts_with_manifest(file)
        cause = f"the {kind} is cut short or damaged" if ours else f"not a {kind}"
        raise StreamerError(f"{path}: {cause}") from None
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise StreamerError(f"{path}: past the limit of {MOST_BYTES >> 30} GB for a {kind}")

    def fetch(wanted: type, name: Any) -> Any:
        if wanted is Blob:
            return Blob(archive.read(name), Path(name).suffix)
        array = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        return array

    try:
        text = archive.read(MANIFEST) if MANIFEST in archive.namelist() else b""
        _check_header(path, text, kind, newest)
        return msgspec.json.decode(text, type=shape, dec_hook=fetch)
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        ValueError,
        EOFError,
        RuntimeError,
        MemoryError,
    ) as error:
        raise StreamerError(f"{path}: the {kind} is damaged: {error}") from None


def _check_header(path: Path, text: bytes, kind: str, newest: int) -> None:
    try:
        header = msgspec.json.decode(text, type=_Header)
    except msgspec.DecodeError:
        header = None
    if header is None or header.format != kind:
        raise StreamerError(f"{path}: not a {kind}")
    if header.version > newest:
        raise StreamerError(f"{path}: made by a newer streamer (format {header.version}); upgrade")
