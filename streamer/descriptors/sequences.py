"""Points from the feature vectors of successive frames."""

from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamer.arrays import Floats
from streamer.descriptors.versions import Versioned
from streamer.geometry import Points
from streamer.geometry.subspaces import Subspaces


class DeepFeatures(Versioned, frozen=True, kw_only=True, tag="deep", tag_field="kind"):
    """Describes frames by an output of the recipe's network.

    A point is one frame's vector, or the span of the vectors of several frames.
    """

    stride: ClassVar[int] = 1

    output: Literal["kspd", "mean"] = "kspd"
    frames: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1

    @property
    def length(self) -> int:
        return self.frames

    @property
    def space(self) -> type[Points]:
        return Points if self.frames == 1 else Subspaces


class RunStream:
    """Turns hops of vectors into the runs of `length` frames that end in each.

    A run of one is its vector. Longer runs are columns (n, d, length), not yet orthonormal.
    """

    def __init__(self, length: int, frames_per_hop: int) -> None:
        self._length, self._needed = length, frames_per_hop + length - 1
        self._recent: Floats | None = None

    def remember(self, vectors: Floats, times: Floats) -> None:
        vectors = vectors if self._recent is None else np.concatenate([self._recent, vectors])
        self._recent = vectors[-self._needed :]

    def advance(self) -> Floats | None:
        assert self._recent is not None
        return self.tail() if len(self._recent) >= self._length else None

    def tail(self) -> Floats:
        assert self._recent is not None
        if self._length == 1:
            return self._recent
        padding = (max(self._length - len(self._recent), 0), 0), (0, 0)
        return sliding_window_view(np.pad(self._recent, padding, "reflect"), self._length, axis=0)
