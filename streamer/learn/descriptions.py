"""Classifiers that are made from descriptions, and read an image-text network's unit vectors.

A window's match with a class is its cosine with that class's vector. Each classifier has one more
output than there are classes, which wins where nothing matches.
"""

import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.learn.linear import LinearClassifier

LEAST_MATCH = 0.07
"""SigLIP 2 gives most true descriptions more than this, and most unrelated ones less."""
_SHARPNESS = 113.0
"""The factor from cosines to logits that it was trained with."""
_CLEAR = 2.0
"""Logits that spread this widely over the footage tell its classes apart."""
_LEAST_SHARE = 0.05
"""Of an equal share: how common a class stays beforehand if the footage never shows it."""
_TWO_KINDS, _NEARLY_ALL = 0.7, 0.9
"""The best cut through one bell curve explains 0.64 of its variance, and through two, more."""
_ORDINARY, _MARGIN = 0.995, 0.005
"""An event must match better than this share of ordinary footage does, by so much."""
_SURE = 3.0
"""The logit of a score of 0.95, which an alert needs by default."""
_LUCK = 0.05
"""A gain in accuracy on a few clips that proves nothing."""
_FREEDOM = 300.0
"""The variance of a correction's weights, in logits. It lets near twins be taught apart."""


def _classifier(weights: Floats, bias: Floats, nothing: float) -> LinearClassifier:
    rows = np.vstack([weights, np.zeros(weights.shape[1])]).astype(np.float32)
    return LinearClassifier(rows, np.append(bias, nothing), {})


def described(texts: Floats, least: float = LEAST_MATCH) -> LinearClassifier:
    """Each window takes the description that it matches best."""
    return _classifier(_SHARPNESS * texts, np.zeros(len(texts)), _SHARPNESS * least)


def adapted(texts: Floats, windows: Floats) -> LinearClassifier | None:
    """Learn a camera's bias from unlabelled windows, or give None if they show only one thing.

    What never changes in a view favours one description for good, so only a window's difference
    from the mean one counts. The classes' shares are then estimated as Saerens et al. (2002) do.
    """
    common, centre = texts.mean(axis=0), windows.mean(axis=0)
    contrasts, matches = texts - common, windows @ texts.T
    if len(texts) == 1:
        explained, cut = _best_cut(matches[:, 0])
        return described(texts, max(cut, LEAST_MATCH)) if explained > _TWO_KINDS else None
    varied = windows - centre
    leads = varied @ contrasts.T
    main = leads @ np.linalg.svd(leads, full_matrices=False)[2][0]
    explained, cut = _best_cut(main)
    is_unanimous = np.bincount(matches.argmax(axis=1)).max() >= _NEARLY_ALL * len(windows)
    if not explained or (is_unanimous and explained <= _TWO_KINDS):
        return None
    sides = windows[main < cut], windows[main >= cut]
    if explained > _TWO_KINDS and max(map(len, sides)) >= _NEARLY_ALL * len(windows):
        centre = sum(side.mean(axis=0) for side in sides) / 2  # the mean lies among the usual ones
    # Faint contrasts are noisy, so they lean on whatever else in the pictures changes with them.
    spread, along = float(leads.std()), leads.T @ varied
    leaning = 0.5 / (1 + (_SHARPNESS * spread / _CLEAR) ** 2)
    contrasts = contrasts + leaning * (along * spread / (varied @ along.T).std() - contrasts)
    leads = (windows - centre) @ contrasts.T
    sharpness, log_shares = max(_SHARPNESS, _CLEAR / float(leads.std())), np.zeros(len(texts))
    for _ in range(100):
        shares = scipy.special.softmax(sharpness * leads + log_shares, axis=1).mean(axis=0)
        log_shares = np.log(shares + _LEAST_SHARE / len(texts))
    bias = log_shares - log_shares.max() - sharpness * contrasts @ centre
    return _classifier(sharpness * (common + contrasts), bias, sharpness * LEAST_MATCH)


def _best_cut(values: Floats) -> tuple[float, float]:
    """Give the share of the variance that the best cut in two explains, and its place (Otsu's)."""
    if values.std() < 1e-5:
        return 0, 0
    ordered, below = np.sort(values), np.arange(1, len(values))
    between = (ordered - values.mean()).cumsum()[:-1] ** 2 / (below * below[::-1])
    best = between.argmax()
    return float(between[best] / values.var()), float(ordered[best : best + 2].mean())


def beyond_ordinary(texts: Floats, windows: Floats, usual: int) -> LinearClassifier:
    """Give nearly all of these windows to the class `usual`, whose vector is 0 if it has no words."""
    leads = windows @ (texts - texts[usual]).T
    limits = np.quantile(leads, _ORDINARY, axis=0) + _MARGIN
    is_described = bool(texts[usual].any())
    limits = limits if is_described else np.maximum(limits, LEAST_MATCH)
    limits[usual] = 0
    nothing = LEAST_MATCH if is_described else -1
    # A match is sure once it is past the limit by as much as ordinary footage varies.
    sharpness = max(_SURE / max(float(leads.std(axis=0).max()), 2 * _MARGIN), _SHARPNESS)
    return _classifier(sharpness * texts, -sharpness * limits, sharpness * nothing)


def corrected(
    prior: LinearClassifier, windows: Floats, labels: Integers, weights: Floats
) -> LinearClassifier:
    """Change a classifier as little as will make it right about some windows, of any of its classes."""
    logits, targets = windows @ prior.weights.T + prior.bias, np.eye(prior.n_outputs)[labels]

    def objective(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(prior.weights.shape)
        logs = scipy.special.log_softmax(logits + windows @ change.T, axis=1)
        slope = ((np.exp(logs) - targets) * weights[:, None]).T @ windows
        loss = flat @ flat / (2 * _FREEDOM) - weights @ np.vecdot(targets, logs)
        return loss, slope.ravel() + flat / _FREEDOM

    start = np.zeros(prior.weights.size)
    best = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B").x
    changed = prior.weights + best.reshape(prior.weights.shape)
    return LinearClassifier(changed.astype(np.float32), prior.bias, {})


def confirmed(
    prior: LinearClassifier, windows: Floats, labels: Integers, weights: Floats
) -> LinearClassifier:
    """Give what windows of every class bear out of a classifier. The weights count the clips.

    If it gets them right, that is all of it. Otherwise it is centred on them, and given the
    likeliest sharpness and biases, so that descriptions which tell nothing come to say nothing.
    """
    count, centre = prior.n_outputs, np.average(windows, axis=0, weights=weights)
    contrasts = prior.weights - prior.weights.mean(axis=0)
    leads = (windows - centre) @ contrasts.T
    spread, doubt = max(float(leads.std()), 1e-3), 1 / (weights.sum() + 2)
    targets = np.where(np.eye(count)[labels], 1 - doubt, doubt / (count - 1))

    def loss(found: Floats) -> float:
        logs = scipy.special.log_softmax(found[0] / spread * leads + found[1:], axis=1)
        return float(found[1:] @ found[1:] / 2 - weights @ np.vecdot(targets, logs))

    bounds = [(0, 10)] + [(None, None)] * count
    sharpness, *bias = scipy.optimize.minimize(loss, np.eye(count + 1)[0], bounds=bounds).x
    contrasts *= np.float32(sharpness / spread)
    centred = LinearClassifier(contrasts, bias - contrasts @ centre, {})
    as_it_is, if_centred = (
        np.average(each.probabilities(windows).argmax(axis=1) == labels, weights=weights)
        for each in (prior, centred)
    )
    return prior if as_it_is >= max(if_centred - _LUCK, (1 + 1 / count) / 2) else centred
