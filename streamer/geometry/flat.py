"""Metrics that are Euclidean in their points' coordinates."""

from abc import abstractmethod

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.compiled import kernel
from streamer.geometry.metric import Metric, P, Points, group_means, unless_coincident

_CLOSE = 1e-5
"""Below this share of an atom's squared offset from the centre, δ² has lost too many digits."""


class FlatMetric(Metric[P]):
    @abstractmethod
    def from_coordinates(self, vectors: Floats, like: P) -> P: ...

    def squared_distances(self, points: P, atoms: P) -> Floats:
        # The expansion cancels less about the atoms than about zero.
        centre, atom_offsets, atom_lengths = atoms.centred
        rows = points.coordinates
        offsets, lengths = (
            (rows, np.vecdot(rows, rows)) if centre is None else _offsets(rows, centre)
        )
        return squared_from_products(offsets @ atom_offsets.T, lengths, atom_lengths)

    def accurate_squared_distances(self, points: P, atoms: P) -> Floats:
        squared = self.squared_distances(points, atoms)
        close = np.flatnonzero(squared < _CLOSE * atoms.centred[2])
        for first in range(0, len(close), len(points)):  # in bounded memory
            rows, columns = np.divmod(close[first : first + len(points)], len(atoms))
            differences = points.coordinates[rows] - atoms.coordinates[columns]
            squared[rows, columns] = np.vecdot(differences, differences)
        return squared

    def differences(self, points: P, atoms: P, index: Integers) -> Floats:
        return unless_coincident(points.coordinates - atoms.coordinates[index])

    def tangent_grams(self, points: P, atoms: P, index: Integers) -> Floats:
        # ⟨a − x, b − x⟩ = ½(‖a − x‖² + ‖b − x‖² − ‖a − b‖²)
        halves = (
            np.take_along_axis(self.accurate_squared_distances(points, atoms), index, axis=1) / 2
        )
        between = self.accurate_squared_distances(atoms, atoms) / 2
        return halves[:, :, None] + halves[:, None] - between[index[:, :, None], index[:, None]]  # type: ignore[no-any-return]

    def means(self, points: P, index: Integers, count: int) -> P:
        return self.from_coordinates(group_means(points.coordinates, index, count), points)


class Euclid(FlatMetric[Points]):
    name = "euclid"
    space = Points

    def from_coordinates(self, vectors: Floats, like: Points) -> Points:
        return Points(vectors)


@kernel
def _offsets(rows: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """Return the rows' offsets from the centre, and the squared lengths of those offsets."""
    offsets, lengths = np.empty(rows.shape, rows.dtype), np.empty(len(rows), rows.dtype)
    for row in range(len(rows)):
        squared = rows.dtype.type(0)
        for column in range(len(centre)):
            offsets[row, column] = offset = rows[row, column] - centre[column]
            squared += offset * offset
        lengths[row] = squared
    return offsets, lengths


@kernel
def squared_from_products(products: Floats, row_lengths: Floats, column_lengths: Floats) -> Floats:
    """Turn each product ⟨x, y⟩ into ‖x − y‖², in place, given the squared lengths of x and y."""
    for row in range(len(products)):
        for column in range(len(column_lengths)):
            product = products[row, column]
            squared = row_lengths[row] + column_lengths[column] - (product + product)
            products[row, column] = 0 if squared < 0 else squared
    return products
