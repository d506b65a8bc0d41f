"""Whitening of flat coordinates, so that no few directions decide the atoms and the code."""

import numpy as np

from streamer.arrays import Floats

_SHRINKAGE = 0.05
"""Of the mean variance, added to each: directions that hold only noise are not blown up."""


def whitening_matrix(vectors: Floats) -> Floats:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))
    floor = max(_SHRINKAGE * variances.mean(), 1e-6)
    return (axes / np.sqrt(variances + floor)).astype(vectors.dtype)  # type: ignore[no-any-return]
