"""The one interface through which every coder sees every space."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from streamer.arrays import Floats, Integers
from streamer.compiled import kernel

COINCIDENT = 1e-12
"""Below this squared distance there is no direction from one point to another."""

MEAN_TOLERANCE = 1e-8
MOST_MEAN_STEPS = 200
_CHUNK_BYTES = 1 << 20


class Points:
    """A stack of points of one space. Subclasses cache what metrics derive from the points."""

    layout: ClassVar[str] = "(n, d)"

    def __init__(self, array: Floats) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: slice | Integers) -> Self:
        return type(self)(self.array[index])

    def spans(self, bytes_each: int = 0) -> Iterator[slice]:
        """Yield slices of the stack that are small enough to stay in the cache.

        `bytes_each` is the size of what the caller will derive from each point.
        """
        least = 512 if self.array.ndim == 2 else 64  # a matrix product pays only over many rows
        step = max(least, _CHUNK_BYTES // max(self.array[:1].nbytes, bytes_each) // 16 * 16)
        return (slice(first, first + step) for first in range(0, len(self), step))

    @property
    def vectors(self) -> Floats:
        """One vector that stands in for each point, for statistics that need no metric."""
        return self.array

    @property
    def coordinates(self) -> Floats:
        """One row for each point, such that this space's flat metric is Euclidean between rows."""
        return self.array

    @cached_property
    def centred(self) -> tuple[Floats | None, Floats, Floats]:
        """A centre, the coordinates' offsets from it, and the offsets' squared lengths.

        The centre is None where zero is nearly as central as their mean, which spares a copy.
        """
        rows = self.coordinates
        centre, lengths = rows.mean(axis=0), np.vecdot(rows, rows)
        if centre @ centre <= 0.9 * lengths.mean():
            return None, rows, lengths
        return centre, (offsets := rows - centre), np.vecdot(offsets, offsets)

    @cached_property
    def in_double_precision(self) -> Self:
        return type(self)(self.array.astype(np.float64, copy=False))

    def in_public_order(self, tangents: Floats) -> Floats:
        """Rearrange rows that are made of whole tangent vectors into the documented order."""
        return tangents

    @property
    def rounding(self) -> float:
        """The relative rounding error of the type that the points are stored in."""
        return float(np.finfo(self.array.dtype).eps) if self.array.dtype.kind == "f" else 0.0

    def fault(self, rounding: float = 0) -> tuple[int, str] | None:
        """Return the index of the first point that is not of this space, and the reason.

        `rounding` is that of the type in which the caller gave the points.
        """
        return first_failing(np.isfinite(self.array), "holds NaN or infinity")

    @classmethod
    def shaped(cls, array: ArrayLike, name: str) -> Self:
        """Wrap a caller's array, or raise a ValueError that starts with `name`."""
        try:
            values = np.asarray(array)
        except ValueError:
            raise ValueError(f"{name} holds points of different shapes") from None
        if values.dtype.kind not in "fiub":
            raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
        if values.ndim != cls.layout.count(",") + 1 or not cls._fits(values.shape):
            raise ValueError(f"{name} must have shape {cls.layout}, not {values.shape}")
        if not values.size:
            raise ValueError(f"{name} is empty")
        return cls(values)

    def checked(self, name: str, span: slice = slice(0, None)) -> Self:
        """Return the points of `span` in float64, or raise ValueError if one is not of this space."""
        points = type(self)(np.require(self.array[span], np.float64, ["C", "W"]))
        if fault := points.fault(self.rounding):
            raise ValueError(f"{name}[{span.start + fault[0]}] {fault[1]}")
        return points

    @staticmethod
    def _fits(shape: tuple[int, ...]) -> bool:
        return True


def first_failing(passed: Floats, why: str) -> tuple[int, str] | None:
    if passed.all():
        return None
    return int(passed.reshape(len(passed), -1).all(axis=1).argmin()), why


P = TypeVar("P", bound=Points)


