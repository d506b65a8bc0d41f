"""What capture hands to analysis."""

from typing import Literal, Self, TypeAlias

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels

Colour: TypeAlias = Literal["grey", "yuv", "rgb", "picture"]
Crop: TypeAlias = tuple[float, float, float, float]
"""x, y, width and height, as fractions of the upright picture."""


class View(msgspec.Struct, frozen=True, array_like=True):
    """How a channel wants to see the video. Frames of any shape are stretched to the size.

    Only a `picture` keeps its shape: it is shrunk to fit the size, and is BGR, pixel by pixel.
    """

    width: int
    height: int
    colour: Colour
    rate: float
    crop: Crop | None = None
    """The part of the picture to show, which is cut out before anything is scaled."""
    quick: bool = False
    """Whether a grey or YUV view may be made by cheaper means, which give slightly other pixels."""

    def of_part(self, crop: Crop | None) -> Self:
        return msgspec.structs.replace(self, crop=crop)


Needs: TypeAlias = dict[float, set[View]]
"""The views wanted for each length of hop, in seconds."""


class Slab(msgspec.Struct, frozen=True, array_like=True):
    """The frames of one view during one hop."""

    view: View
    frames: Pixels
    """Shape (n, planes, height, width): one plane for grey, else three. Pictures are (n, h, w, 3)."""
    times: Floats
    """When each frame was really taken: up to half a period off the view's grid."""
    features: dict[str, dict[str, Floats]] = msgspec.field(default_factory=dict)
    """What each network that has run on the frames made of them."""


class Hop(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """The footage from `index`·`length` seconds on, in every view."""

    length: float
    index: int
    start: float
    end: float
    whole: bool
    """False where the footage begins or ends inside the hop."""
    slabs: list[Slab]
    arrived: float | None = None
    """Unix time of the last frame, where known."""

    @classmethod
    def blank(cls, length: float, views: set[View]) -> Self:
        """Make a hop that holds one black frame in each view."""
        shapes = {view: (1, 3, view.height, view.width) for view in views}
        slabs = [
            Slab(view, np.zeros(shape, np.uint8), np.zeros(1)) for view, shape in shapes.items()
        ]
        return cls(length, 0, 0, 0, False, slabs)

    def of_part(self, crop: Crop | None) -> Self:
        """Keep only the views of one crop, and present them as if that were the whole picture."""
        if crop is None:
            return self
        slabs = [
            msgspec.structs.replace(slab, view=slab.view.of_part(None))
            for slab in self.slabs
            if slab.view.crop == crop
        ]
        return msgspec.structs.replace(self, slabs=slabs)

    def slab(self, view: View) -> Slab:
        return next(slab for slab in self.slabs if slab.view == view)


class Break(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """What follows does not continue what came before, so no window may span the two."""

    cause: str = ""


class Notice(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """Something that happened to the source; `start` and `end` bound what was not seen."""

    state: Literal["online", "offline", "damaged"]
    detail: str = ""
    start: float | None = None
    end: float | None = None


Footage: TypeAlias = Hop | Break | Notice
