"""Deciding how far to trust the whole picture, and how far the regions that move in it.

Held-out figures flatter the whole picture, because the training groups share more of their places
and of the places of their events than later footage will. It must therefore earn its say.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from streamer.arrays import Floats
from streamer.learn.ridge import Examples, clearly_less

_USUAL = np.array([0.4, 0.6, 0.4])
"""The factors of the whole picture, of the regions' motion, and of their motion and look."""
_PULLS, _TOLLS = np.array([2, 2, 2]), np.array([0.4, 0, 0])
"""How hard each factor is drawn towards the usual one, and towards zero."""
_PULLS_FOR_PLACES, _TOLLS_FOR_PLACES = np.array([2, 30, 30]), np.array([0.4, 0, 0.4])
"""Where the groups are places, a few of them can sway the factors, and looks know the place too."""
_MOST = 4.0
_MANY_GROUPS = 30


class _Blend(NamedTuple):
    factors: Floats
    group_losses: Floats


class Trust(NamedTuple):
    factors: Floats
    """Those of the three classifiers, whose logits are then added."""
    is_by_place: bool = False
    """Whether the whole picture is to be believed only at the places that were taught."""


def trusts(logits: Floats, examples: Examples) -> Trust:
    """Weigh the classifiers by their held-out `logits`, of shape (3, examples, classes)."""
    if len(np.unique(examples.labels)) < 2:
        return Trust(_USUAL)
    together, regions, whole, guessing = (
        _blend(logits, examples, used) for used in ((1, 1, 1), (0, 1, 1), (1, 0, 0), (0, 0, 0))
    )
    n_groups = len(together.group_losses)
    if n_groups < 10:
        return Trust(together.factors)
    # Where nothing clearly carries over to other places, the model can still serve its own.
    is_of_use = clearly_less(together.group_losses, guessing.group_losses, errors=2)
    if _are_places(examples) and not is_of_use:
        return Trust(np.array([1, *regions.factors[1:]]), is_by_place=True)
    if not clearly_less(together.group_losses, regions.group_losses, errors=2):
        return Trust(regions.factors)
    are_regions_needed = clearly_less(together.group_losses, whole.group_losses, errors=2)
    is_whole_enough = whole.group_losses.sum() < guessing.group_losses.sum() / 2
    if n_groups >= _MANY_GROUPS and is_whole_enough and not are_regions_needed:
        return Trust(whole.factors)
    return Trust(together.factors)


def _are_places(examples: Examples) -> bool:
    return len(np.unique(examples.items)) >= 2 * len(np.unique(examples.groups))


def _blend(logits: Floats, examples: Examples, used: tuple[int, ...]) -> _Blend:
    """Find the likeliest factors for the `used` classifiers, drawn towards the usual ones."""
    _, groups = np.unique(examples.groups, return_inverse=True)
    # A group counts as the square root of its number of items, and the classes count equally.
    weights = examples.item_weights / np.sqrt(np.bincount(groups, examples.item_weights))[groups]
    count = weights.sum()
    weights /= np.bincount(examples.labels, weights)[examples.labels]
    weights *= count / weights.sum()
    targets = np.eye(logits.shape[2])[examples.labels] * weights[:, None]
    pulls, tolls = (
        (_PULLS_FOR_PLACES, _TOLLS_FOR_PLACES) if _are_places(examples) else (_PULLS, _TOLLS)
    )
    tolls = tolls * math.sqrt(count)

    def log_probabilities(factors: Floats) -> Floats:
        return scipy.special.log_softmax(np.tensordot(factors, logits, 1), axis=1)  # type: ignore[no-any-return]

    def objective(factors: Floats) -> tuple[float, Floats]:
        logs, stray = log_probabilities(factors), factors - _USUAL
        slopes = np.tensordot(logits, np.exp(logs) * weights[:, None] - targets, 2)
        loss = pulls / 2 @ stray**2 + tolls @ factors - np.vdot(targets, logs)
        return loss, slopes + pulls * stray + tolls

    bounds = [(0, _MOST * is_used) for is_used in used]
    best = scipy.optimize.minimize(objective, _USUAL, jac=True, method="L-BFGS-B", bounds=bounds).x
    return _Blend(best, np.bincount(groups, -np.vecdot(targets, log_probabilities(best))))
