"""The coders as scikit-learn transformers.

`sets` is a list of arrays of points, each (m, d, d), (m, d, p) or (m, d) as the metric demands.
After `fit`, `atoms_` holds `n_atoms` such points. `transform` gives one unit code for each set.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from streamer.arrays import Floats, Integers
from streamer.coding import coders
from streamer.coding.local import LocalCoder
from streamer.geometry import Points, metric_named


class _Coder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _spec: ClassVar[type[coders.CoderSpec]]

    def __init__(self, metric: str = "stein", n_atoms: int = 16, random_state: Any = None) -> None:
        self.metric, self.n_atoms, self.random_state = metric, n_atoms, random_state

    def fit(self, sets: Sequence[ArrayLike], y: object = None) -> Self:
        """Learn the atoms from a list of sets, each of shape (m, d, d), (m, d, p) or (m, d)."""
        settings = {
            k: v for k, v in self.get_params().items() if k not in {"metric", "random_state"}
        }
        settings = {key: np.asarray(value).item() for key, value in settings.items()}
        settings["atoms"] = settings.pop("n_atoms")
        spec = msgspec.convert(settings, self._spec)
        metric = metric_named(self.metric)
        points = metric.space(np.concatenate([part.array for part, _ in self._batches(sets)]))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        atoms, reference = spec.learn(metric, points, rng)
        self.coder_ = spec.coder(metric, atoms, reference)
        self.atoms_ = atoms.array
        return self

    def transform(self, sets: Sequence[ArrayLike]) -> Floats:
        """Return one code for each set of points, in shape (sets, code length)."""
        check_is_fitted(self)
        codes, unfinished, last = [], None, -1
        for points, owners in self._batches(sets, self.atoms_.shape[1:]):
            sums = self.coder_.sums(points, owners - owners[0], owners[-1] - owners[0] + 1)
            if unfinished and owners[0] == last:  # a large set, still going on
                sums = unfinished.plus(sums)
            elif unfinished:
                codes.append(self.coder_.code(unfinished))
            unfinished, last = sums, owners[-1]
        assert unfinished
        return np.concatenate([*codes, self.coder_.code(unfinished)])

    def _batches(
        self, sets: Sequence[ArrayLike], shape: tuple[int, ...] | None = None
    ) -> Iterator[tuple[Points, Integers]]:
        """Yield checked points with their sets' numbers: small sets together, large ones in parts."""
        space = metric_named(self.metric).space
        wrapped = [space.shaped(each, f"sets[{number}]") for number, each in enumerate(sets)]
        if not wrapped:
            raise ValueError("sets is empty")
        shape = shape or wrapped[0].array.shape[1:]
        for number, each in enumerate(wrapped):
            if each.array.shape[1:] != shape:
                raise ValueError(
                    f"sets[{number}] holds points of shape {each.array.shape[1:]}, not {shape}"
                )
        room, first = next(wrapped[0].spans()).stop, 0
        while first < len(wrapped):
            sizes = np.cumsum([len(each) for each in wrapped[first : first + 16]])
            stop = first + max(int((sizes <= room).sum()), 1)
            if stop == first + 1:
                for span in wrapped[first].spans():
                    part = wrapped[first].checked(f"sets[{first}]", span)
                    yield part, np.full(len(part), first)
            else:
                together = space(
                    np.concatenate([each.array for each in wrapped[first:stop]], dtype=np.float64)
                )
                rounding = max(each.rounding for each in wrapped[first:stop])
                for number in range(first, stop) if together.fault(rounding) else ():
                    wrapped[number].checked(f"sets[{number}]")
                yield (
                    together,
                    np.repeat(np.arange(first, stop), [len(each) for each in wrapped[first:stop]]),
                )
            first = stop


class RBoW(_Coder):
    """Code a set of points as a bag of words.

        codeⱼ ∝ the number of points whose nearest atom is j

    The codes have unit length, and shape (sets, n_atoms).

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`.
    n_atoms : int
        The number of atoms in the codebook, which `fit` finds by k-means.
    random_state : int, RandomState or None
        The seed that chooses the first atoms.

    Attributes
    ----------
    atoms_ : array of shape (n_atoms, d, d), (n_atoms, d, p) or (n_atoms, d)
    """

    _spec = coders.BowSpec


