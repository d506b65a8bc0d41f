"""Finding the videos and stills among whatever else lies in a folder."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from streamer.errors import StreamerError

STILL_SUFFIXES = frozenset(".avif .bmp .heic .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split())
VIDEO_SUFFIXES = frozenset(
    """.264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .gif .h264 .h265 .hevc .ivf .m2t
    .m2ts .m2v .m4v .mjpeg .mjpg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .ps .qt .rm
    .rmvb .ts .vob .webm .wmv .y4m""".split()
)
MEDIA_SUFFIXES = STILL_SUFFIXES | VIDEO_SUFFIXES
LESSONS_SUFFIX, LESSONS_FILE = ".lessons", "lessons.json"


def is_hidden(path: Path) -> bool:
    """Tell whether this is a dot file, a model's lessons, or a system's thumbnails or rubbish."""
    return (
        path.name.startswith(".")
        or path.name in {"@eaDir", "__MACOSX", "$RECYCLE.BIN"}
        or (path.suffix == LESSONS_SUFFIX and (path / LESSONS_FILE).is_file())
    )


def is_still(path: Path) -> bool:
    return path.suffix.lower() in STILL_SUFFIXES


def subfolders(folder: Path) -> list[Path]:
    """List the folders directly inside, without hidden ones and links that lead back up."""
    return _to_enter(path for path in folder.iterdir() if path.is_dir())


def _to_enter(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for path in folders if not is_hidden(path) and not _leads_back(path))


def _leads_back(path: Path) -> bool:
    """Tell whether this is a link to a folder that holds the link, or holds the way to it."""
    if not path.is_symlink():
        return False
    way = Path(os.path.abspath(path)).parents  # noqa: PTH100 (the way as it was walked)
    return any(each.resolve().is_relative_to(path.resolve()) for each in way)


def _raise(message: str) -> None:
    raise StreamerError(message)


def media_files(
    folder: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES, fault: Callable[[str], None] = _raise
) -> list[Path]:
    """List the files at any depth, in order of name.

    Links to folders are followed, except those that lead back up, and each folder is read once.
    """
    found, seen = [], set()
    walk = os.walk(
        folder, onerror=lambda error: fault(f"{error.filename}: {error.strerror}"), followlinks=True
    )
    for parent, folders, files in walk:
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [path.name for path in _to_enter(Path(parent, name) for name in folders)]
        found += [Path(parent, name) for name in files]
    return sorted(p for p in found if p.suffix.lower() in suffixes and not is_hidden(p))
