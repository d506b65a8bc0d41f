"""Decoded frames, and the one path by which they are scaled, converted and turned upright."""

import struct
import threading
from collections import defaultdict
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import Type as SideData
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from streamer.arrays import Pixels
from streamer.video.hops import Crop, View

# Grey is the Y of YUV. FFmpeg's own grey format has another range, and costs more to make.
_FORMATS = {"grey": "yuv420p", "yuv": "yuv444p", "rgb": "rgb24", "picture": "bgr24"}


def _pixels_of(plane: VideoPlane) -> Pixels:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1))  # type: ignore[arg-type]


class Renderer:
    """Draws the frames of one stretch of video, whose size and orientation stay the same."""

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: float = 1, crop: Crop | None = None
    ) -> None:
        # The display matrix maps (x, y) to (a·x + c·y, b·x + d·y).
        matrix = first.side_data.get(SideData.DISPLAYMATRIX)
        a, b, _, c, d = struct.unpack_from("5i", matrix) if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._x_step, self._y_step = -1 if across < 0 else 1, -1 if down < 0 else 1
        self._crop = crop and self._stored_crop(*crop)
        _, _, width, height = self._crop or (0, 0, 1, 1)
        self._shape = first.width * width * pixel_aspect, first.height * height
        self._cropper: tuple[str, Graph] | None = None
        self.lock = threading.Lock()
        """Pictures for people are drawn on another thread than those for the models."""
        self._scalers: defaultdict[View, VideoReformatter] = defaultdict(VideoReformatter)

    def _stored_crop(self, x: float, y: float, width: float, height: float) -> Crop:
        x, y = 1 - x - width if self._x_step < 0 else x, 1 - y - height if self._y_step < 0 else y
        return (y, x, height, width) if self._transposed else (x, y, width, height)

    def _cropped(self, picture: av.VideoFrame, crop: Crop) -> av.VideoFrame:
        if self._cropper is None or self._cropper[0] != picture.format.name:
            graph, (x, y, width, height) = Graph(), crop
            source = graph.add_buffer(
                None, picture.width, picture.height, picture.format, time_base=Fraction(1, 1000)
            )
            cutter = graph.add("crop", f"iw*{width:f}+0.5:ih*{height:f}+0.5:iw*{x:f}:ih*{y:f}")
            graph.link_nodes(source, cutter, graph.add("buffersink")).configure()
            self._cropper = picture.format.name, graph
        self._cropper[1].vpush(picture)
        return self._cropper[1].vpull()

    def render(self, picture: av.VideoFrame, view: View) -> Pixels:
        """Return planes of shape (planes, height, width), turned as a player would show them."""
        size = (view.height, view.width) if self._transposed else (view.width, view.height)
        if view.colour == "picture":
            shrinkage = min(size[0] / self._shape[0], size[1] / self._shape[1], 1)
            size = (
                max(round(self._shape[0] * shrinkage), 1),
                max(round(self._shape[1] * shrinkage), 1),
            )
        is_rgb = view.colour in {"rgb", "picture"}
        small = self._scalers[view].reformat(
            self._cropped(picture, self._crop) if self._crop else picture,
            *size,
            format=_FORMATS[view.colour],
            interpolation=Interpolation.AREA,
            dst_color_range=ColorRange.JPEG if is_rgb else ColorRange.MPEG,
            threads=1,
        )
        planes: Any
        if is_rgb:
            planes = small.to_ndarray().transpose(2, 0, 1)
        elif view.colour == "yuv":
            planes = np.stack([_pixels_of(plane) for plane in small.planes])
        else:
            planes = _pixels_of(small.planes[0])[None]
        planes = planes.mT if self._transposed else planes
        planes = planes[:, :: self._y_step, :: self._x_step]
        return planes.transpose(1, 2, 0) if view.colour == "picture" else planes  # type: ignore[no-any-return]


class Frame:
    """A decoded picture on the source's media clock. It is scaled only if some view takes it."""

    __slots__ = ("_picture", "_rendered", "_renderer", "arrived", "end", "time")

    def __init__(self, picture: av.VideoFrame, renderer: Renderer, time: float, end: float) -> None:
        self._picture, self._renderer = picture, renderer
        self._rendered: dict[View, Pixels] = {}
        self.time, self.end = time, end
        self.arrived: float | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as they are stored, before any turn or crop."""
        return self._picture.width, self._picture.height

    def pixels(self, view: View) -> Pixels:
        if view not in self._rendered:
            with self._renderer.lock:
                self._rendered[view] = self._renderer.render(self._picture, view)
        return self._rendered[view]
