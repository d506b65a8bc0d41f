"""Naming a face code as one of a gallery's people, or as nobody."""

from typing import Self

import msgspec
import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.faces.signatures import Embedding, Signature

_RIDGE = 0.05
_RUNNER_UP = 0.5
"""This share of the second-best output is taken from the best before it is compared with the limit."""
_PEOPLE, _LIMITS = (1, 3, 10, 30, 55, 500), (0.751, 0.447, 0.339, 0.255, 0.227, 0.12)
"""For a gallery of so many people, 97% of strangers have a lead below this limit.

`benchmarks faces.limits` measures all but the last, which continues their power law.
"""
_QUANTILE = 0.97
_SET = 5
_MOST_ROWS = 2000
"""The fit is cubic in its rows, so a larger gallery's templates are merged."""
_ENOUGH_PEOPLE = 10


def leads(outputs: Floats) -> Floats:
    """Return each row's top output less a share of its second, which says how convincing it is."""
    ranked = np.sort(np.pad(outputs, ((0, 0), (1, 0))), axis=1)
    return ranked[:, -1] - _RUNNER_UP * np.maximum(ranked[:, -2], 0)  # type: ignore[no-any-return]


class Recogniser(msgspec.Struct, frozen=True):
    """Ridge regression that gives 1 for a person's faces, and 0 for everyone else's.

    Everyone else includes the cohort, who are people that are in no gallery.
    """

    weights: Floats
    limit: float

    @classmethod
    def fit(cls, signature: Signature, people: list[Floats]) -> Self:
        """Fit a gallery, given one array of templates for each person."""
        if not people:
            return cls(np.zeros((0, signature.codes([signature.cohort[:1]]).size), np.float32), 1.0)
        most = _rows_each([len(templates) for templates in people])
        merged = [_rows(signature, signature.cohort, len(signature.cohort))]
        merged += [_rows(signature, templates, most) for templates in people]
        owners = np.repeat(np.arange(-1, len(people)), [len(sizes) for _, sizes in merged])
        codes, sizes = map(np.concatenate, zip(*merged, strict=True))
        gram = (codes @ codes.T).astype(np.float64)
        inverse = scipy.linalg.inv(gram + _RIDGE * np.eye(len(gram)), assume_a="pos")
        targets = owners[:, None] == np.arange(len(people))
        duals = inverse @ (targets * np.sqrt(sizes)[:, None])

        limit = float(np.exp(np.interp(np.log(len(people)), np.log(_PEOPLE), np.log(_LIMITS))))
        if len(people) > 1:
            # The gallery's people are strangers to each other, and share the user's cameras.
            strangers = _stranger_leads(gram, inverse, duals, owners, sizes)
            limit = max(limit, float(np.quantile(strangers, _QUANTILE)))
        if isinstance(signature, Embedding) and len(people) < _ENOUGH_PEOPLE:
            # Nothing is known of how this network rates strangers, so a face must do as well as
            # the people's own typically do when left out.
            left_out = 1 - duals[targets] / inverse.diagonal()[owners >= 0]
            limit = max(limit, float(np.median(left_out)) if min(map(len, people)) > 1 else 0.95)
        return cls(duals.T.astype(np.float32) @ codes, limit)

    def judge(self, codes: Floats) -> list[tuple[Floats, bool]]:
        """Return, for each code, a score for each person and whether to give a name.

        What the scores lack of 1 is the score of a stranger.
        """
        outputs = (codes @ self.weights.T).astype(np.float64)
        if not outputs.size:
            return [(row, False) for row in outputs]
        excess = leads(outputs) - self.limit
        below_top = np.column_stack([outputs - outputs.max(axis=1, keepdims=True), -excess])
        odds = np.exp(below_top * 4 / self.limit)
        scores = odds[:, :-1] / odds.sum(axis=1, keepdims=True)
        return list(zip(scores, (excess > 0).tolist(), strict=True))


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
