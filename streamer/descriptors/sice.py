"""Sparse inverse covariance: maximise logdet S − tr(CS) − λ Σ|Sᵢⱼ|, the diagonal included."""

import numpy as np

from streamer.arrays import Floats
from streamer.compiled import kernel

_MOST_SWEEPS, _MOST_PASSES = 500, 500


@kernel
def sparse_inverse(covariance: Floats, penalty: float, tolerance: float) -> Floats:
    """Find S by the graphical lasso.

    Each column of S⁻¹ in turn is a lasso problem, which starts from its previous solution. It ends
    when S⁻¹ moves by less than `tolerance`·λ. The lassos are solved only as finely as the last
    sweep's movement deserves.
    """
    d = len(covariance)
    inverse = covariance.copy()
    betas = np.zeros((d, d))
    fitted = np.empty(d)
    for i in range(d):
        inverse[i, i] += penalty
    moved = penalty
    for _ in range(_MOST_SWEEPS):
        fineness, moved = moved / 30, 0.0
        for j in range(d):
            beta = betas[j]
            for k in range(d):
                fitted[k] = 0
            for i in range(d):
                weight = beta[i]
                if weight != 0:
                    for k in range(d):
                        fitted[k] += weight * inverse[i, k]
            for _ in range(_MOST_PASSES):
                largest = 0.0
                for i in range(d):
                    pull = covariance[j, i] - fitted[i] + inverse[i, i] * beta[i]
                    if i == j or (beta[i] == 0 and abs(pull) <= penalty):
                        continue
                    shrunk = max(pull - penalty, 0.0) + min(pull + penalty, 0.0)
                    change = shrunk / inverse[i, i] - beta[i]
                    beta[i] = shrunk / inverse[i, i]
                    largest = max(largest, abs(change) * inverse[i, i])
                    for k in range(d):
                        fitted[k] += change * inverse[i, k]
                if largest <= fineness:
                    break
            for i in range(d):
                if i != j:
                    moved = max(moved, abs(inverse[j, i] - fitted[i]))
                    inverse[j, i] = inverse[i, j] = fitted[i]
        if moved <= tolerance * penalty:
            break
    precision = np.zeros((d, d))
    for j in range(d):
        remainder = inverse[j, j]
        for i in range(d):
            remainder -= inverse[j, i] * betas[j, i]
        precision[j, j] = 1 / remainder
        for i in range(d):
            precision[i, j] -= betas[j, i] / (2 * remainder)
            precision[j, i] -= betas[j, i] / (2 * remainder)
    return precision
