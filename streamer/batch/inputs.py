"""Which files a run of `score` is about, and when each was recorded."""

import os
import re
from datetime import datetime
from pathlib import Path

from streamer.errors import StreamerError
from streamer.jobs.progress import Progress
from streamer.video.folders import media_files

_FIELDS = {
    "%Y": r"\d{4}",
    "%z": r"(?:Z|[+-]\d\d:?\d\d)",
    "%j": r"\d{3}",
    "%f": r"\d{1,6}",
    "%p": "[AaPp][Mm]",
    "%b": "[A-Za-z]{3}",
    "%B": "[A-Za-z]+",
    "%%": "%",
}
"""What the fields of a strptime pattern look like, where they are not two digits."""


def find_files(paths: list[Path], suffixes: frozenset[str], progress: Progress) -> list[Path]:
    """List each file once, however often it is named."""
    found: dict[str, Path] = {}
    for given in paths:
        files = media_files(given, suffixes, progress.fault) if given.is_dir() else [given]
        if not files:
            progress.fault(f"{given}: holds no files that can be scored")
        for path in files:
            found.setdefault(os.path.abspath(path), path)  # noqa: PTH100 (links are not to be followed)
    return list(found.values())


def without_outputs(files: list[Path], named: list[Path], outputs: list[Path]) -> list[Path]:
    """Leave out a run's own outputs, which an earlier run may have put in a folder of inputs."""
    written = {path.resolve() for path in outputs}
    if both := next((path for path in named if path.resolve() in written), None):
        raise StreamerError(f"{both}: is both an input and an output; name another output")
    return [path for path in files if path.resolve() not in written] if written else files


def source_name(path: Path) -> str:
    """How events name a file. Bytes that are not UTF-8 are spelled out."""
    return os.fsencode(path).decode(errors="backslashreplace")


def recording_times(text: str | None, files: list[Path]) -> dict[Path, float]:
    """Read `--recorded`, which is one ISO time or a strptime pattern to be found in every path."""
    if not text:
        return {}
    if "%" in text:
        if not (re.search("%[Yy]", text) and re.search("%[dj]", text)):
            raise StreamerError(f"--recorded {text}: the pattern needs a year and a day")
        return {path: _time_in(path, text) for path in files}
    if len(files) > 1:
        advice = "for several, give a pattern such as %Y%m%d-%H%M%S"
        raise StreamerError(f"--recorded with one time needs one file; {advice}")
    try:
        return dict.fromkeys(files, datetime.fromisoformat(text.upper()).timestamp())
    except ValueError:
        expected = "a time such as 2027-01-02T13:00, or a pattern such as %Y%m%d-%H%M%S"
        raise StreamerError(f"--recorded {text}: expected {expected}") from None


def _time_in(path: Path, pattern: str) -> float:
    shape = re.sub("%.", lambda code: _FIELDS.get(code[0], r"\d\d"), re.escape(pattern))
    try:
        return datetime.strptime(re.findall(shape, str(path.absolute()))[-1], pattern).timestamp()
    except (IndexError, ValueError):
        raise StreamerError(f"{path}: its path holds no time like --recorded {pattern}") from None
