"""Metrics on SPD matrices, subspaces and vectors: distances, difference vectors and means."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamer.arrays import Floats
from streamer.geometry.flat import Euclid
from streamer.geometry.metric import Metric, Points
from streamer.geometry.spd import AffineInvariant, Jeffrey, LogEuclid, Stein
from streamer.geometry.subspaces import Grassmann, GrassmannLog, Projection

__all__ = ["METRICS", "Metric", "Points", "distances", "mean", "metric_named"]

_SPD = AffineInvariant(), Stein(), Jeffrey(), LogEuclid()
_SUBSPACE = Grassmann(), Projection(), GrassmannLog()
METRICS: dict[str, Metric[Any]] = {metric.name: metric for metric in (*_SPD, *_SUBSPACE, Euclid())}


def metric_named(name: str) -> Metric[Any]:
    if name not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {name!r}")
    return METRICS[name]


def distances(X: ArrayLike, Y: ArrayLike, metric: str) -> Floats:
    """The distance (not its square) from each of the n points X to each of the k points Y.

    Points are SPD matrices (n, d, d), orthonormal bases (n, d, p) or vectors (n, d), as the
    metric demands. The result is float64, of shape (n, k).
    """
    geometry = metric_named(metric)
    left, right = geometry.space.shaped(X, "X"), geometry.space.shaped(Y, "Y")
    if left.array.shape[1:] != right.array.shape[1:]:
        shapes = f"{left.array.shape[1:]} and {right.array.shape[1:]}"
        raise ValueError(f"X and Y hold points of different shapes, {shapes}")
    if len(right) > len(left):
        return _distances(geometry, right, "Y", left.checked("X")).T
    return _distances(geometry, left, "X", right.checked("Y"))


def _distances(geometry: Metric[Any], many: Points, name: str, few: Points) -> Floats:
    out = np.empty((len(many), len(few)))
    for span in many.spans(bytes_each=4 * out[0].nbytes):
        np.sqrt(geometry.accurate_squared_distances(many.checked(name, span), few), out=out[span])
    return out


def mean(X: ArrayLike, metric: str) -> Floats:
    """The Fréchet mean: the point with the least sum of squared distances to the points X."""
    geometry = metric_named(metric)
    points = geometry.space.shaped(X, "X").checked("X")
    return geometry.means(points, np.zeros(len(points), np.intp), 1).array[0]  # type: ignore[no-any-return]
