"""The one interface through which every coder sees every space."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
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

    def spans(self) -> Iterator[slice]:
        """Stretches small enough for what is derived from them to stay in the cache."""
        step = max(64, _CHUNK_BYTES // self.array[:1].nbytes // 16 * 16)
        return (slice(first, first + step) for first in range(0, len(self), step))

    @property
    def vectors(self) -> Floats:
        """A flat stand-in for each point, for statistics that need no metric."""
        return self.array

    def in_public_order(self, tangents: Floats) -> Floats:
        """Rows made of whole tangent vectors, laid out as the library documents them."""
        return tangents

    def fault(self) -> tuple[int, str] | None:
        """The first point that is not of this space, and why."""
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
        """A float64 copy of `span`, once its points have been found to be of this space."""
        points = type(self)(np.array(self.array[span], np.float64, order="C"))
        if fault := points.fault():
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
    """Distances, difference vectors and means of one space under one metric."""

    name: ClassVar[str]
    space: type[P]

    @abstractmethod
    def squared_distances(self, points: P, atoms: P) -> Floats:
        """δ² for every pair, shape (n, k), by the fastest formula: good for ranking."""

    def accurate_squared_distances(self, points: P, atoms: P) -> Floats:
        """δ² for every pair, with the digits that the fastest formula cancels recovered."""
        return self.squared_distances(points, atoms)

    def nearest(self, points: P, atoms: P) -> tuple[Integers, Floats]:
        """Each point's nearest atom (the first, on a tie) and its δ² from it."""
        return row_minima(self.squared_distances(points, atoms))

    @abstractmethod
    def directions(self, points: P, atoms: P, index: Integers) -> Floats:
        """Tangent vectors at atoms[index] that lead to the points, of any length, as rows."""

    def differences(self, points: P, atoms: P, index: Integers, squared: Floats) -> Floats:
        """The directions, scaled to the distances whose squares are given."""
        directions = self.directions(points, atoms, index)
        _scale_rows_to(directions, squared)
        return directions

    @abstractmethod
    def means(self, points: P, index: Integers, count: int) -> P:
        """The Fréchet mean of each of `count` groups, none empty; `index` gives the members."""

    def improved_means(self, points: P, index: Integers, current: P) -> P:
        """Points no farther from the groups than `current`. One cheap step will do."""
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
            previous, current = current, self.improved_means(points, index, current)
            change = np.linalg.norm(current.array - previous.array, axis=(1, 2))
            # Convergence is linear, so the error left is some multiples of the last change.
            if (change <= MEAN_TOLERANCE / 100 * np.linalg.norm(previous.array, axis=(1, 2))).all():
                break
        return current


class FlatMetric(Metric[P]):
    """A metric that is Euclidean in some coordinates."""

    @abstractmethod
    def coordinates(self, points: P) -> Floats: ...

    @abstractmethod
    def from_coordinates(self, vectors: Floats, like: P) -> P: ...

    def squared_distances(self, points: P, atoms: P) -> Floats:
        left, right = self.coordinates(points), self.coordinates(atoms)
        centre = right.mean(axis=0)  # the expansion cancels less about the data than about zero
        left, right = left - centre, right - centre
        squared = left @ (-2 * right.T) + np.vecdot(right, right) + np.vecdot(left, left)[:, None]
        return np.maximum(squared, 0, out=squared)  # type: ignore[no-any-return]

    def accurate_squared_distances(self, points: P, atoms: P) -> Floats:
        squared = self.squared_distances(points, atoms)
        left, right = self.coordinates(points), self.coordinates(atoms)
        spread = np.square(right - right.mean(axis=0)).sum(axis=1)
        rows, columns = np.nonzero(squared < 1e-5 * spread)
        squared[rows, columns] = np.square(left[rows] - right[columns]).sum(axis=1)
        return squared

    def directions(self, points: P, atoms: P, index: Integers) -> Floats:
        return self.coordinates(points) - self.coordinates(atoms)[index]

    def differences(self, points: P, atoms: P, index: Integers, squared: Floats) -> Floats:
        directions = self.directions(points, atoms, index)
        directions[np.vecdot(directions, directions) < COINCIDENT] = 0
        return directions

    def means(self, points: P, index: Integers, count: int) -> P:
        return self.from_coordinates(group_means(self.coordinates(points), index, count), points)


class Euclid(FlatMetric[Points]):
    name = "euclid"
    space = Points

    def coordinates(self, points: Points) -> Floats:
        return points.array

    def from_coordinates(self, vectors: Floats, like: Points) -> Points:
        return Points(vectors)


def row_minima(table: Floats) -> tuple[Integers, Floats]:
    index = table.argmin(axis=1)
    return index, table[np.arange(len(table)), index]


def group_means(values: Floats, index: Integers, count: int) -> Floats:
    """The arithmetic mean of each group of values, which may have any shape."""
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


@kernel
def _scale_rows_to(rows: Floats, squared_lengths: Floats) -> None:
    for row in range(len(rows)):
        squared = rows.dtype.type(0)
        for column in range(rows.shape[1]):
            squared += rows[row, column] * rows[row, column]
        factor = rows.dtype.type(0)
        if squared > 0 and squared_lengths[row] >= COINCIDENT:
            factor = np.sqrt(squared_lengths[row] / squared)
        for column in range(rows.shape[1]):
            rows[row, column] *= factor
