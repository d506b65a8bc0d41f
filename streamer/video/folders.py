"""Finding the videos and stills among whatever else lies in a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from streamer.errors import StreamerError

STILL_SUFFIXES = frozenset(".avif .bmp .heic .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split())
VIDEO_SUFFIXES = frozenset(
    """.264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .gif .h264 .h265 .hevc .ivf .m2t
    .m2ts .m2v .m4v .mjpeg .mjpg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .ps .qt .rm
    .rmvb .ts .vob .webm .wmv .y4m""".split()
)
MEDIA_SUFFIXES = STILL_SUFFIXES | VIDEO_SUFFIXES


def is_hidden(path: Path) -> bool:
    """Dot files, and the folders in which systems keep thumbnails and rubbish."""
    return path.name.startswith(".") or path.name in {"@eaDir", "__MACOSX", "$RECYCLE.BIN"}


def is_still(path: Path) -> bool:
    return path.suffix.lower() in STILL_SUFFIXES


def _raise(message: str) -> None:
    raise StreamerError(message)


def media_files(
    folder: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES, fault: Callable[[str], None] = _raise
) -> list[Path]:
    """At any depth, in order of name. Links to folders are followed, but each folder only once."""
    found, seen = [], set()
    walk = os.walk(
        folder, onerror=lambda error: fault(f"{error.filename}: {error.strerror}"), followlinks=True
    )
    for parent, folders, files in walk:
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(Path(name)))
        found += [Path(parent, name) for name in files]
    return sorted(p for p in found if p.suffix.lower() in suffixes and not is_hidden(p))
