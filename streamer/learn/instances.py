"""Classifying a set of regions when its label holds for only some of them.

This is multiple-instance learning. Each region gets a score for each class, which is linear in its
likeness to some prototypes. A set's logit is a soft maximum of its regions' scores, so one telling
region decides it, wherever that region is and whatever else moves.
"""

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import scipy

from streamer.arrays import Floats, Integers, Mask
from streamer.coding.kmeans import kmeans
from streamer.geometry import Points
from streamer.geometry.flat import Euclid
from streamer.learn.folds import fitting_fold_count, grouped_folds
from streamer.learn.ridge import Examples
from streamer.learn.soft_maximum import Sets

_PROTOTYPES, _COMPONENTS, _SAMPLE = 192, 96, 4000
_SHARPNESS = 0.4
"""A likeness is exp(−this × the mean squared difference of the standardised features)."""
_WHITENING = 1.0
"""The share of the mean variance that is added to each before the likenesses are whitened."""
_PENALTY, _ROUNDS = 0.005, 20
_BY_SPEED = 0.5
"""Before it is scored, a region counts in proportion to this power of its speed."""
_SURELY_MOVING = 0.1
"""Much of what is slower than this, in pixels a tenth of a second, is noise."""
_FOLDS = 4
_ONE_SET = np.zeros(1, np.intp)


class Opinion(NamedTuple):
    logits: Floats
    shares: Floats
    """Each region's share in each logit. It is zero for a class that has no weights."""
    trust: float

    def owed_to(self, regions: Mask, label: int) -> float:
        """Say how far a class's logit would fall if these regions did nothing for it."""
        return -self.trust * math.log(max(1 - self.shares[regions, label].sum(), 1e-6))


class RegionClassifier(msgspec.Struct, frozen=True, dict=True):
    """Scores regions, which are rows of features of which the first is the log of the speed.

    It reads as many of each row's first features as it was fitted to.
    """

    centre: Floats
    scale: Floats
    prototypes: Floats
    """They are centred and scaled already."""
    weights: Floats
    """The shape is (prototypes, classes)."""
    bias: Floats
    trust: float = 1.0
    """What its logits are multiplied by before they are added to those of the whole picture."""
    is_lasting: bool = False
    """Whether it was fitted to `lasting_motion`, and not to the regions as they are."""

    @cached_property
    def _squared_lengths(self) -> Floats:
        return np.vecdot(self.prototypes, self.prototypes)  # type: ignore[no-any-return]

    @cached_property
    def _is_scored(self) -> Mask:
        return self.weights.any(axis=0)  # type: ignore[return-value]

    def likenesses(self, features: Floats) -> Floats:
        """Give exp(−d²) from each region to each prototype."""
        rows = (features[:, : len(self.centre)] - self.centre) * self.scale
        exponents = 2 * rows @ self.prototypes.T
        exponents -= self._squared_lengths
        exponents -= np.vecdot(rows, rows)[:, None]
        return np.exp(np.maximum(exponents, -30, out=exponents), out=exponents)  # type: ignore[no-any-return]

    def judge(self, features: Floats, say: float = 1) -> Opinion:
        """Judge one set of regions, with the trust multiplied by `say`."""
        scores = self.likenesses(features) @ self.weights + self.bias
        logits, shares = pooled(scores, features[:, 0], _ONE_SET)
        return Opinion(say * self.trust * logits[0], shares * self._is_scored, say * self.trust)


