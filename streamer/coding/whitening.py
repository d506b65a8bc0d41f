"""Linear maps that are fitted to points before they are coded."""

import numpy as np

from streamer.arrays import Floats

_SHRINKAGE = 0.05
"""Of the mean variance, added to each: directions that hold only noise are not blown up."""


def whitening_matrix(vectors: Floats) -> Floats:
    """After it, no few directions decide the atoms and the code."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))
    floor = max(_SHRINKAGE * variances.mean(), 1e-6)
    return (axes / np.sqrt(variances + floor)).astype(vectors.dtype)  # type: ignore[no-any-return]


def principal_axes(vectors: Floats, count: int) -> Floats:
    """Columns that keep the most of the vectors' length. Uncentred, so that spans map to spans."""
    axes = np.zeros((vectors.shape[1], min(count, vectors.shape[1])), vectors.dtype)
    leading = np.linalg.svd(vectors, full_matrices=False).Vh[:count]
    axes[:, : len(leading)] = leading.T
    return axes
