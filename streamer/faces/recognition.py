"""Naming a face code as one of a gallery's people, or as nobody."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np
import scipy

from streamer.arrays import Floats, Integers, Mask
from streamer.faces.signatures import Embedding, Signature

_RIDGE = 0.05
_RUNNER_UP = 0.5
"""This share of the second-best output is taken from the best before it is compared with the limit."""
_PEOPLE = 1, 3, 10, 30, 55, 500
_SET_LIMITS = 0.839, 0.555, 0.422, 0.318, 0.256, 0.135
_GLIMPSE_LIMITS = 0.774, 0.523, 0.423, 0.339, 0.284, 0.17
"""For a gallery of so many people, 99.7% of strangers have a lead below these limits.

A set is five photos from different days. A glimpse is one photo, two, or a window of video. The aim
is 99.5%, and the rest allows for the few people that the limits were measured on. `benchmarks
faces.limits` measures all but the last, which continue their power law.
"""
_QUANTILE = 0.97
_LIMIT_PER_MEAN = 2
"""In galleries of four or more, the limit is at least about this many times a stranger's mean lead."""
_USUAL_GAP, _LIMIT_PER_GAP, _MOST_OF_OWN = 0.1, 1.5, 0.8
_SET = 5
_MOST_ROWS = 2000
"""The fit is cubic in its rows, so a larger gallery's templates are merged."""
_ENOUGH_PEOPLE = 10


def leads(outputs: Floats) -> Floats:
    """Return each row's top output less a share of its second, which says how convincing it is."""
    ranked = np.sort(np.pad(outputs, ((0, 0), (1, 0))), axis=1)
    return ranked[:, -1] - _RUNNER_UP * np.maximum(ranked[:, -2], 0)  # type: ignore[no-any-return]


def _usual_limit(people: int, limits: tuple[float, ...] = _SET_LIMITS) -> float:
    return float(np.exp(np.interp(np.log(people), np.log(_PEOPLE), np.log(limits))))


def _gains(weights: Floats) -> Floats:
    """Return a factor near 1 for each person's output.

    Whoever looks much like others needs long weights, and still gets low outputs for new photos.
    """
    lengths = np.linalg.norm(weights, axis=1).clip(1e-9)
    return np.sqrt(lengths / lengths.mean())  # type: ignore[no-any-return]


class Recogniser(msgspec.Struct, frozen=True, dict=True):
    """Ridge regression that gives 1 for a person's faces, and 0 for everyone else's.

    Everyone else includes the cohort, who are people that are in no gallery.
    """

    weights: Floats
    limit: float
    """The lead at which the top person and a stranger have equal scores."""
    own_limits: Floats | None = None
    """For each person, the lead that this gallery's templates show their name to need.

    A name must pass the usual limit for the gallery's size too. Early galleries store none.
    """

    @classmethod
    def fit(cls, signature: Signature, people: list[Floats]) -> Self:
        """Fit a gallery, given one array of templates for each person."""
        if not people:
            length = signature.codes([signature.cohort[:1]]).size
            return cls(np.zeros((0, length), np.float32), 1.0, np.zeros(0))
        most = _rows_each([len(templates) for templates in people])
        merged = [_rows(signature, signature.cohort, len(signature.cohort))]
        merged += [_rows(signature, templates, most) for templates in people]
        owners = np.repeat(np.arange(-1, len(people)), [len(sizes) for _, sizes in merged])
        codes, sizes = map(np.concatenate, zip(*merged, strict=True))
        gram = (codes @ codes.T).astype(np.float64)
        inverse = scipy.linalg.inv(gram + _RIDGE * np.eye(len(gram)), assume_a="pos")
        targets = owners[:, None] == np.arange(len(people))
        members = targets * np.sqrt(sizes)[:, None]
        duals = inverse @ members
        weights = duals.T.astype(np.float32) @ codes

        # This is each row's output for its own person, from a fit that leaves the row out.
        left_out = 1 - duals.sum(axis=1, where=targets) / inverse.diagonal() / np.sqrt(sizes)

        least = 0.0
        if len(people) > 1:
            strangers = _stranger_leads(gram, inverse, duals * _gains(weights), owners, sizes)
            least = _limit_among(strangers, len(people))
        if isinstance(signature, Embedding) and len(people) < _ENOUGH_PEOPLE:
            # Nothing is known of how this network rates strangers, so a face must do as well as
            # the people's own typically do when left out.
            typical = float(np.median(left_out[owners >= 0]))
            least = max(least, typical if min(map(len, people)) > 1 else 0.95)
        limit = max(least, _usual_limit(len(people)))
        raised = _outsider_limits(
            limit, members.T @ gram @ members, left_out @ targets / targets.sum(axis=0)
        )
        return cls(weights, limit, np.maximum(raised, least))

    def outputs(self, codes: Floats) -> Floats:
        """Return the regression's output for each code and person."""
        return (codes @ self.weights.T).astype(np.float64)

    def scores(self, outputs: Floats) -> Floats:
        """Return a score for each output. What a row lacks of 1 is the score of a stranger."""
        if not outputs.size:
            return outputs
        excess = leads(outputs) - self.limit
        below_top = np.column_stack([outputs - outputs.max(axis=1, keepdims=True), -excess])
        odds = np.exp(below_top * 4 / self.limit)
        return odds[:, :-1] / odds.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    @cached_property
    def _output_gains(self) -> Floats:
        return _gains(self.weights)

    def name_leads(self, outputs: Floats) -> Floats:
        """Return the leads that names are judged by. One is 0 if the gains change who is top."""
        evened = outputs * self._output_gains
        return leads(evened) * (evened.argmax(axis=1) == outputs.argmax(axis=1))  # type: ignore[no-any-return]

    def strengths(self, outputs: Floats, is_glimpse: bool | Mask) -> Floats:
        """Return each row's lead as a multiple of the one that its top person's name needs."""
        assert self.own_limits is not None
        if not outputs.size:
            return np.zeros(len(outputs))
        people = len(self.weights)
        usual = np.where(is_glimpse, _usual_limit(people, _GLIMPSE_LIMITS), _usual_limit(people))
        return self.name_leads(outputs) / np.maximum(usual, self.own_limits[outputs.argmax(axis=1)])  # type: ignore[no-any-return]

    def judge(self, codes: Floats, is_glimpse: bool | Mask = False) -> list[tuple[Floats, bool]]:
        """Return, for each code, a score for each person and whether to give a name."""
        outputs = self.outputs(codes)
        named = self.strengths(outputs, is_glimpse) > 1
        return list(zip(self.scores(outputs), named.tolist(), strict=True))


