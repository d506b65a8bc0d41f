"""Finding the videos and stills among whatever else lies in a folder."""

import os
from pathlib import Path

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


def media_files(folder: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> list[Path]:
    """At any depth, in order of name. Links to folders are followed, but each folder only once."""
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(Path(name)))
        found += [Path(parent, name) for name in files]
    return sorted(p for p in found if p.suffix.lower() in suffixes and not is_hidden(p))


def _raise(error: OSError) -> None:
    raise error
