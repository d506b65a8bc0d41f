"""k-means under any metric."""

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.geometry.metric import Metric, P

_SETTLED = 1e-3
"""Stop when a round lowers the sum of squared distances by less than this fraction."""


def kmeans(
    metric: Metric[P], points: P, n_atoms: int, rng: np.random.Generator, max_iter: int = 30
) -> P:
    """Return atoms that start at random points and move to the means of their nearest points."""
    if n_atoms > len(points):
        raise ValueError(f"n_atoms is {n_atoms}, but there are only {len(points)} points")
    atoms = points[rng.choice(len(points), n_atoms, replace=False)]
    cost = np.inf
    for _ in range(max_iter):
        index, squared = metric.nearest(points, atoms)
        previous, cost = cost, squared.sum(dtype=np.float64)
        if cost >= previous * (1 - _SETTLED):
            break
        _fill_empty_clusters(index, squared, n_atoms)
        atoms = metric.improved_means(points, index, atoms)
    return atoms


def _fill_empty_clusters(index: Integers, squared: Floats, n_atoms: int) -> None:
    """Give each empty cluster the point farthest from its atom, among those that can be spared."""
    sizes = np.bincount(index, minlength=n_atoms)
    for empty in np.flatnonzero(sizes == 0):
        point = np.where(sizes[index] > 1, squared, -1).argmax()
        sizes[index[point]] -= 1
        index[point] = empty
