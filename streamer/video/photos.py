"""HEIC and AVIF photos.

Phones store these as a grid of tiles, which PyAV offers only as separate streams, without their
places or the photo's orientation. Pillow reads them whole.
"""

import warnings
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from streamer.errors import InputError
from streamer.video.decoding import check_size

_BRANDS = {"heic", "heix", "heim", "heis", "mif1", "mif2", "avif"}
"""The brands of single pictures. Animations have others, and are read as video."""


def is_heif_photo(container: InputContainer) -> bool:
    return container.metadata.get("major_brand") in _BRANDS


def read_heif_photo(path: Path) -> av.VideoFrame:
    """Return the whole photo, upright, or raise InputError."""
    # Imported here, so that a run with no such photo does not pay for them.
    import pillow_heif
    from PIL import Image, ImageOps

    pillow_heif.register_heif_opener(decode_threads=1)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["AVIF", "HEIF"]) as photo,
        ):
            check_size(*photo.size, str(path))
            pixels = np.array(ImageOps.exif_transpose(photo).convert("RGB"))
    except Image.DecompressionBombError:
        raise InputError(f"{path}: the photo has too many pixels") from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError):
        raise InputError(f"{path}: the photo is damaged, and cannot be decoded") from None
    return av.VideoFrame.from_ndarray(pixels, format="rgb24")
