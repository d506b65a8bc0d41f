"""The log loss of sets whose logits are soft maxima of their members' scores, and its slopes."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from streamer.arrays import Floats, Integers, Mask
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, aligned, as_lanes, splat, total, where

_ABSENT = -1e4
"""The prior of a lane that holds no member."""


class Sets(NamedTuple):
    """Sets of vectors, each set in whole blocks of sixteen members."""

    vectors: Floats
    """The shape is (blocks, length, LANES)."""
    priors: Floats
    """The logarithm of each member's share of its set before it is scored, in shape (blocks, LANES)."""
    ends: Integers
    """The block at which each set ends."""

    @classmethod
    def of(cls, batches: Iterable[Floats], priors: Floats, counts: Integers, length: int) -> Self:
        """Arrange successive sets of `counts` members, whose vectors come in batches of rows."""
        starts, ends = counts.cumsum() - counts, np.cumsum(blocks := -(-counts // LANES))
        places = np.arange(counts.sum()) + (LANES * (ends - blocks) - starts).repeat(counts)
        sets = cls(
            np.zeros((ends[-1], length, LANES), np.float32),
            np.full((ends[-1], LANES), _ABSENT, np.float32),
            ends,
        )
        sets.priors.flat[places] = priors - np.logaddexp.reduceat(priors, starts).repeat(counts)
        for rows in batches:
            block, lane = np.divmod(places[: len(rows)], LANES)
            sets.vectors[block, :, lane], places = rows, places[len(rows) :]
        return sets

    def scores(self, weights: Floats) -> Floats:
        """Give a row for each member, with its score by each row of weights."""
        is_member: Mask = self.priors > _ABSENT
        return (weights.astype(np.float32) @ self.vectors).mT[is_member]

    def loss(
        self, flat: Floats, scored: Integers, labels: Integers, importance: Floats
    ) -> tuple[float, Floats]:
        """`flat` holds each class's bias, and then a row of weights for each of the `scored` ones."""
        split = len(flat) - len(scored) * self.vectors.shape[1]
        weights, slopes = flat[split:].reshape(len(scored), -1), np.zeros(len(flat))
        task = flat[:split], weights.astype(np.float32), scored, labels, importance
        return _loss(self.vectors, self.priors, self.ends, *task, slopes), slopes


@inlined
def _exp(exponents: Lanes) -> Lanes:
    """For exponents of at most 0, to five digits. Below −30 it stays, to keep out of subnormals."""
    small = where(exponents > -30, exponents, -30) * (1 / 64)
    power = 1 + small * (
        1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24 + small * (1 / 120))))
    )
    for _ in range(6):
        power *= power
    return power


@inlined
def _soft_maximum(vectors: Lanes, priors: Lanes, weights: Floats, shares: Floats) -> float:
    """Give one set's logit for one class, and write each member's share in it."""
    odds, peak = as_lanes(shares), -math.inf
    for block in range(len(vectors)):
        score = priors[block]
        for k in range(len(weights)):
            score += weights[k] * vectors[block, k]
        odds[block] = score
        for lane in range(LANES):
            peak = max(peak, shares[block, lane])
    summed = splat(0, vectors)
    for block in range(len(vectors)):
        odds[block] = _exp(odds[block] - peak)
        summed += odds[block]
    for block in range(len(vectors)):
        odds[block] *= 1 / total(summed)
    return peak + math.log(total(summed))


@kernel
def _loss(
    vectors: Floats,
    priors: Floats,
    ends: Integers,
    bias: Floats,
    weights: Floats,
    scored: Integers,
    labels: Integers,
    importance: Floats,
    slopes: Floats,
) -> float:
    """Each set is finished while it is in the cache. A set of no importance is not even read."""
    length, loss, logits = vectors.shape[1], 0.0, np.empty(len(bias))
    most = ends[0]
    for number in range(1, len(ends)):
        most = max(most, ends[number] - ends[number - 1])
    shares = aligned((len(scored), most, LANES), np.float32)
    sums = aligned((len(scored), length, LANES), np.float32)
    sums[:] = 0
    share_lanes, sum_lanes = as_lanes(shares), as_lanes(sums)
    for number in range(len(ends)):
        if not importance[number]:
            continue
        blocks = slice(ends[number - 1] if number else 0, ends[number])
        own, own_priors = as_lanes(vectors)[blocks], as_lanes(priors)[blocks]
        for label in range(len(bias)):
            logits[label] = bias[label]
        for row in range(len(scored)):
            logits[scored[row]] += _soft_maximum(own, own_priors, weights[row], shares[row])
        loss += importance[number] * _to_excess(logits, labels[number])
        for label in range(len(bias)):
            slopes[label] += importance[number] * logits[label]
        for row in range(len(scored)):
            for block in range(len(own)):
                pull = share_lanes[row, block] * (importance[number] * logits[scored[row]])
                for k in range(length):
                    sum_lanes[row, k] += pull * own[block, k]
    for row in range(len(scored)):
        for k in range(length):
            slopes[len(bias) + row * length + k] = total(sum_lanes[row, k])
    return loss


@inlined
def _to_excess(logits: Floats, label: int) -> float:
    """Give the log loss, and replace the logits by their probabilities less the target."""
    peak, summed = logits[0], 0.0
    for logit in logits:
        peak = max(peak, logit)
    own = logits[label] - peak
    for each in range(len(logits)):
        logits[each] = math.exp(max(logits[each] - peak, -20))
        summed += logits[each]
    for each in range(len(logits)):
        logits[each] = logits[each] / summed - (each == label)
    return float(math.log(summed) - own)
