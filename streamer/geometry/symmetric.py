"""Linear algebra on stacks of symmetric matrices: SIMD kernels when small, LAPACK when large."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy

from streamer.arrays import Floats, Integers, Mask
from streamer.compiled.simd import LANES
from streamer.geometry import lane_factors, lane_spectra


def suits_lanes(count: int, matrices: Floats) -> bool:
    """Tell whether to use the SIMD kernels: sixteen matrices must fit the cache, and enough be given."""
    d = matrices.shape[-1]
    return d <= 100 and count >= d // 6  # type: ignore[no-any-return]


def epsilon(matrices: Floats) -> float:
    return float(np.finfo(matrices.dtype).eps)


@cache
def _triangle(d: int, dtype: np.dtype[np.floating]) -> tuple[Integers, Floats]:
    rows, columns = np.triu_indices(d)
    return rows * d + columns, np.where(rows == columns, 1, np.sqrt(2)).astype(dtype)


def svec(matrices: Floats) -> Floats:
    """Pack each upper triangle into a vector, row by row.

    Entries off the diagonal are multiplied by √2, so that inner products are kept.
    """
    d = matrices.shape[-1]
    positions, weights = _triangle(d, matrices.dtype)
    vectors = matrices.reshape(-1, d * d).take(positions, axis=1)
    vectors *= weights
    return vectors


def unsvec(vectors: Floats, d: int) -> Floats:
    return (vectors / _triangle(d, vectors.dtype)[1]).take(_places_in_triangle(d), axis=1)


@cache
def _places_in_triangle(d: int) -> Integers:
    low, high = np.sort(np.indices((d, d)), axis=0)
    return low * (2 * d - low - 1) // 2 + high  # type: ignore[no-any-return]


def symmetrised(matrices: Floats) -> Floats:
    return (matrices + matrices.mT) / 2  # type: ignore[no-any-return]


def of_eigenvalues(function: Callable[[Floats], Floats], matrices: Floats) -> Floats:
    """Apply a function to each matrix's eigenvalues. The result is symmetric only to rounding."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[:, None, :]) @ vectors.mT  # type: ignore[no-any-return]


def floored(eigenvalues: Floats) -> Floats:
    """Raise above zero those eigenvalues of positive definite matrices that rounding has lost."""
    return np.maximum(eigenvalues, eigenvalues.max(axis=1, keepdims=True) * epsilon(eigenvalues))  # type: ignore[no-any-return]


def logarithms(matrices: Floats) -> Floats:
    if suits_lanes(len(matrices), matrices):
        return lane_spectra.logarithms(matrices, epsilon(matrices))
    return of_eigenvalues(lambda values: np.log(floored(values)), matrices)


def inverses(matrices: Floats) -> Floats:
    if suits_lanes(len(matrices), matrices):
        return lane_factors.inverses(matrices)
    whiteners = cholesky_factors(matrices, inverted=True)
    return whiteners.mT @ whiteners


def inverse_row_sums(matrices: Floats) -> Floats:
    if suits_lanes(len(matrices), matrices):
        return lane_factors.inverse_row_sums(matrices)
    return np.linalg.solve(matrices, np.ones(matrices.shape[-1], matrices.dtype))


def cholesky_factors(matrices: Floats, inverted: bool = False) -> Floats:
    """Return the Cholesky factors or their inverses, with NaN for a matrix that has none."""
    if suits_lanes(len(matrices), matrices):
        return lane_factors.cholesky_factors(matrices, inverted)
    factors = matrices.copy()
    # NumPy's Cholesky takes twice as long, in copying between the orders of C and Fortran.
    factorise, invert = _lapack(factors.dtype)
    for factor in factors:
        if factorise(factor.T, overwrite_a=True)[1]:
            factor[:] = np.nan
        elif inverted:
            invert(factor.T, overwrite_c=True)
    return factors


@cache
def _lapack(dtype: np.dtype[np.floating]) -> list[Callable[..., Any]]:
    return scipy.linalg.get_lapack_funcs(["potrf", "trtri"], dtype=dtype)  # type: ignore[no-any-return]


def are_definite(matrices: Floats, margin: float, least_share: float) -> Mask:
    """Tell which matrices stay positive definite when their diagonals lose `margin` of themselves.

    That asks whether the least eigenvalue of the correlation matrix exceeds `margin`, which does
    not depend on the units of any feature, and costs only one factorisation. A diagonal entry
    below `least_share` of the largest counts as zero.
    """
    if suits_lanes(len(matrices), matrices):
        return np.isfinite(lane_factors.lowered_log_determinants(matrices, margin, least_share))
    lowered = matrices.copy()
    diagonals = np.einsum("nii->ni", lowered)
    diagonals *= (1 - margin) * (diagonals > least_share * diagonals.max(axis=1, keepdims=True))
    factorise, _ = _lapack(lowered.dtype)
    return np.array([not factorise(each.T, clean=False, overwrite_a=True)[1] for each in lowered])


def log_determinants(matrices: Floats) -> Floats:
    """Return logdet of each matrix, or NaN for one that is not positive definite."""
    if suits_lanes(len(matrices), matrices):
        return lane_factors.log_determinants_of_sums(matrices, np.zeros_like(matrices[:1]))[:, 0]
    return 2 * np.log(cholesky_factors(matrices).diagonal(0, 1, 2)).sum(axis=1)  # type: ignore[no-any-return]


def log_determinants_of_sums(left: Floats, right: Floats) -> Floats:
    """Return logdet(Aᵢ + Bⱼ) for every pair, in shape (n, k)."""
    if len(left) < min(len(right), LANES):
        return log_determinants_of_sums(right, left).T
    if suits_lanes(len(left), left):
        return lane_factors.log_determinants_of_sums(left, right)
    return np.stack([log_determinants(left + matrix) for matrix in right], axis=1)


def whitened_squared_logs(
    factors: Floats, whiteners: Floats, left: Integers, right: Integers, least_share: float
) -> Floats:
    """Return Σ log² λ of (TL)(TL)ᵀ, for each triangular L = factors[left], T = whiteners[right].

    The result is 0 where the least λ is below about `least_share` of the largest.
    """
    rounding = epsilon(factors)
    if suits_lanes(len(left), factors):
        values = lane_spectra.whitened_eigenvalues(factors, whiteners, left, right, rounding)
    else:
        products = (whiteners[j] @ factors[i] for i, j in zip(left, right, strict=True))
        values = np.array([np.linalg.eigvalsh(each @ each.T) for each in products])
    return lane_spectra.squared_logs(values, rounding, least_share)
