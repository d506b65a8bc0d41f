"""Matrix roots and logarithms from matrix products alone, since ONNX has no eigendecomposition.

Squaring I − A over and over gives a ladder of approximate exponentials, I − Aⱼ = (I − A₀)^(2ʲ).
A weighted sum of the rungs fits λ^α or log λ over the whole spectrum.
"""

import math
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats


class Ladder(NamedTuple):
    """f(M) ≈ `offset`·I + Σ `weights`[j]·Aⱼ, with A₀ = M/`scale` and Aⱼ₊₁ = 2Aⱼ − Aⱼ²."""

    scale: float
    offset: float
    weights: Floats


def fit_ladder(least: float, most: float, power: float | None) -> Ladder:
    """Approximate λ^`power`, or log λ if that is None, for eigenvalues from `least` to `most`."""
    scale = 1.5 * most
    eigenvalues = np.concatenate(
        [np.geomspace(least / 2, most, 2000), np.linspace(least / 2, most, 200)]
    )
    rungs = [eigenvalues / scale]
    for _ in range(math.ceil(math.log2(scale / least)) + 3):
        rungs.append(rungs[-1] * (2 - rungs[-1]))
    wanted = np.log(eigenvalues) if power is None else eigenvalues**power
    emphasis = np.ones_like(wanted) if power is None else 1 / wanted  # a root's error is relative
    basis = np.column_stack([np.ones_like(wanted), *rungs])
    offset, *weights = np.linalg.lstsq(basis * emphasis[:, None], wanted * emphasis)[0]
    return Ladder(scale, float(offset), np.array(weights))
