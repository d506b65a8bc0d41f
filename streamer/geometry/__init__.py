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
    """Return the metric of this name, or raise a ValueError that lists the names."""
    if name not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {name!r}")
    return METRICS[name]


def distances(X: ArrayLike, Y: ArrayLike, metric: str) -> Floats:
    """Compute the distance δ, not its square, from each point of X to each point of Y.

    For SPD matrices A and B, with W = B^(−½) A B^(−½):

        airm           δ² = ‖log W‖²
        stein          δ² = logdet ½(A + B) − ½ logdet AB
        jeffrey        δ² = ½ tr(W + W⁻¹) − d
        logeuclid      δ² = ‖log A − log B‖²

    For subspaces with orthonormal bases A and B, and principal angles θ:

        grassmann      δ² = Σθ²
        projection     δ² = ‖AAᵀ − BBᵀ‖² = 2p − 2‖AᵀB‖²
        grassmann-log  δ² = ‖Log A − Log B‖², with Log taken at the span of the first p axes

    For vectors a and b:

        euclid         δ² = ‖a − b‖²

    Parameters
    ----------
    X : array of shape (n, d, d), (n, d, p) or (n, d)
        SPD matrices, orthonormal bases or vectors, as the metric demands.
    Y : array of shape (k, d, d), (k, d, p) or (k, d)
    metric : str
        One of the names above.

    Returns
    -------
    float64 array of shape (n, k)

    Raises
    ------
    ValueError
        If a point is not of the metric's space, as a singular covariance is not. The message
        names the point.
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
    """Compute the Fréchet mean, which has the least sum of squared distances to the points.

        M = argmin Σᵢ δ²(M, Xᵢ)

    Parameters
    ----------
    X : array of shape (n, d, d), (n, d, p) or (n, d)
        SPD matrices, orthonormal bases or vectors, as the metric demands.
    metric : str
        Any metric of `distances`.

    Returns
    -------
    float64 array of shape (d, d), (d, p) or (d,)

    Raises
    ------
    ValueError
        If a point is not of the metric's space. The message names the point.
    """
    geometry = metric_named(metric)
    points = geometry.space.shaped(X, "X").checked("X")
    return geometry.means(points, np.zeros(len(points), np.intp), 1).array[0]  # type: ignore[no-any-return]
