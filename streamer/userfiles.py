"""Reading the text files that people write, and writing files without ever leaving half of one."""

import contextlib
import difflib
import fcntl
import hashlib
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from streamer.errors import NewerError, StreamerError

MOST_TEXT_BYTES = 256 << 20

T = TypeVar("T")


@contextlib.contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Turn the system's refusals into one line about `path`."""
    try:
        yield
    except FileNotFoundError:
        raise StreamerError(f"{path}: no such file or folder") from None
    except OSError as error:
        raise StreamerError(f"{path}: {(error.strerror or str(error)).lower()}") from None


def read_text(path: Path) -> str:
    with file_errors(path):
        if path.stat().st_size > MOST_TEXT_BYTES:
            raise StreamerError(f"{path}: past the limit of {MOST_TEXT_BYTES >> 20} MB for text")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise StreamerError(f"{path}: not UTF-8 text; save it again as UTF-8") from None


def read_toml(path: Path, shape: type[T], is_word: Callable[[str], bool] = lambda key: False) -> T:
    """Keys may be in any letter case, with hyphens for underscores.

    The values of the keys that `is_word` accepts name a choice, in any letter case too.
    """
    try:
        table = _plain(tomllib.loads(read_text(path)), "", is_word)
        return msgspec.convert(table, shape, strict=False)
    except tomllib.TOMLDecodeError as error:
        hint = "; write a Windows path in 'single quotes'" if "\\" in read_text(path) else ""
        raise StreamerError(f"{path}: not valid TOML: {error}{hint}") from None
    except (msgspec.ValidationError, NewerError) as error:
        raise StreamerError(f"{path}: {_explained(str(error), shape)}") from None


def _plain(value: Any, key: str, is_word: Callable[[str], bool]) -> Any:
    if isinstance(value, list):
        return [_plain(each, key, is_word) for each in value]
    if not isinstance(value, dict):
        return value.lower() if isinstance(value, str) and is_word(key) else value
    table = {name.lower().replace("-", "_"): each for name, each in value.items()}
    if len(table) < len(value):
        raise msgspec.ValidationError(f"a key is given twice among {', '.join(value)}")
    return {name: _plain(each, name, is_word) for name, each in table.items()}


def _explained(message: str, shape: type) -> str:
    if unknown := re.search(r"Object contains unknown field `(.*?)`", message):
        _, structs = msgspec.json.schema_components([shape])
        keys = {key for struct in structs.values() for key in struct.get("properties", ())}
        close = difflib.get_close_matches(unknown[1], keys - {unknown[1]}, n=1)
        message = message.replace(unknown[0], f"unknown key `{unknown[1]}`")
        message += f"; did you mean `{close[0]}`?" if close else ""
    return message.replace(" - at `$.", " at `").replace(
        "Object missing required field", "missing key"
    )


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` only once it is whole and on disk.

    The draft's name depends on the path alone. A draft that a killed process left behind is
    therefore used up by the next write, and cannot keep what the user has since removed.
    """
    path = path.resolve() if path.is_symlink() else path
    draft = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}.part")
    with file_errors(path), _locked_empty(draft) as file:
        try:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise


def _locked_empty(path: Path) -> BinaryIO:
    """Open a file for this writer alone, waiting for any other to rename it or give it up."""
    while True:
        file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb")
        fcntl.flock(file, fcntl.LOCK_EX)
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                file.truncate(0)
                return file
        file.close()


@contextlib.contextmanager
def editing(path: Path) -> Iterator[None]:
    """Wait for any other edit in the file's folder, so that neither is lost."""
    with file_errors(path.parent):
        folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def is_at(descriptor: int, path: Path) -> bool:
    """Whether an open file or folder is still the one at its path."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def file_stamp(path: Path) -> str:
    """Give a file's size and date, which change when it does, or nothing if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"


class Blob:
    """A file in another format, to be kept whole inside one of ours."""

    def __init__(self, content: bytes, suffix: str) -> None:
        self.content, self.suffix = content, suffix

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def shipped(folder: str) -> Path:
    """A folder of data: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def user_state_folder() -> Path:
    """Where this user's `watch` keeps what it learns, unless the config says otherwise."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "streamer")
