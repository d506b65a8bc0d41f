"""The layout of a history's folder, which only its owner can read."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.events.types import Alert, Window, encode
from streamer.userfiles import file_errors, replacing
from streamer.video.clips import FORMATS

_PICTURE, _WINDOW = ".jpg", ".json"


class HistoryFolder:
    """An alert's files are named by its id. A file has its name only once it is whole."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.abspath(path))  # noqa: PTH100 (links are not to be followed)
        self.database, self.pending = self.path / "history.sqlite", self.path / "pending"
        self.evidence = self.path / "alerts"

    def make(self) -> None:
        """Make what is missing. A folder that holds other things is refused, and left as it is."""
        if not str(self.path).isprintable():
            raise StreamerError(f"{self.path}: events could not name a file in it; name another")
        with file_errors(self.path):
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            names = set(os.listdir(self.path)) - {"lost+found"}  # noqa: PTH208
            if self.database.name not in names and any(name[0] != "." for name in names):
                raise StreamerError(f"{self.path}: holds other files; name a new or empty folder")
            self.path.chmod(0o700)
            if not self.database.exists():
                self.database.touch(0o600)  # SQLite gives its other files the same mode
            self.evidence.mkdir(0o700, exist_ok=True)

    def write(self, alert_id: str, suffix: str, content: bytes) -> None:
        with replacing(self.evidence / f"{alert_id}{suffix}") as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(content)

    def write_picture(self, alert_id: str, jpeg: bytes) -> None:
        self.write(alert_id, _PICTURE, jpeg)

    def write_window(self, alert_id: str, window: Window) -> None:
        self.write(alert_id, _WINDOW, encode(window))

    def window_of(self, alert_id: str) -> Window | None:
        """The window that an alert's picture shows, with all its scores and any heat map."""
        try:
            path = next(path for path in self.files_of(alert_id) if path.suffix == _WINDOW)
            return msgspec.json.decode(path.read_bytes(), type=Window)
        except (StopIteration, OSError, msgspec.DecodeError):
            return None

    def files_of(self, alert_id: str) -> Iterator[Path]:
        paths = (self.evidence / f"{alert_id}{suffix}" for suffix in (_PICTURE, _WINDOW, *FORMATS))
        return (path for path in paths if path.parent == self.evidence and _is_plain_file(path))

    def with_evidence(self, alert: Alert) -> Alert:
        """The same alert, naming the picture and the clip that it has now."""
        found = {
            "picture" if path.suffix == _PICTURE else "clip": str(path)
            for path in self.files_of(alert.id)
            if path.suffix != _WINDOW
        }
        return replace(alert, **{"picture": UNSET, "clip": UNSET} | found)


def _is_plain_file(path: Path) -> bool:
    """A link is not one, since it could lead out of the history."""
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except (OSError, ValueError):
        return False