def _limit_among(strangers: Floats, people: int) -> float:
    """Estimate the limit from the leads that the gallery's people get as strangers to each other.

    They share the user's cameras, but are too few to show a rare lead. Their mean stands in for it.
    """
    from_mean = _LIMIT_PER_MEAN * strangers.mean() * _usual_limit(people) / _usual_limit(people - 1)
    return float(max(np.quantile(strangers, _QUANTILE), from_mean if people > 3 else 0))


def _outsider_limits(limit: float, products: Floats, own_outputs: Floats) -> Floats:
    """Return a raised limit for each person who is unlike the rest, and 0 for the others.

    Such a person was enrolled from another camera. The fit takes that camera's look for theirs, so
    strangers before it get leads that are as high as in a gallery of three. `products` are those of
    the people's summed codes, and no limit is raised beyond the reach of a person's `own_outputs`.
    """
    lengths = np.sqrt(products.diagonal()).clip(1e-9)
    likeness = ((products / np.outer(lengths, lengths)).sum(axis=1) - 1) / max(len(lengths) - 1, 1)
    gaps = np.median(likeness) - likeness - _USUAL_GAP
    most = np.minimum(_MOST_OF_OWN * own_outputs, _usual_limit(3))
    return np.where(gaps > 0, np.minimum(limit + _LIMIT_PER_GAP * gaps, most), 0)


def _rows_each(counts: list[int]) -> int:
    """Return the most rows that one person may have, if all together are to stay within the bound."""
    fitting = (n for n in range(max(counts), 0, -1) if np.minimum(counts, n).sum() <= _MOST_ROWS)
    return next(fitting, 1)


def _rows(signature: Signature, templates: Floats, most: int) -> tuple[Floats, Integers]:
    """Return the templates' codes as at most `most` rows, and the number of codes in each row.

    A row of Σcode/√k with a target of √k stands for k rows, but for their spread about their mean.
    """
    codes = signature.codes(list(templates[:, None]))
    if len(codes) <= most:
        return codes, np.ones(len(codes), np.intp)
    hierarchy = scipy.cluster.hierarchy
    groups = hierarchy.cut_tree(hierarchy.ward(codes), most).ravel()
    sizes = np.bincount(groups)
    members = (groups == np.arange(most)[:, None]) / np.sqrt(sizes)[:, None]
    return members.astype(codes.dtype) @ codes, sizes


def _stranger_leads(
    gram: Floats, inverse: Floats, duals: Floats, owners: Integers, sizes: Integers
) -> Floats:
    """Return the leads that sets of each person's faces get from a fit that leaves that person out."""
    found = []
    for person in range(duals.shape[1]):
        own = np.flatnonzero(owners == person)
        outputs = np.delete(-np.linalg.solve(inverse[np.ix_(own, own)], duals[own]), person, axis=1)
        for some in np.array_split(
            np.arange(len(own)), np.clip(sizes[own].sum() // _SET, 1, len(own))
        ):
            found.append(
                outputs[some].sum(axis=0) / np.sqrt(gram[np.ix_(own[some], own[some])].sum())
            )
    return leads(np.array(found))
