"""Ridge regression onto class indicators: tuned, calibrated, and fitted in bounded memory.

Codes are far longer than examples are many, so the problem is solved in its dual. There the
outputs for any held-out fold follow from one matrix inverse, which makes tuning cheap.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.learn.calibration import Calibration, calibrate
from streamer.learn.folds import fitting_fold_count, grouped_folds
from streamer.learn.linear import LinearClassifier

SHARD = 2500
"""About this many examples have their codes in memory at once."""

_TUNING_SHARD = 1500
"""Settings are chosen on at most about this many, since each try costs their number cubed."""
_SWEEPS = 4
LEAST_VARIANCE = 0.05
"""A block of unit codes that varies less than this is not stretched any further."""


@dataclass(frozen=True)
class Examples:
    """For each example, its class, the item that it was cut from, and that item's group."""

    labels: Integers
    items: Integers
    groups: Integers

    def __getitem__(self, index: Integers) -> Self:
        return type(self)(self.labels[index], self.items[index], self.groups[index])

    @property
    def item_weights(self) -> Floats:
        """Weights under which every item counts once, however long it is."""
        return 1 / np.bincount(self.items)[self.items]

    @property
    def balanced_weights(self) -> Floats:
        """Weights with a mean of 1, under which every class counts equally, as do its items."""
        weights = self.item_weights / np.bincount(self.labels, self.item_weights)[self.labels]
        return weights / weights.mean()  # type: ignore[no-any-return]

    @property
    def independent_weights(self) -> Floats:
        """Balanced weights that add up to the number of items, since an item's examples are alike."""
        return self.balanced_weights * (len(np.unique(self.items)) / len(self.items))


class Block(NamedTuple):
    """One channel's part of the code."""

    name: str
    length: int
    weight: float


def block_products(codes: Floats, blocks: list[Block]) -> Iterator[Floats]:
    """Yield the inner products among the codes, for one block at a time."""
    parts = np.hsplit(codes, np.cumsum([block.length for block in blocks])[:-1])
    return (part @ part.T for part in parts)


class _Settings(NamedTuple):
    ridge: float
    weights: tuple[float, ...]

    def varied(self, which: int) -> Iterator["_Settings"]:
        """Yield the neighbours in one setting: a block's weight, or after the last block, the ridge."""
        if which == len(self.weights):
            yield from (self._replace(ridge=self.ridge * factor) for factor in (0.1, 10))
        elif len(self.weights) > 1:
            for factor in 0.2, 4:
                weights = np.array(self.weights)
                weights[which] *= factor
                yield self._replace(weights=tuple((weights / weights.sum()).tolist()))


class _Trial(NamedTuple):
    settings: _Settings
    calibration: Calibration
    group_losses: Floats
    tested: Integers
    logits: Floats
    """The held-out logits of the `tested` examples."""


def clearly_less(losses: Floats, others: Floats, errors: float = 1) -> bool:
    """Tell whether the groups' losses are less than others, by over so many standard errors.

    With fewer than ten groups, most differences are luck, and the answer is no.
    """
    gains = others - losses
    return len(gains) >= 10 and gains.mean() > errors * gains.std(ddof=1) / math.sqrt(len(gains))


class _Problem(NamedTuple):
    """The examples of one shard, with the Gram matrix of each block of their centred codes."""

    examples: Examples
    grams: list[Floats]

    @classmethod
    def of(cls, codes: Floats, examples: Examples, blocks: list[Block]) -> Self:
        return cls(examples, list(block_products(codes, blocks)))

    def part(self, index: Integers) -> Self:
        return type(self)(self.examples[index], [gram[np.ix_(index, index)] for gram in self.grams])

    def inverse(self, block_scales: Floats, penalties: Floats) -> Floats:
        # The added 1 is a constant feature: the intercept.
        system = np.ones(self.grams[0].shape)
        for scale, gram in zip(block_scales, self.grams, strict=True):
            system += np.float32(scale) * gram
        system[np.diag_indices_from(system)] += penalties
        return scipy.linalg.inv(system, assume_a="pos", overwrite_a=True, check_finite=False)  # type: ignore[no-any-return]


def held_out_errors(inverse: Floats, targets: Floats, folds: Integers) -> Floats:
    """Return the targets minus the outputs, where each fold's outputs come from the other folds."""
    errors = inverse @ targets
    for fold in range(folds.max() + 1):
        held = np.flatnonzero(folds == fold)
        errors[held] = np.linalg.solve(inverse[np.ix_(held, held)], errors[held])
    return errors


