"""Finding which clips show the same place, so that a model is tested on places new to it.

A view here is what one camera sees from one position, and not a size and rate of frames. Clips
whose backgrounds match edge for edge share a view. So do clips that are much alike in colour and
coarse layout, as when a camera has turned a little or two clips were cut from one recording.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.coding.vlad import unit
from streamer.datasets.items import Item
from streamer.datasets.reading import item_footage
from streamer.errors import InputError
from streamer.video.hops import Hop, View

_PICTURE = View(64, 48, "yuv", 2)
_BLACK, _DARK = 24, 60
_SAME_EDGES, _ALIKE = 0.5, 0.6
"""The correlation of edges that proves one view, and the mean likeness that joins two sets of clips."""
_MOST_COMPARED = 3000
"""Clustering is quadratic, so any more clips join the view of the most similar one."""


class Look(NamedTuple):
    """What a clip's background looks like."""

    edges: Floats
    gist: Floats
    """Its coarse layout and its colours. Both vectors have length 1."""
    light: str


def look_of(item: Item) -> Look | None:
    """Describe the median of an item's first second, or give None if it cannot be read."""
    hops = item_footage(item._replace(end=min(item.end, item.start + 1.1)), {1.5: {_PICTURE}})
    try:
        first = next(each for each in hops if isinstance(each, Hop))
    except InputError:
        return None  # reading it for training will say why
    grey, *chroma = _without_bars(np.median(first.slab(_PICTURE).frames, axis=0))
    gist = np.concatenate([_layout(grey, 2), 2**0.5 * _colours(grey, chroma)])
    is_grey = np.abs(np.subtract(chroma, 128)).max() < 3
    light = "the dark" if grey.mean() < _DARK else "grey pictures" if is_grey else "good light"
    return Look(_layout(grey, 1), unit(gist), light)


def _without_bars(planes: Floats) -> Floats:
    """Cut off black bars, which would make all letterboxed clips look alike."""
    rows, columns = (np.flatnonzero(np.quantile(planes[0], 0.75, axis) > _BLACK) for axis in (1, 0))
    if min(len(rows), len(columns)) < 16:
        return planes.astype(np.float32)
    inner = planes[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].astype(np.float32)
    return scipy.ndimage.zoom(inner, np.divide(planes.shape, inner.shape), order=1)  # type: ignore[no-any-return]


def _layout(grey: Floats, scale: float) -> Floats:
    """Give the detail at one scale, with equal contrast everywhere so that light matters little."""
    blur = scipy.ndimage.gaussian_filter
    detail = blur(grey, scale) - blur(grey, 3 * scale)
    even = (detail / (np.sqrt(blur(detail**2, 6 * scale)) + 2))[4:-4, 4:-4].ravel()
    return unit(even - even.mean())


def _colours(grey: Floats, chroma: list[Floats]) -> Floats:
    """Give the square roots of colour histograms of the top, the middle and the bottom."""
    band = np.indices(grey.shape)[0] * 3 // len(grey)
    bins = band, grey // 32, *(((plane - 125) // 6 + 4).clip(0, 8) for plane in chroma)
    places = np.ravel_multi_index([each.astype(int) for each in bins], shape := (3, 8, 9, 9))
    return unit(np.sqrt(np.bincount(places.ravel(), minlength=np.prod(shape)), dtype=np.float32))


def number_views(looks: Sequence[Look]) -> Integers:
    """Give equal numbers to the looks that show one view."""
    if len(looks) < 2:
        return np.zeros(len(looks), np.intp)
    some = np.sort(np.random.default_rng(0).permutation(len(looks))[:_MOST_COMPARED])
    edges, gists = np.stack([looks[n].edges for n in some]), np.stack([looks[n].gist for n in some])
    _, proven = scipy.sparse.csgraph.connected_components(edges @ edges.T > _SAME_EDGES)
    distances = np.where(proven[:, None] == proven, 0, (1 - gists @ gists.T).clip(0))
    # Average linkage, because a chain of slight likenesses must not join different places.
    tree = scipy.cluster.hierarchy.linkage(distances[np.triu_indices(len(some), 1)], "average")
    clusters = scipy.cluster.hierarchy.fcluster(tree, 1 - _ALIKE, "distance")
    views = np.zeros(len(looks), np.intp)
    views[some] = clusters
    for other in np.flatnonzero(views == 0).tolist():
        views[other] = clusters[(gists @ looks[other].gist).argmax()]
    return views
