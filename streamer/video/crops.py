"""A crop is a part of the upright picture: X, Y, width and height, as fractions of the whole."""

import re
from collections.abc import Sequence

from streamer.errors import StreamerError
from streamer.video.hops import Crop

_EXPECTED = "a crop is X,Y,W,H, as fractions of the picture"
_ROUNDING = 1e-3
"""Fractions that were rounded, such as 0.667 and 0.334, may reach this far past an edge."""


def parse_crop(text: str) -> Crop:
    """Read four numbers with spaces, commas or semicolons between them, or raise ValueError."""
    bare = text.strip().strip("[]()")
    numbers = re.findall(r"[^\s,;]+", bare)
    if len(numbers) != 4:  # then the commas can only be decimal commas
        numbers = [each.strip(",").replace(",", ".") for each in re.findall(r"[^\s;]+", bare)]
    try:
        x, y, width, height = map(float, numbers)
    except ValueError:
        raise ValueError(f"{_EXPECTED}, not {text!r}") from None
    return check_crop((x, y, width, height))


def check_crop(crop: Crop) -> Crop:
    """Return the crop if it has an area and lies inside the picture, or raise ValueError."""
    x, y, width, height = crop
    for start, size in (x, width), (y, height):
        if not (0 <= start < 1 and 0 < size <= 1 and start + size <= 1 + _ROUNDING):
            given = ",".join(f"{number:g}" for number in crop)
            raise ValueError(f"{_EXPECTED}; {given} is not a part of it")
    return crop


def crop_option(given: str | Sequence[float] | None) -> Crop | None:
    """Read `--crop`, as text or as four numbers, or raise StreamerError."""
    try:
        if given is None:
            return None
        return parse_crop(given if isinstance(given, str) else " ".join(map(str, given)))
    except ValueError as error:
        raise StreamerError(f"--crop: {error}") from None


def crops_overlap(first: Crop | None, second: Crop | None) -> bool:
    """Tell whether two crops share any of the picture. None stands for the whole picture."""
    if first is None or second is None:
        return True
    return all(
        min(first[axis] + first[axis + 2], second[axis] + second[axis + 2])
        > max(first[axis], second[axis]) + _ROUNDING
        for axis in (0, 1)
    )