class Metric(ABC, Generic[P]):
    """The distances, difference vectors and means of one space under one metric.

    δ stands for the distance. Atoms are the points of a codebook, with which other points are
    compared.
    """

    name: ClassVar[str]
    space: type[P]

    @abstractmethod
    def squared_distances(self, points: P, atoms: P) -> Floats:
        """Return δ² for every pair, in shape (n, k), by the fastest formula. It serves for ranking."""

    def accurate_squared_distances(self, points: P, atoms: P) -> Floats:
        """Return δ² for every pair, recovering the digits that the fastest formula loses."""
        return self.squared_distances(points, atoms)

    def nearest_few(self, points: P, atoms: P, count: int) -> tuple[Integers, Floats]:
        """Return the indices of each point's `count` nearest atoms, and their δ².

        Both have shape (n, count). On a tie, the earlier atom comes first.
        """
        return row_minima(self.squared_distances(points, atoms), count)

    def nearest(self, points: P, atoms: P) -> tuple[Integers, Floats]:
        index, squared = self.nearest_few(points, atoms, 1)
        return index.ravel(), squared.ravel()

    @abstractmethod
    def differences(self, points: P, atoms: P, index: Integers) -> Floats:
        """Return the difference vectors ψ as rows.

        Each is the tangent vector at atoms[index] that leads to its point, and has length δ.
        """

    def tangent_grams(self, points: P, atoms: P, index: Integers) -> Floats:
        """Return the inner products among the ψ from each point to its atoms, in shape (n, m, m).

        A point's m atoms are those in its row of `index`.
        """
        bases = np.arange(len(points)).repeat(index.shape[1])
        return grams_of(self.differences(atoms[index.ravel()], points, bases), index)

    @abstractmethod
    def means(self, points: P, index: Integers, count: int) -> P:
        """Return the Fréchet mean of each of `count` groups, none of which may be empty.

        `index` gives the group of each point.
        """

    def improved_means(self, points: P, index: Integers, current: P) -> P:
        """Return points that are no farther from their groups than `current`. One step will do."""
        return self.means(points, index, len(current))


class IterativeMetric(Metric[P]):
    """A metric whose mean is the fixed point of `improved_means`."""

    @abstractmethod
    def rough_means(self, points: P, index: Integers, count: int) -> P: ...

    @abstractmethod
    def improved_means(self, points: P, index: Integers, current: P) -> P: ...

    def means(self, points: P, index: Integers, count: int) -> P:
        current = self.rough_means(points, index, count)
        for _ in range(MOST_MEAN_STEPS):
            previous = current
            current = self.improved_means(points, index, current)
            change = np.linalg.norm(current.array - previous.array, axis=(1, 2))
            # Convergence is linear, so the error left is some multiples of the last change.
            if (change <= MEAN_TOLERANCE / 100 * np.linalg.norm(previous.array, axis=(1, 2))).all():
                break
        return current


def row_minima(table: Floats, count: int) -> tuple[Integers, Floats]:
    index = (
        table.argmin(axis=1)[:, None]
        if count == 1
        else table.argsort(axis=1, kind="stable")[:, :count]
    )
    return index, table[np.arange(len(table))[:, None], index]


def unless_coincident(differences: Floats) -> Floats:
    differences[np.vecdot(differences, differences) < COINCIDENT] = 0
    return differences


def grams_of(differences: Floats, index: Integers) -> Floats:
    stacks = differences.reshape(*index.shape, -1)
    return stacks @ stacks.mT


def group_means(values: Floats, index: Integers, count: int) -> Floats:
    """Return the arithmetic mean of each group of values, which may have any shape."""
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    means = _group_sums(rows, index, count) / np.bincount(index, minlength=count)[:, None]
    return means.astype(values.dtype).reshape(count, *values.shape[1:])


@kernel
def _group_sums(rows: Floats, index: Integers, count: int) -> Floats:
    sums = np.zeros((count, rows.shape[1]))
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[index[row], column] += rows[row, column]
    return sums
