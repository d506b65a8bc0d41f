"""Where the annotated copy of each file goes."""

import os
from pathlib import Path

from streamer.errors import StreamerError


def copy_paths(files: list[Path], named: list[Path], destination: Path) -> dict[Path, Path]:
    """Map each file to its copy. A file that is the copy of another gets none.

    `named` are the files and folders that the user gave. A folder of copies mirrors the folder
    that holds them all.
    """
    if destination.suffix.lower() == ".mp4" and not destination.is_dir():
        originals = [path for path in files if path.resolve() != destination.resolve()] or files
        if len(originals) != 1:
            advice = "for several, name a folder"
            raise StreamerError(f"{destination}: one video needs one other as its input; {advice}")
        return {originals[0]: destination}
    if not destination.is_dir() and (destination.suffix or destination.exists()):
        raise StreamerError(f"{destination}: --annotate writes an .mp4 file, or a folder of them")
    root = os.path.commonpath([_whole(path if path.is_dir() else path.parent) for path in named])
    copies = {path: destination / f"{_whole(path).relative_to(root)}.mp4" for path in files}
    made = {copy.resolve() for copy in copies.values()}
    return {path: copy for path, copy in copies.items() if path.resolve() not in made}


def _whole(path: Path) -> Path:
    """Make a path absolute and free of `..`, without following its links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def check_unused(copies: list[Path]) -> None:
    if taken := next((copy for copy in copies if copy.exists()), None):
        raise StreamerError(f"{taken}: already exists; add --overwrite to replace it")
