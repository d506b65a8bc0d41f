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

_LEAST_VARIANCE = 1e-28
"""A variance below this share of the largest is what rounding leaves of a constant feature."""


class SPDMatrices(Points):
    layout = "(n, d, d)"

    def __init__(self, array: Floats) -> None:
        super().__init__(np.ascontiguousarray(array))

    @staticmethod
    def _fits(shape: tuple[int, ...]) -> bool:
        return shape[1] == shape[2]

    def fault(self, rounding: float = 0) -> tuple[int, str] | None:
        matrices = self.array
        if fault := first_failing(lane_factors.asymmetries(matrices) <= 1e-5, "is not symmetric"):
            return super().fault() or fault
        # Rounding leaves half of all singular matrices with a tiny positive eigenvalue.
        margin = 4 * rounding + 16 * matrices.shape[1] * symmetric.epsilon(matrices)
        return first_failing(
            symmetric.are_definite(matrices, margin, _LEAST_VARIANCE),
            "is not positive definite, or is singular to within rounding",
        )

    @cached_property
    def log_determinants(self) -> Floats:
        return symmetric.log_determinants(self.array)

    @cached_property
    def inverses(self) -> Floats:
        return symmetric.inverses(self.array)

    @cached_property
    def vectors(self) -> Floats:
        """The matrix logarithms, each packed into a vector by svec."""
        return svec(symmetric.logarithms(self.array))

    @property
    def coordinates(self) -> Floats:
        return self.vectors

    @cached_property
    def factors(self) -> Floats:
        """The lower-triangular Cholesky factor of each matrix."""
        return symmetric.cholesky_factors(self.array)

    @cached_property
    def inverse_factors(self) -> Floats:
        return symmetric.cholesky_factors(self.array, inverted=True)

    @cached_property
    def inverse_roots(self) -> Floats:
        return of_eigenvalues(lambda values: symmetric.floored(values) ** -0.5, self.array)
