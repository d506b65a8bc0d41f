"""The linear system of kernel ridge regression, solved for all examples and for each fold."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.compiled import kernel


class Inverse(NamedTuple):
    """The inverse of a positive definite matrix, as RᵀR. Multiplying that out would be wasted."""

    root: Floats

    @classmethod
    def of(cls, system: Floats) -> Self:
        """Invert in place, from the lower triangle. Raises LinAlgError unless it is definite."""
        upper = scipy.linalg.cholesky(system.T, overwrite_a=True, check_finite=False)
        invert = scipy.linalg.get_lapack_funcs("trtri", [upper])
        return cls(invert(upper, overwrite_c=True)[0].T)

    def times(self, columns: Floats) -> Floats:
        return self.root.T @ (self.root @ columns.astype(self.root.dtype))  # type: ignore[no-any-return]

    def held_out_errors(self, targets: Floats, folds: Integers) -> Floats:
        """Give the targets minus the outputs, where each fold's outputs come from the other folds."""
        errors = self.times(targets).astype(np.float64)
        for fold in range(folds.max() + 1):
            part = self.root.take(held := np.flatnonzero(folds == fold), axis=1)
            errors[held] = np.linalg.solve(part.T @ part, errors[held])
        return errors


@dataclass(frozen=True)
class Grams:
    """Some rows and the same columns of a Gram matrix for each block, which are never copied."""

    whole: Floats
    """The shape is (blocks, n, n)."""
    rows: Integers

    def __getitem__(self, examples: Integers) -> Self:
        return type(self)(self.whole, self.rows[examples])

    @property
    def variances(self) -> Floats:
        return self.whole[:, self.rows, self.rows].mean(axis=1)  # type: ignore[no-any-return]

    def inverse(self, scales: Floats, penalties: Floats, precision: type = np.float64) -> Inverse:
        """Invert the blocks' scaled sum, with 1 added for the intercept and penalties on the diagonal."""
        system: Floats = np.empty((len(self.rows),) * 2, precision)
        _lower_sum(self.whole, self.rows, scales.astype(np.float32), system)
        system[np.diag_indices_from(system)] += penalties
        return Inverse.of(system)


@kernel
def _lower_sum(grams: Floats, rows: Integers, scales: Floats, out: Floats) -> None:
    line = np.empty(grams.shape[2], grams.dtype)
    reach = 0
    for i in range(len(rows)):
        reach = max(reach, rows[i] + 1)
        for column in range(reach):
            line[column] = 0
        for block in range(len(grams)):
            products, scale = grams[block, rows[i]], scales[block]
            for column in range(reach):
                line[column] += scale * products[column]
        for j in range(i + 1):
            out[i, j] = line[rows[j]] + 1.0
