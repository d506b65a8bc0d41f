"""The codes of some examples, which may be too many to hold, and the products that ridge needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.learn.duals import Grams

_STRIP_BYTES = 24 << 20
_NARROWEST_PRODUCT = 4096
"""Over fewer columns than this, writing a Gram matrix costs much beside computing it."""


class Block(NamedTuple):
    """One channel's part of the code."""

    name: str
    length: int
    weight: float


def block_products(codes: Floats, blocks: list[Block]) -> Iterator[Floats]:
    """Yield the inner products among the codes, for one block at a time."""
    parts = np.hsplit(codes, np.cumsum([block.length for block in blocks])[:-1])
    return (part @ part.T for part in parts)


@dataclass(frozen=True)
class Codes:
    """A table of codes less their centre, which is read a strip of columns at a time."""

    read: Callable[[Integers, slice, Floats], object]
    """Writes some columns of the given rows, with the centre subtracted, into the array."""
    blocks: list[Block]
    centre: Floats
    rows: Integers
    """The row of the table for each example."""
    known: Floats | None = None
    """The Gram matrices of the whole table, if they have been worked out."""

    @classmethod
    def encoded_by(
        cls, encode: Callable[[Integers], Floats], blocks: list[Block], count: int, first: Integers
    ) -> Self:
        """Hold only the codes that were last asked for. The centre is that of the `first`."""
        held = lru_cache(1)(lambda rows: encode(np.frombuffer(rows, np.intp)))
        centre = held(first.tobytes()).mean(axis=0)

        def read(rows: Integers, columns: slice, out: Floats) -> None:
            np.subtract(held(rows.tobytes())[:, columns], centre[columns], out=out)

        return cls(read, blocks, centre, np.arange(count))

    def __getitem__(self, examples: Integers) -> Self:
        return replace(self, rows=self.rows[examples])

    def with_grams(self) -> Self:
        """Work out the products of the whole table once, for all the parts that are taken of it."""
        return replace(self, known=self.grams().whole)

    def grams(self) -> Grams:
        """Give the inner products among the examples, for each block."""
        if self.known is not None:
            return Grams(self.known, self.rows)
        count = len(self.rows)
        grams = np.zeros((len(self.blocks), count, count), np.float32)
        product = np.empty_like(grams[0])
        for block, _, strip in self._strips(_NARROWEST_PRODUCT):
            grams[block] += np.matmul(strip, strip.T, out=product)
        return Grams(grams, np.arange(count))

    def outputs(self, weights: Floats) -> Floats:
        """Give the product of each example with each row of the weights."""
        return sum(strip @ weights[:, columns].T for _, columns, strip in self._strips())  # type: ignore[return-value]

    def add_to(self, weights: Floats, amounts: Floats, block_scales: Floats) -> None:
        """Add the examples to each row of the weights, by that column of the amounts."""
        for block, columns, strip in self._strips():
            weights[:, columns] += (block_scales[block] * amounts.T).astype(np.float32) @ strip

    def _strips(self, narrowest: int = 1) -> Iterator[tuple[int, slice, Floats]]:
        """Yield each strip's block, columns and values. The next strip overwrites the values."""
        count, start = len(self.rows), 0
        widest = max(_STRIP_BYTES // 4 // count, narrowest)
        space = np.empty(count * min(widest, len(self.centre)), np.float32)
        for number, block in enumerate(self.blocks):
            for first in range(start, start := start + block.length, widest):
                columns = slice(first, min(first + widest, start))
                strip = space[: count * (columns.stop - first)].reshape(count, -1)
                self.read(self.rows, columns, strip)
                yield number, columns, strip
