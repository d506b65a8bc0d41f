"""Spatio-temporal cubes, built from sums over cells so that each pixel is read once.

A frame is tiled into square cells. `depth` frames make a layer of cells, and a cube is
`cube` × `cube` cells of `layers` layers. Cubes start at every cell, and end every `every` layers.
"""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.compiled import kernel
from streamer.descriptors.versions import Versioned
from streamer.geometry import Points

Count = Annotated[int, msgspec.Meta(ge=1, le=256)]


class CubeDescriptor(Versioned, frozen=True, kw_only=True, tag_field="kind"):
    space: ClassVar[type[Points]]

    cell: Count
    cube: Count = 1
    depth: Count = 1
    layers: Count = 1
    every: Count = 1

    @property
    @abstractmethod
    def lead(self) -> int:
        """The number of earlier frames that are needed to compute one frame's features."""

    @property
    def colour(self) -> Literal["grey", "yuv", "rgb"]:
        return "grey"

    @abstractmethod
    def cell_sums(self, frames: Pixels, times: Floats, rate: float) -> Floats:
        """Sum the features over each cell, into shape (layers, rows, columns, length).

        The frames have shape (lead + layers·depth, planes, height, width).
        """

    @abstractmethod
    def points(self, cubes: Floats) -> Floats:
        """Make one point for each cube from its layers' sums, which have shape (n, layers, length)."""

    @property
    def length(self) -> int:
        """The number of frames in a cube."""
        return self.depth * self.layers

    @property
    def stride(self) -> int:
        """The number of frames from the end of one cube to the end of the next."""
        return self.depth * self.every

    def grid(self, width: int, height: int) -> tuple[int, int]:
        """Return the numbers of rows and of columns of cubes in a frame of this size."""
        return height // self.cell - self.cube + 1, width // self.cell - self.cube + 1


class CubeStream:
    """Turns the hops of one unbroken stretch into the points of the cubes that end in each."""

    def __init__(self, descriptor: CubeDescriptor, rate: float, frames_per_hop: int) -> None:
        self._descriptor, self._rate, self._frames_per_hop = descriptor, rate, frames_per_hop
        overhang = max(descriptor.layers - descriptor.every, 0)
        self._layers_needed = frames_per_hop // descriptor.depth + overhang
        self._frames_needed = self._layers_needed * descriptor.depth + descriptor.lead
        self._recent: tuple[Pixels, Floats] | None = None
        self._layers: Floats | None = None

    def remember(self, frames: Pixels, times: Floats) -> None:
        """Take in the frames of a hop, whether or not the hop is whole."""
        self._recent = latest_frames(self._recent, frames, times, self._frames_needed)

    def advance(self) -> Floats | None:
        """Return the points of the whole hop that was just taken in, in raster order.

        The result is None until there have been enough frames for a cube.
        """
        layers = self._latest_layers(self._frames_per_hop)
        if self._layers is not None and len(layers) < self._layers_needed:
            layers = np.concatenate([self._layers, layers])[-self._layers_needed :]
        self._layers = layers
        return self._points(layers) if len(layers) >= self._descriptor.layers else None

    def tail(self) -> Floats:
        """Return the points of the last hop's worth of frames, for footage that ends in mid-hop."""
        return self._points(self._latest_layers(self._frames_needed - self._descriptor.lead))

    def _latest_layers(self, count: int) -> Floats:
        assert self._recent
        frames, times = mirrored_in_time(*self._recent, count + self._descriptor.lead, self._rate)
        sums = self._descriptor.cell_sums(frames, times, self._rate)
        return sums_of_squares(sums, self._descriptor.cube)

    def _points(self, layers: Floats) -> Floats:
        span, every = self._descriptor.layers, self._descriptor.every
        flat = layers.reshape(len(layers), -1, layers.shape[-1]).swapaxes(0, 1)
        ends = range(len(layers), span - 1, -every)[::-1]
        return self._descriptor.points(np.concatenate([flat[:, end - span : end] for end in ends]))


def latest_frames(
    earlier: tuple[Pixels, Floats] | None, frames: Pixels, times: Floats, count: int
) -> tuple[Pixels, Floats]:
    """Append frames and their times to any earlier ones, and keep the last `count`."""
    if earlier and (missing := count - len(frames)) > 0:
        frames = np.concatenate([earlier[0][-missing:], frames])
        times = np.concatenate([earlier[1][-missing:], times])
    return frames[-count:], times[-count:]


def mirrored_in_time(
    frames: Pixels, times: Floats, count: int, rate: float
) -> tuple[Pixels, Floats]:
    """Give the last `count` frames and their times. Too few are mirrored about the first."""
    if len(frames) < count:
        order = np.pad(np.arange(len(frames)), (count - len(frames), 0), "reflect")
        steps = np.abs(np.diff(times[order]))
        return frames[order], np.cumsum([0, *np.where(steps, steps, 1 / rate)])
    return frames[-count:], times[-count:]


def sums_of_squares(cells: Floats, side: int) -> Floats:
    """Sum cells of shape (layers, rows, columns, length) over every square of `side` cells."""
    if side == 1:
        return cells
    layers, rows, columns, length = cells.shape
    out = np.empty((layers, rows - side + 1, columns - side + 1, length), cells.dtype)
    _sum_squares(np.ascontiguousarray(cells), out)
    return out


@kernel
def _sum_squares(cells: Floats, out: Floats) -> None:
    layers, rows, columns, length = out.shape
    side = cells.shape[1] - rows + 1
    zero = cells.dtype.type(0)
    band = np.empty(cells.shape[2] * length, cells.dtype)
    lines, out_lines = cells.reshape(layers, -1, len(band)), out.reshape(layers, rows, -1)
    for layer in range(layers):
        for row in range(rows):
            for down in range(side):
                for entry in range(len(band)):
                    band[entry] = lines[layer, row + down, entry] + (band[entry] if down else zero)
            line = out_lines[layer, row]
            for across in range(side):
                shifted = band[across * length :]
                for entry in range(columns * length):
                    line[entry] = shifted[entry] + (line[entry] if across else zero)