def pooled(scores: Floats, log_speeds: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """Give the logits of sets of successive regions, and each region's share in them.

    A logit is the logarithm of the weighted mean of exp(score). The sets begin at `starts`.
    """
    counts = np.concatenate([starts[1:], [len(scores)]]) - starts
    priors = _BY_SPEED * log_speeds
    weighted = scores + priors[:, None]
    peaks = np.maximum.reduceat(weighted, starts)
    odds = np.exp(np.maximum(weighted - peaks.repeat(counts, axis=0), -30))
    totals = np.add.reduceat(odds, starts)
    logits = np.log(totals / np.add.reduceat(np.exp(priors), starts)[:, None]) + peaks
    return logits, odds / totals.repeat(counts, axis=0)


def _solved(
    sets: Sets, examples: Examples, chosen: Mask, scored: list[int]
) -> tuple[float, Floats, Floats]:
    """Minimise the penalised log loss of the `chosen` sets, and give it with the weights and the bias.

    Only the `scored` classes have weights. Any other has the same logit for every set.
    """
    n_classes, length = examples.labels.max() + 1, sets.vectors.shape[1]
    importance, rows = np.zeros(len(chosen)), np.array(scored)
    importance[chosen] = examples[np.flatnonzero(chosen)].independent_weights

    def objective(flat: Floats) -> tuple[float, Floats]:
        loss, slopes = sets.loss(flat, rows, examples.labels, importance)
        slopes[n_classes:] += _PENALTY * (weights := flat[n_classes:])
        return loss + _PENALTY / 2 * float(weights @ weights), slopes

    start, options = np.zeros(n_classes + len(scored) * length), {"maxiter": _ROUNDS}
    best = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    weights = np.zeros((n_classes, length), np.float32)
    weights[scored] = best.x[n_classes:].reshape(-1, length)
    return best.fun, weights, best.x[:n_classes].astype(np.float32)


def fit_region_classifier(
    features: Floats, counts: Integers, examples: Examples, taught: Mask | None = None
) -> tuple[RegionClassifier, Floats]:
    """Learn from sets of `counts` successive regions, of which each set is one of the examples.

    It learns only from the sets that are `taught`, if that is given. The second result holds every
    region's scores by a classifier that has not seen its group, or NaN where the others lack a class.
    """
    rng, n_classes = np.random.default_rng(0), examples.labels.max() + 1
    taught = counts > 0 if taught is None else taught
    sample = features[rng.permutation(np.flatnonzero(taught.repeat(counts)))[:_SAMPLE]]
    centre = sample.mean(axis=0)
    scale = np.float32(np.sqrt(_SHARPNESS / len(centre))) / sample.std(axis=0).clip(0.05)
    points = Points((sample - centre) * scale)
    prototypes = kmeans(Euclid(), points, min(_PROTOTYPES, len(sample)), rng).array
    blank = RegionClassifier(centre, scale, prototypes, np.zeros(0), np.zeros(0))
    mean, axes = _whitening(blank.likenesses(sample))
    batches = np.array_split(features, len(features) // _SAMPLE + 1)
    vectors = ((blank.likenesses(each) - mean) @ axes for each in batches)
    sets = Sets.of(vectors, _BY_SPEED * features[:, 0], counts, axes.shape[1])

    # Of two classes, one is usually the absence of the other, and has no telling region.
    choices = [[0], [1]] if n_classes == 2 else [list(range(n_classes))]
    solutions = [(*_solved(sets, examples, taught, scored), scored) for scored in choices]

    def doubt(solution: tuple[float, Floats, Floats, list[int]]) -> float:
        """An event's absence can be told too, by the noise that it hides, but only in its place."""
        loss, weights, _, (label, *_) = solution
        _, shares = pooled(sets.scores(weights[[label]]), features[:, 0], counts.cumsum() - counts)
        own = shares[:, 0] * (taught & (examples.labels == label)).repeat(counts)
        return loss * max(_SURELY_MOVING / math.exp(own @ features[:, 0] / own.sum()), 1)

    _, weights, bias, scored = min(solutions, key=doubt)

    held_out = np.full((len(features), n_classes), np.nan, np.float32)
    n_folds = fitting_fold_count(examples.labels, examples.groups, _FOLDS)
    folds = grouped_folds(examples.labels, examples.groups, n_folds)
    for fold in range(folds.max() + 1):
        others, rows = taught & (folds != fold), (folds == fold).repeat(counts)
        if len(np.unique(examples.labels[others])) == n_classes:
            _, fold_weights, fold_bias = _solved(sets, examples, others, scored)
            held_out[rows] = sets.scores(fold_weights)[rows] + fold_bias
    weights = axes @ weights.T
    return RegionClassifier(centre, scale, prototypes, weights, bias - mean @ weights), held_out


def _whitening(likenesses: Floats) -> tuple[Floats, Floats]:
    """Give the mean and the axes that even out the variances, so that rare regions count too."""
    mean = likenesses.mean(axis=0)
    centred = (likenesses - mean).astype(np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    evened = variances + _WHITENING * variances.mean() + 1e-9
    total = max((variances / evened).sum(), 1)
    return mean, (axes / np.sqrt(evened * total))[:, -_COMPONENTS:].astype(np.float32)
