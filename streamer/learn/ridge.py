"""Ridge regression onto class indicators: tuned, calibrated, and fitted in bounded memory.

Codes are far longer than examples are many, so the problem is solved in its dual. There the
outputs for any held-out fold follow from one matrix inverse, which makes tuning cheap.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.learn.calibration import Calibration, calibrate
from streamer.learn.codes import Block, Codes
from streamer.learn.duals import Grams, Inverse
from streamer.learn.folds import fitting_fold_count, grouped_folds
from streamer.learn.linear import LinearClassifier

SHARD = 2500
"""About this many examples are solved for at once."""

_TUNING_SHARD = 1500
"""Settings are chosen on at most about this many, since each try costs their number cubed."""
_SWEEPS = 4
_FEW_GROUPS = 10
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
    count = len(gains)
    return count >= _FEW_GROUPS and gains.mean() > errors * gains.std(ddof=1) / math.sqrt(count)


class _Problem:
    """Some examples, with their Gram matrices and their folds."""

    def __init__(self, examples: Examples, numbers: Integers, grams: Grams) -> None:
        self.numbers, self.grams, self.examples = numbers, grams, examples[numbers]

    @cached_property
    def folds(self) -> Integers:
        labels, groups = self.examples.labels, self.examples.groups
        return grouped_folds(labels, groups, fitting_fold_count(labels, groups, most=10))

    @cached_property
    def testable(self) -> Integers:
        """The examples whose class is still taught when their fold is held out."""
        labels = self.examples.labels
        present = np.zeros((labels.max() + 1, self.folds.max() + 1), bool)
        present[labels, self.folds] = True
        return np.flatnonzero(present.sum(axis=1)[labels] > 1)


class _Fit:
    def __init__(self, codes: Codes, examples: Examples) -> None:
        self._codes, self._examples, self._blocks = codes, examples, codes.blocks
        shares = np.bincount(examples.labels, examples.item_weights)
        self._log_shares = np.log(shares / shares.mean())
        self._targets = np.eye(len(shares))[examples.labels] - 1 / len(shares)
        self._example_weights = examples.balanced_weights
        self._weights = np.zeros((len(shares), len(codes.centre)), np.float32)
        self._bias = np.zeros(len(shares))
        self._duals = np.zeros_like(self._targets)

    def run(self) -> tuple[LinearClassifier, Floats]:
        is_known = self._codes.known is not None
        first, *others = _shards(self._examples, len(self._targets) if is_known else SHARD)
        problem = self._problem(first)
        self._variances = np.maximum(problem.grams.variances, LEAST_VARIANCE)
        some, *spared = _shards(problem.examples, _TUNING_SHARD)
        settings, tried = self._tune(_Problem(self._examples, first[some], problem.grams[some]))

        inverses = {0: self._inverse(problem, settings)}
        if spared and not others:
            tried = self._trial(problem, settings, inverses[0]) or tried
        if not others:
            self._improve(first, inverses[0], settings)
        # Block Gauss–Seidel on the dual: it converges to the fit on all examples at once.
        for sweep in range(_SWEEPS if others else 0):
            for number, shard in reversed(list(enumerate([first, *others]))):
                if number not in inverses:
                    root = self._inverse(self._problem(shard), settings).root
                    inverses[number] = Inverse(root.astype(np.float32))
                if sweep == number == 0:  # every other shard has been learned, and this one not
                    trial = self._trial(problem, settings, inverses[0], self._outputs(shard))
                    tried = trial or tried
                self._improve(shard, inverses[number], settings)

        calibration, held_out = Calibration(), np.full(self._targets.shape, np.nan)
        if tried:
            calibration, held_out[tried.tested] = tried.calibration, tried.logits
        names = (f"weight of {block.name}" for block in self._blocks)
        classifier = LinearClassifier(
            np.float32(calibration.sharpness) * self._weights,
            calibration.logits(self._bias - self._weights @ self._codes.centre, self._log_shares),
            {"ridge": settings.ridge, **dict(zip(names, settings.weights, strict=True))},
        )
        return classifier, held_out

    def _problem(self, shard: Integers) -> _Problem:
        return _Problem(self._examples, shard, self._codes[shard].grams())

    def _tune(self, problem: _Problem) -> tuple[_Settings, _Trial | None]:
        total = sum(block.weight for block in self._blocks)
        default = _Settings(0.1, tuple(block.weight / total for block in self._blocks))
        if not (best := self._trial(problem, default)):
            return default, None
        for which in range(len(self._blocks) + 1 if len(best.group_losses) >= _FEW_GROUPS else 0):
            for settings in best.settings.varied(which):
                trial = self._trial(problem, settings)
                if trial and clearly_less(trial.group_losses, best.group_losses):
                    best = trial
                    break
        return best.settings, best

    def _trial(
        self,
        problem: _Problem,
        settings: _Settings,
        inverse: Inverse | None = None,
        known: Floats | float = 0,
    ) -> _Trial | None:
        """Cross-validate within a shard. Return None unless two classes are each in two groups."""
        targets, testable = self._targets[problem.numbers], problem.testable
        tested = problem.examples[testable]
        if len(np.unique(tested.labels)) < 2:
            return None
        try:  # single precision is twice as fast, and serves for comparing settings
            inverse = inverse or self._inverse(problem, settings, np.float32)
        except np.linalg.LinAlgError:
            inverse = self._inverse(problem, settings)
        outputs = (targets - inverse.held_out_errors(targets - known, problem.folds))[testable]
        _, groups = np.unique(tested.groups, return_inverse=True)
        weights = tested.balanced_weights * (groups.max() + 1) / len(groups)
        calibration, losses = calibrate(outputs, tested.labels, weights, self._log_shares)
        logits = calibration.logits(outputs, self._log_shares)
        by_group = np.bincount(groups, losses)
        return _Trial(settings, calibration, by_group, problem.numbers[testable], logits)

    def _inverse(
        self, problem: _Problem, settings: _Settings, precision: type = np.float64
    ) -> Inverse:
        penalties = settings.ridge / self._example_weights[problem.numbers]
        return problem.grams.inverse(settings.weights / self._variances, penalties, precision)

    def _outputs(self, shard: Integers) -> Floats:
        return self._codes[shard].outputs(self._weights) + self._bias

    def _improve(self, shard: Integers, inverse: Inverse, settings: _Settings) -> None:
        """Solve exactly for one shard's dual variables, with all others held."""
        penalties = settings.ridge / self._example_weights[shard, None]
        outputs = self._outputs(shard) if self._duals.any() else 0
        change = inverse.times(self._targets[shard] - outputs - penalties * self._duals[shard])
        self._duals[shard] += change
        self._codes[shard].add_to(self._weights, change, settings.weights / self._variances)
        self._bias += change.sum(axis=0)


