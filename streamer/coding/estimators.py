"""The coders as scikit-learn transformers."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats
from streamer.coding.kmeans import kmeans
from streamer.coding.vlad import Sums, Vlad
from streamer.geometry import Points, metric_named


class RVLAD(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Riemannian VLAD: codes each set of points by their differences from the nearest atoms.

    `sets` is a list of arrays, each (m, d, d) or (m, d, p) as the metric demands. After `fit`,
    `atoms_` has shape (n_atoms, d, d) or (n_atoms, d, p). `higher_order` makes it HO-R-VLAD,
    whose codes are three times as long.
    """

    def __init__(
        self,
        metric: str = "stein",
        n_atoms: int = 16,
        higher_order: bool = False,
        random_state: Any = None,
    ) -> None:
        self.metric, self.n_atoms = metric, n_atoms
        self.higher_order, self.random_state = higher_order, random_state

    def fit(self, sets: Sequence[ArrayLike], y: object = None) -> Self:
        metric = metric_named(self.metric)
        points = metric.space(np.concatenate([each.array for each in self._checked(sets)]))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        atoms = kmeans(metric, points, self.n_atoms, rng)
        self.coder_ = (
            Vlad.higher_order(metric, atoms, points) if self.higher_order else Vlad(metric, atoms)
        )
        self.atoms_ = atoms.array
        return self

    def transform(self, sets: Sequence[ArrayLike]) -> Floats:
        """One code of unit length for each set."""
        check_is_fitted(self)
        sums = (
            reduce(Sums.plus, (self.coder_.sums(each[span]) for span in each.spans()))
            for each in self._checked(sets)
        )
        codes = np.concatenate([self.coder_.code(each) for each in sums])
        return self.coder_.atoms.in_public_order(codes)

    def _checked(self, sets: Sequence[ArrayLike]) -> list[Points]:
        space = metric_named(self.metric).space
        return [
            space.shaped(each, f"sets[{i}]").checked(f"sets[{i}]") for i, each in enumerate(sets)
        ]
