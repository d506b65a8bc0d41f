"""Array types shared by every layer, and gathering rows for them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
"""float32 or float64: results keep the precision of their inputs."""

Integers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]

T = TypeVar("T")


def batched(rows: Iterable[T], count: int = 32) -> Iterator[list[T]]:
    """Gather rows into lists, so that a classifier reads its weights once for many windows."""
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, count)), [])


def plain(frames: Pixels) -> Pixels:
    """Give frames the one layout that kernels are compiled for, copying them only if need be."""
    return frames if frames.flags.carray else frames.copy()