class RVLAD(_Coder):
    """Code a set of points by their summed differences from their nearest atoms.

        code ∝ pow([v₁, …, vₖ]),  where vⱼ = Σ ψ(Dⱼ, X) and pow(v) = sign(v)√|v|

    The sum is over the points X whose nearest atom is Dⱼ, and ψ is the tangent vector at Dⱼ that
    points to X and has length δ. The codes have unit length, and shape (sets, n_atoms·m), where m
    is d(d + 1)/2 for SPD matrices, d·p for subspaces and d for vectors.

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`.
    n_atoms : int
        The number of atoms in the codebook, which `fit` finds by k-means.
    higher_order : bool
        Whether to append the entrywise mean square and skew of ψ, less those of the training
        points. This is HO-R-VLAD, whose codes are three times as long.
    random_state : int, RandomState or None
        The seed that chooses the first atoms.

    Attributes
    ----------
    atoms_ : array of shape (n_atoms, d, d), (n_atoms, d, p) or (n_atoms, d)
    """

    _spec = coders.VladSpec

    def __init__(
        self,
        metric: str = "stein",
        n_atoms: int = 16,
        higher_order: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(metric, n_atoms, random_state)
        self.higher_order = higher_order

    def transform(self, sets: Sequence[ArrayLike]) -> Floats:
        """Return one code for each set of points, in shape (sets, code length)."""
        codes = super().transform(sets)
        return metric_named(self.metric).space(self.atoms_).in_public_order(codes)  # type: ignore[no-any-return]


class _Reconstructing(_Coder):
    def __init__(
        self,
        metric: str = "stein",
        n_atoms: int = 16,
        penalty: float = 0.01,
        pooling: str = "mean",
        random_state: Any = None,
    ) -> None:
        super().__init__(metric, n_atoms, random_state)
        self.penalty, self.pooling = penalty, pooling

    def weights(self, points: ArrayLike) -> Floats:
        """Return m points' weights before pooling, in shape (m, n_atoms). Each row adds up to 1."""
        check_is_fitted(self)
        assert isinstance(self.coder_, LocalCoder)
        batches = self._batches([points], self.atoms_.shape[1:])
        return np.concatenate([self.coder_.weights(part) for part, _ in batches])


class RCC(_Reconstructing):
    """Code a set by collaborative coding, which rebuilds each point from all the atoms.

        y = argmin yᵀGy + λ‖y‖²,  subject to Σy = 1

    G is the Gram matrix of the tangent vectors from the point to the atoms, scaled to a mean
    diagonal of 1. A set's code is its points' pooled weights y, scaled to unit length. The codes
    have shape (sets, n_atoms).

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`.
    n_atoms : int
        The number of atoms in the codebook, which `fit` finds by k-means.
    penalty : float
        λ.
    pooling : "mean" or "max"
        How the weights of a set's points are combined.
    random_state : int, RandomState or None
        The seed that chooses the first atoms.

    Attributes
    ----------
    atoms_ : array of shape (n_atoms, d, d), (n_atoms, d, p) or (n_atoms, d)
    """

    _spec = coders.CollaborativeSpec


class RSC(_Reconstructing):
    """Code a set by sparse coding, which rebuilds each point from a few of the atoms.

        y = argmin yᵀGy + λ‖y‖₁,  subject to Σy = 1

    G is the Gram matrix of the tangent vectors from the point to the atoms, scaled to a mean
    diagonal of 1. A set's code is its points' pooled weights y, scaled to unit length. The codes
    have shape (sets, n_atoms).

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`.
    n_atoms : int
        The number of atoms in the codebook, which `fit` finds by k-means.
    penalty : float
        λ.
    pooling : "mean" or "max"
        How the weights of a set's points are combined.
    random_state : int, RandomState or None
        The seed that chooses the first atoms.

    Attributes
    ----------
    atoms_ : array of shape (n_atoms, d, d), (n_atoms, d, p) or (n_atoms, d)
    """

    _spec = coders.SparseSpec


class RLLC(_Reconstructing):
    """Code a set by locality-constrained coding, which rebuilds each point from its nearest atoms.

        y = argmin yᵀGy + λ‖y‖²,  subject to Σy = 1

    G is the Gram matrix of the tangent vectors from the point to the atoms, scaled to a mean
    diagonal of 1. A set's code is its points' pooled weights y, scaled to unit length. The codes
    have shape (sets, n_atoms).

    Parameters
    ----------
    metric : str
        Any metric of `geometry.distances`.
    n_atoms : int
        The number of atoms in the codebook, which `fit` finds by k-means.
    neighbours : int
        How many of the nearest atoms may have a weight.
    penalty : float
        λ.
    pooling : "mean" or "max"
        How the weights of a set's points are combined.
    random_state : int, RandomState or None
        The seed that chooses the first atoms.

    Attributes
    ----------
    atoms_ : array of shape (n_atoms, d, d), (n_atoms, d, p) or (n_atoms, d)
    """

    _spec = coders.LocalitySpec

    def __init__(
        self,
        metric: str = "stein",
        n_atoms: int = 16,
        neighbours: int = 5,
        penalty: float = 1e-4,
        pooling: str = "mean",
        random_state: Any = None,
    ) -> None:
        super().__init__(metric, n_atoms, penalty, pooling, random_state)
        self.neighbours = neighbours
