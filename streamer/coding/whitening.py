"""Linear maps that are fitted to points before they are coded."""

import numpy as np

from streamer.arrays import Floats

_SHRINKAGE = 0.05
"""This share of the mean variance is added to each variance, so that noise is not magnified."""


def whitening_matrix(vectors: Floats) -> Floats:
    """Return a matrix that evens out the variances, so that a few directions cannot rule the code."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))
    floor = max(_SHRINKAGE * variances.mean(), 1e-6)
    return (axes / np.sqrt(variances + floor)).astype(vectors.dtype)  # type: ignore[no-any-return]


def principal_axes(vectors: Floats, count: int) -> Floats:
    """Return, as columns, the `count` axes that keep the most of the vectors' length.

    The vectors are not centred first, so that a span is mapped to a span.
    """
    axes = np.zeros((vectors.shape[1], min(count, vectors.shape[1])), vectors.dtype)
    leading = np.linalg.svd(vectors, full_matrices=False).Vh[:count]
    axes[:, : len(leading)] = leading.T
    return axes
