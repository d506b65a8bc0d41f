"""R-VLAD and HO-R-VLAD, computed from sums, so that a set can be coded in parts."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.compiled import kernel
from streamer.geometry import Metric, Points

_NO_SPREAD = 1e-12


class Sums(NamedTuple):
    """All that a code needs to know about a set of points, for each picture region and atom."""

    counts: Floats
    """The number of points, in shape (regions, atoms)."""
    powers: Floats
    """The entrywise sums of the difference vectors ψ, and for HO-R-VLAD of ψ² and ψ³ too.

    The shape is (regions, atoms, orders, length).
    """

    @classmethod
    def of(
        cls,
        vectors: Floats,
        atoms: Integers,
        n_atoms: int,
        regions: Integers | None,
        n_regions: int,
        orders: int = 1,
    ) -> Self:
        """Sum up one vector for each point, by the point's atom and region."""
        bins = atoms if regions is None else regions * n_atoms + atoms
        powers = _power_sums(vectors, bins, n_regions * n_atoms, orders)
        counts = np.bincount(bins, minlength=len(powers)).astype(powers.dtype)
        return cls(
            counts.reshape(n_regions, n_atoms), powers.reshape(n_regions, n_atoms, orders, -1)
        )

    def whole(self) -> "Sums":
        """Return the sums of the whole picture, as a single region."""
        return Sums(self.counts.sum(axis=0, keepdims=True), self.powers.sum(axis=0, keepdims=True))

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.counts + other.counts, self.powers + other.powers)


@dataclass(frozen=True)
class Vlad:
    """A fitted R-VLAD coder.

    It is HO-R-VLAD if it has a `reference`, which is the spread and skew of the training set.
    """

    metric: Metric[Any]
    atoms: Points
    reference: Floats | None = None

    @classmethod
    def higher_order(cls, metric: Metric[Any], atoms: Points, training: Points) -> Self:
        blank = cls(metric, atoms, np.zeros(0))
        sums = None
        for span in training.spans():
            part = blank.sums(training[span])
            sums = sums.plus(part) if sums else part
        assert sums is not None
        return cls(metric, atoms, _spread_and_skew(sums)[:, 0])

    def sums(self, points: Points, regions: Integers | None = None, n_regions: int = 1) -> Sums:
        """Sum up the points' differences from their nearest atoms, within each point's region."""
        index, _ = self.metric.nearest(points, self.atoms)
        differences = self.metric.differences(points, self.atoms, index)
        orders = 1 if self.reference is None else 3
        return Sums.of(differences, index, len(self.atoms), regions, n_regions, orders)

    def code(self, sums: Sums) -> Floats:
        """Return one code of unit length for each region, in shape (regions, length)."""
        first = power_normalised(sums.powers[:, :, 0])
        if self.reference is None:
            return first
        excess = (_spread_and_skew(sums) - self.reference[:, None]) * (sums.counts > 0)[..., None]
        return unit(np.hstack([first, *map(power_normalised, excess)]))


def unit(rows: Floats) -> Floats:
    """Scale contiguous rows to unit length, in place. A row of zeros stays as it is."""
    _normalise(rows.reshape(-1, rows.shape[-1], copy=False), False)
    return rows


def power_normalised(values: Floats) -> Floats:
    """Take signed square roots, and return one row of unit length for each of the values."""
    rows = np.array(values, order="C").reshape(len(values), -1)
    _normalise(rows, True)
    return rows


@kernel
def _normalise(rows: Floats, take_roots: bool) -> None:
    for number in range(len(rows)):
        row, squared = rows[number], rows.dtype.type(0)
        for entry in range(len(row) if take_roots else 0):
            root = np.sqrt(abs(row[entry]))
            row[entry] = root if row[entry] >= 0 else -root
        for entry in range(len(row)):
            squared += row[entry] * row[entry]
        scale = rows.dtype.type(1 / np.sqrt(squared) if squared > 0 else 1)
        for entry in range(len(row)):
            row[entry] *= scale


def _spread_and_skew(sums: Sums) -> Floats:
    """Return the entrywise mean square and skew of ψ, in shape (2, regions, atoms, length)."""
    out = np.empty((2, *sums.powers[:, :, 0].shape), sums.powers.dtype)
    _higher_moments(sums.counts, sums.powers, out)
    return out


@kernel
def _higher_moments(counts: Floats, powers: Floats, out: Floats) -> None:
    for region in range(len(counts)):
        for atom in range(counts.shape[1]):
            share = powers.dtype.type(1 / max(counts[region, atom], 1))
            for entry in range(powers.shape[3]):
                spread = powers[region, atom, 1, entry] * share
                skew = powers[region, atom, 2, entry] * share / (spread * np.sqrt(spread))
                out[0, region, atom, entry] = spread
                out[1, region, atom, entry] = skew if spread >= _NO_SPREAD else 0


@kernel
def _power_sums(differences: Floats, bins: Integers, n_bins: int, orders: int) -> Floats:
    length = differences.shape[1]
    sums = np.zeros((n_bins, orders, length), differences.dtype)
    for point in range(len(differences)):
        into = bins[point]
        for column in range(length):
            sums[into, 0, column] += differences[point, column]
        if orders > 1:
            for column in range(length):
                value = differences[point, column]
                sums[into, 1, column] += value * value
                sums[into, 2, column] += value * value * value
    return sums
