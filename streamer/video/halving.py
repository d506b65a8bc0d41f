"""Shrinking a picture for several views while reading each of its pixels once."""

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from streamer.arrays import Pixels

_PLANAR = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (420, 422, 444)}
"""The formats that can be halved as they are: three planes of bytes."""

_LEVELS = np.arange(256)
_TO_LIMITED_RANGE = np.rint([16 + _LEVELS * 219 / 255, 128 + (_LEVELS - 128) * 224 / 255]).astype(
    np.uint8
)

cv2.setNumThreads(1)  # cores are filled with files and cameras


def pixels_of(plane: VideoPlane) -> Pixels:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1))  # type: ignore[arg-type]


class Halvings:
    """A picture's planes, each halved as often as any view has needed so far.

    Halving costs a fraction of scaling by any other factor, which is left to a last small step.
    """

    __slots__ = ("_halved", "_is_full_range", "_planes")

    def __init__(self, picture: av.VideoFrame, converter: VideoReformatter) -> None:
        if picture.format.name not in _PLANAR:
            picture = converter.reformat(
                picture, format="yuv420p", dst_color_range=ColorRange.MPEG, threads=1
            )
        self._planes = picture.planes
        self._is_full_range = picture.color_range == ColorRange.JPEG
        self._halved: dict[tuple[int, ...], Pixels] = {}

    def shrunk(self, width: int, height: int, is_grey: bool) -> Pixels:
        """Give the grey levels, from 16 to 235, and unless `is_grey` the two planes of colour."""
        out = np.empty((1 if is_grey else 3, height, width), np.uint8)
        for plane in range(len(out)):
            small = cv2.resize(self._near(plane, width, height), (width, height), out[plane])
            if self._is_full_range:
                cv2.LUT(small, _TO_LIMITED_RANGE[min(plane, 1)], small)
        return out

    def _near(self, plane: int, width: int, height: int) -> Pixels:
        """Halve each side of a plane until it is less than twice as long as is wanted."""
        pixels = pixels_of(self._planes[plane])
        while True:
            rows, columns = pixels.shape
            down, across = 1 + (rows >= 2 * height), 1 + (columns >= 2 * width)
            if down == across == 1:
                return pixels
            size = columns // across, rows // down
            if (key := (plane, *size)) not in self._halved:
                self._halved[key] = cv2.resize(pixels[: size[1] * down, : size[0] * across], size)  # type: ignore[assignment]
            pixels = self._halved[key]
