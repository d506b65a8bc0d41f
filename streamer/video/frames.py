"""Decoded frames, and the one path by which they are scaled, converted and turned upright."""

import struct
import threading
from collections import defaultdict
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from streamer.arrays import Pixels
from streamer.video.halving import Halvings, pixels_of
from streamer.video.hops import Crop, View

# Grey is the Y of YUV. FFmpeg's own grey format has another range, and costs more to make.
_FORMATS = {"grey": "yuv420p", "yuv": "yuv444p", "rgb": "rgb24", "picture": "bgr24"}


class Renderer:
    """Draws the frames of one stretch of video, whose size and orientation stay the same."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float = 1) -> None:
        # The display matrix maps (x, y) to (a·x + c·y, b·x + d·y).
        matrix = first.side_data.get(SideData.DISPLAYMATRIX)
        a, b, _, c, d = struct.unpack_from("5i", matrix) if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._x_step, self._y_step = -1 if across < 0 else 1, -1 if down < 0 else 1
        self._pixel_aspect = pixel_aspect
        self._croppers: dict[tuple[Crop, str], Graph] = {}
        self.lock = threading.Lock()
        """Pictures for people are drawn on another thread than those for the models."""
        self._scalers: defaultdict[View, VideoReformatter] = defaultdict(VideoReformatter)
        self._converter, self._copier = VideoReformatter(), VideoReformatter()

    def copy(self, picture: av.VideoFrame, largest: tuple[int, int]) -> av.VideoFrame:
        """Give a new, upright frame in YUV 4:2:0, shrunk to fit a size. Its sides are even."""
        size = self._fitted(picture, largest[::-1] if self._transposed else largest)
        width, height = (side + side % 2 for side in size)
        is_rgb = picture.format.is_rgb or picture.format.has_palette
        small = self._copier.reformat(
            picture,
            width,
            height,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU601 if is_rgb else None,
            interpolation=Interpolation.AREA,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        copy = av.VideoFrame(*((height, width) if self._transposed else (width, height)), "yuv420p")
        copy.colorspace = small.colorspace
        for source, target in zip(small.planes, copy.planes, strict=True):
            pixels = pixels_of(source).T if self._transposed else pixels_of(source)
            pixels_of(target)[:] = pixels[:: self._y_step, :: self._x_step]
        return copy

    def _fitted(self, picture: av.VideoFrame, size: tuple[int, int]) -> tuple[int, int]:
        """Give the size of a picture with square pixels, once it has been shrunk to fit."""
        width, height = picture.width * self._pixel_aspect, picture.height
        shrinkage = min(size[0] / width, size[1] / height, 1)
        return max(round(width * shrinkage), 1), max(round(height * shrinkage), 1)

    def _stored_crop(self, x: float, y: float, width: float, height: float) -> Crop:
        x, y = 1 - x - width if self._x_step < 0 else x, 1 - y - height if self._y_step < 0 else y
        return (y, x, height, width) if self._transposed else (x, y, width, height)

    def _cropped(self, picture: av.VideoFrame, crop: Crop | None) -> av.VideoFrame:
        """FFmpeg's crop filter copies no pixels, whatever the format."""
        if crop is None:
            return picture
        if (graph := self._croppers.get((crop, picture.format.name))) is None:
            graph = self._croppers[crop, picture.format.name] = Graph()
            graph.threads = 1
            source = graph.add_buffer(
                None, picture.width, picture.height, picture.format, time_base=Fraction(1, 1000)
            )
            x, y, width, height = self._stored_crop(*crop)
            # Chroma planes can be cut only in steps of up to four pixels.
            size = f"'clip(iw*{width:f}+0.5,min(iw,4),iw)':'clip(ih*{height:f}+0.5,min(ih,4),ih)'"
            cutter = graph.add("crop", f"{size}:iw*{x:f}:ih*{y:f}")
            graph.link_nodes(source, cutter, graph.add("buffersink")).configure()
        graph.vpush(picture)
        return graph.vpull()

    def render(
        self, picture: av.VideoFrame, view: View, halvings: dict[Crop | None, Halvings]
    ) -> Pixels:
        """Return planes of shape (planes, height, width), turned as a player would show them.

        `halvings` keeps, for each crop of this picture, the work that quick views share.
        """
        size = (view.height, view.width) if self._transposed else (view.width, view.height)
        if view.quick:
            if view.crop not in halvings:
                halvings[view.crop] = Halvings(self._cropped(picture, view.crop), self._converter)
            planes = halvings[view.crop].shrunk(*size, is_grey=view.colour == "grey")
        else:
            planes = self._scaled(self._cropped(picture, view.crop), view, size)
        planes = planes.mT if self._transposed else planes
        planes = planes[:, :: self._y_step, :: self._x_step]
        return planes.transpose(1, 2, 0) if view.colour == "picture" else planes

    def _scaled(self, picture: av.VideoFrame, view: View, size: tuple[int, int]) -> Pixels:
        if view.colour == "picture":
            size = self._fitted(picture, size)
        is_rgb = view.colour in {"rgb", "picture"}
        small = self._scalers[view].reformat(
            picture,
            *size,
            format=_FORMATS[view.colour],
            interpolation=Interpolation.AREA,
            dst_color_range=ColorRange.JPEG if is_rgb else ColorRange.MPEG,
            threads=1,
        )
        if is_rgb:
            return small.to_ndarray().transpose(2, 0, 1)  # type: ignore[return-value]
        if view.colour == "yuv":
            return np.stack([pixels_of(plane) for plane in small.planes])
        return pixels_of(small.planes[0])[None]


class Frame:
    """A decoded picture on the source's media clock. It is scaled only if some view takes it."""

    __slots__ = ("_halvings", "_picture", "_rendered", "_renderer", "arrived", "end", "time")

    def __init__(self, picture: av.VideoFrame, renderer: Renderer, time: float, end: float) -> None:
        self._picture, self._renderer = picture, renderer
        self._rendered: dict[View, Pixels] = {}
        self._halvings: dict[Crop | None, Halvings] = {}
        self.time, self.end = time, end
        self.arrived: float | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as they are stored, before any turn or crop."""
        return self._picture.width, self._picture.height

    def copy(self, largest: tuple[int, int]) -> av.VideoFrame:
        """Give the picture to draw on and encode, as `Renderer.copy` describes."""
        with self._renderer.lock:
            return self._renderer.copy(self._picture, largest)

    def pixels(self, view: View) -> Pixels:
        if view not in self._rendered:
            with self._renderer.lock:
                self._rendered[view] = self._renderer.render(self._picture, view, self._halvings)
        return self._rendered[view]
