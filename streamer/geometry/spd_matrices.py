"""Stacks of symmetric positive definite matrices, and what the metrics derive from them."""

from functools import cached_property

import numpy as np

from streamer.arrays import Floats
from streamer.geometry import lane_factors, symmetric
from streamer.geometry.metric import (
    Points,
    first_failing,
)
from streamer.geometry.symmetric import of_eigenvalues, svec


class SPDMatrices(Points):
    layout = "(n, d, d)"

    def __init__(self, array: Floats) -> None:
        super().__init__(np.ascontiguousarray(array))

    @staticmethod
    def _fits(shape: tuple[int, ...]) -> bool:
        return shape[1] == shape[2]

    def fault(self) -> tuple[int, str] | None:
        matrices = self.array
        if fault := first_failing(lane_factors.asymmetries(matrices) <= 1e-5, "is not symmetric"):
            return super().fault() or fault
        return first_failing(np.isfinite(self.log_determinants), "is not positive definite")

    @cached_property
    def log_determinants(self) -> Floats:
        return symmetric.log_determinants(self.array)

    @cached_property
    def inverses(self) -> Floats:
        return symmetric.inverses(self.array)

    @cached_property
    def vectors(self) -> Floats:
        """The logarithms, as vectors."""
        return svec(symmetric.logarithms(self.array))

    @property
    def coordinates(self) -> Floats:
        return self.vectors

    @cached_property
    def factors(self) -> Floats:
        """Lower-triangular Cholesky factors."""
        return symmetric.cholesky_factors(self.array)

    @cached_property
    def inverse_factors(self) -> Floats:
        return symmetric.cholesky_factors(self.array, inverted=True)

    @cached_property
    def inverse_roots(self) -> Floats:
        return of_eigenvalues(lambda values: symmetric.floored(values) ** -0.5, self.array)