class _Fit:
    def __init__(
        self, encode: Callable[[Integers], Floats], examples: Examples, blocks: list[Block]
    ) -> None:
        self._encode, self._examples, self._blocks = encode, examples, blocks
        shares = np.bincount(examples.labels, examples.item_weights)
        self._log_shares = np.log(shares / shares.mean())
        self._targets = np.eye(len(shares))[examples.labels] - 1 / len(shares)
        self._example_weights = examples.balanced_weights

    def run(self) -> tuple[LinearClassifier, Floats]:
        first, *others = _shards(self._examples, SHARD)
        codes = self._encode(first)
        self._centre = codes.mean(axis=0)
        codes -= self._centre
        problem = _Problem.of(codes, self._examples[first], self._blocks)
        variances = [np.trace(gram) / len(gram) for gram in problem.grams]
        self._variances = np.maximum(variances, LEAST_VARIANCE)
        some, *spared = _shards(problem.examples, _TUNING_SHARD)
        settings, tried = self._tune(problem.part(some), first[some])

        self._weights = np.zeros((self._targets.shape[1], codes.shape[1]), np.float32)
        self._bias = np.zeros(len(self._weights))
        self._duals = np.zeros_like(self._targets)
        inverses = {0: self._inverse(problem, first, settings)}
        if spared and not others:
            tried = self._trial(problem, first, settings, inverses[0]) or tried
        if not others:
            self._improve(first, codes, inverses[0], settings)
        del codes
        # Block Gauss–Seidel on the dual: it converges to the fit on all examples at once.
        for sweep in range(_SWEEPS if others else 0):
            for number, shard in reversed(list(enumerate([first, *others]))):
                codes = self._encode(shard)
                codes -= self._centre
                if number not in inverses:
                    part = _Problem.of(codes, self._examples[shard], self._blocks)
                    inverses[number] = self._inverse(part, shard, settings).astype(np.float32)
                if sweep == number == 0:  # every other shard has been learned, and this one not
                    trial = self._trial(problem, first, settings, inverses[0], self._outputs(codes))
                    tried = trial or tried
                self._improve(shard, codes, inverses[number], settings)
                del codes

        calibration, held_out = Calibration(), np.full(self._targets.shape, np.nan)
        if tried:
            calibration, held_out[tried.tested] = tried.calibration, tried.logits
        names = (f"weight of {block.name}" for block in self._blocks)
        classifier = LinearClassifier(
            np.float32(calibration.sharpness) * self._weights,
            calibration.logits(self._bias - self._weights @ self._centre, self._log_shares),
            {"ridge": settings.ridge, **dict(zip(names, settings.weights, strict=True))},
        )
        return classifier, held_out

    def _tune(self, problem: _Problem, shard: Integers) -> tuple[_Settings, _Trial | None]:
        total = sum(block.weight for block in self._blocks)
        default = _Settings(0.1, tuple(block.weight / total for block in self._blocks))
        if not (best := self._trial(problem, shard, default)):
            return default, None
        for which in range(len(self._blocks) + 1):
            for settings in best.settings.varied(which):
                trial = self._trial(problem, shard, settings)
                if trial and clearly_less(trial.group_losses, best.group_losses):
                    best = trial
                    break
        return best.settings, best

    def _trial(
        self,
        problem: _Problem,
        shard: Integers,
        settings: _Settings,
        inverse: Floats | None = None,
        known: Floats | float = 0,
    ) -> _Trial | None:
        """Cross-validate within a shard. Return None unless two classes are each in two groups."""
        examples, targets = problem.examples, self._targets[shard]
        n_folds = fitting_fold_count(examples.labels, examples.groups, most=10)
        folds = grouped_folds(examples.labels, examples.groups, n_folds)
        present = np.zeros((targets.shape[1], n_folds), bool)
        present[examples.labels, folds] = True
        testable = np.flatnonzero(present.sum(axis=1)[examples.labels] > 1)
        tested = examples[testable]
        if len(np.unique(tested.labels)) < 2:
            return None
        inverse = self._inverse(problem, shard, settings) if inverse is None else inverse
        outputs = (targets - held_out_errors(inverse, targets - known, folds))[testable]
        _, groups = np.unique(tested.groups, return_inverse=True)
        weights = tested.balanced_weights * (groups.max() + 1) / len(groups)
        calibration, losses = calibrate(outputs, tested.labels, weights, self._log_shares)
        logits = calibration.logits(outputs, self._log_shares)
        return _Trial(settings, calibration, np.bincount(groups, losses), shard[testable], logits)

    def _inverse(self, problem: _Problem, shard: Integers, settings: _Settings) -> Floats:
        penalties = settings.ridge / self._example_weights[shard]
        return problem.inverse(settings.weights / self._variances, penalties)

    def _outputs(self, codes: Floats) -> Floats:
        return codes @ self._weights.T + self._bias

    def _improve(
        self, shard: Integers, codes: Floats, inverse: Floats, settings: _Settings
    ) -> None:
        """Solve exactly for one shard's dual variables, with all others held."""
        penalties = settings.ridge / self._example_weights[shard, None]
        outputs = self._outputs(codes) if self._duals.any() else 0
        change = inverse @ (self._targets[shard] - outputs - penalties * self._duals[shard])
        self._duals[shard] += change
        lengths = [block.length for block in self._blocks]
        scales = np.repeat(settings.weights / self._variances, lengths).astype(np.float32)
        update = change.T.astype(np.float32) @ codes
        self._weights += np.multiply(update, scales, out=update)
        self._bias += change.sum(axis=0)


def _shards(examples: Examples, size: int) -> list[Integers]:
    """Deal the examples into shards of about `size`, with every class in every shard.

    A group stays together unless it is too large.
    """
    count = math.ceil(len(examples.labels) / size)
    too_large = np.bincount(examples.groups)[examples.groups] > size / 5
    units = np.where(too_large, examples.groups.max() + 1 + examples.items, examples.groups)
    shard_of = grouped_folds(examples.labels, units, count)
    return [np.flatnonzero(shard_of == shard) for shard in range(shard_of.max() + 1)]


def fit_ridge(
    encode: Callable[[Integers], Floats], examples: Examples, blocks: list[Block]
) -> LinearClassifier:
    """Tune, fit and calibrate a ridge classifier.

    `encode` makes a fresh float32 array of the codes of the examples at the given indices. Labels
    run from 0, and each occurs. The probabilities take all classes as equally likely beforehand:
    how many clips of each someone collected says little about their cameras.
    """
    return fit_and_test_ridge(encode, examples, blocks)[0]


def fit_and_test_ridge(
    encode: Callable[[Integers], Floats], examples: Examples, blocks: list[Block]
) -> tuple[LinearClassifier, Floats]:
    """Do as `fit_ridge`, and give each example's logits when it was held out, or else NaN."""
    return _Fit(encode, examples, blocks).run()