def _shards(examples: Examples, size: int) -> list[Integers]:
    """Deal the examples into shards of about `size`, with every class in every shard.

    A group stays together unless it is too large.
    """
    if (count := math.ceil(len(examples.labels) / size)) == 1:
        return [np.arange(len(examples.labels))]
    too_large = np.bincount(examples.groups)[examples.groups] > size / 5
    units = np.where(too_large, examples.groups.max() + 1 + examples.items, examples.groups)
    shard_of = grouped_folds(examples.labels, units, count)
    return [np.flatnonzero(shard_of == shard) for shard in range(shard_of.max() + 1)]


def fit_ridge(
    encode: Callable[[Integers], Floats], examples: Examples, blocks: list[Block]
) -> LinearClassifier:
    """Tune, fit and calibrate a ridge classifier.

    `encode` gives a float32 array of the codes of the examples at the given indices. Labels
    run from 0, and each occurs. The probabilities take all classes as equally likely beforehand:
    how many clips of each someone collected says little about their cameras.
    """
    first = _shards(examples, SHARD)[0]
    codes = Codes.encoded_by(encode, blocks, len(examples.labels), first)
    return fit_and_test_ridge(codes, examples)[0]


def fit_and_test_ridge(codes: Codes, examples: Examples) -> tuple[LinearClassifier, Floats]:
    """Do as `fit_ridge`, and give each example's logits when it was held out, or else NaN."""
    return _Fit(codes, examples).run()
