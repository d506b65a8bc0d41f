"""Fitting and calibrating the kernel machines."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.geometry.symmetric import unsvec
from streamer.learn import stein
from streamer.learn.calibration import Calibration, calibrate
from streamer.learn.codes import Block, block_products
from streamer.learn.folds import fitting_fold_count, grouped_folds
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import (
    Kernel,
    KernelMachine,
    NearestSpec,
    SvmSpec,
    rbf_of_products,
    votes,
)
from streamer.learn.ridge import Examples

MOST_EXEMPLARS = 10_000
_MOST_EXEMPLAR_BYTES = 1 << 29
_MOST_FOR_ALPHA, MOST_FOR_CALIBRATION = 600, 1500

Products: TypeAlias = Callable[[Integers], Iterable[Floats]]
"""A function that gives `block_products` of the examples at some indices.

A caller that already knows the products passes one, so that they are not computed again.
"""


def balanced_sample(labels: Integers, most: int) -> Integers:
    """Choose up to `most` indices, taking from the classes in turn so that rare ones lose none."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turns = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turns, kind="stable")[:most]])


def fit_machine(
    spec: SvmSpec | NearestSpec,
    encode: Callable[[Integers], Floats],
    examples: Examples,
    blocks: list[Block],
    products: Products | None = None,
) -> KernelMachine:
    most = min(MOST_EXEMPLARS, _MOST_EXEMPLAR_BYTES // (4 * sum(block.length for block in blocks)))
    chosen = balanced_sample(examples.labels, most)
    codes, examples = encode(chosen), examples[chosen]
    labels, n_classes = examples.labels, examples.labels.max() + 1
    if spec.kernel == "stein":
        scales = _stein_scales(spec, codes, labels)
        matrices = Kernel(spec, codes, scales).own_matrices
        gram = stein.kernel_between(matrices, matrices, spec.theta)
    else:
        known = products(chosen) if products else block_products(codes, blocks)
        scales, gram = _scales_and_gram(spec, known, blocks)
    some = balanced_sample(labels, MOST_FOR_CALIBRATION)
    sharpness = calibration(spec, gram[np.ix_(some, some)], examples[some]).sharpness
    if isinstance(spec, NearestSpec):
        linear = LinearClassifier(np.eye(n_classes), np.zeros(n_classes), {})
    else:
        linear = one_against_rest(gram, labels, n_classes, spec.c)
        del gram
        support = linear.weights.any(axis=0)
        codes, labels = codes[support], labels[support]
        linear = LinearClassifier(linear.weights[:, support], linear.bias, {})
    return KernelMachine(Kernel(spec, codes, scales), labels, linear.scaled(sharpness))


def calibration(spec: SvmSpec | NearestSpec, gram: Floats, examples: Examples) -> Calibration:
    """Calibrate a machine on its held-out outputs, from up to three folds of whole groups."""
    labels, n_classes = examples.labels, examples.labels.max() + 1
    folds = grouped_folds(labels, examples.groups, fitting_fold_count(labels, examples.groups, 3))
    if not folds.any():
        return Calibration()
    outputs = np.empty((len(labels), n_classes))
    for fold in range(folds.max() + 1):
        test, train = folds == fold, folds != fold
        likeness = gram[np.ix_(test, train)]
        if isinstance(spec, NearestSpec):
            outputs[test] = votes(likeness, labels[train], n_classes, spec.neighbours)
        else:
            linear = one_against_rest(gram[np.ix_(train, train)], labels[train], n_classes, spec.c)
            outputs[test] = likeness @ linear.weights.T + linear.bias
    return calibrate(outputs, labels, examples.item_weights, np.zeros(n_classes))[0]


def one_against_rest(gram: Floats, labels: Integers, n_classes: int, c: float) -> LinearClassifier:
    """Fit one hinge-loss SVM for each class, as weights on the kernel's values, with margins at ±½."""
    from sklearn import config_context
    from sklearn.svm import SVC
    from sklearn.utils import assert_all_finite

    assert_all_finite(gram)
    weights, bias = np.zeros((n_classes, len(labels))), np.zeros(n_classes)
    for label in range(n_classes):
        if len(np.unique(members := labels == label)) == 1:
            bias[label] = 1 if members[0] else -1
            continue
        with config_context(assume_finite=True):  # checked once, not for each class
            machine = SVC(C=c, kernel="precomputed", gamma=1, shrinking=False).fit(gram, members)
        weights[label, machine.support_], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return LinearClassifier(weights / 2, bias / 2, {})


def _stein_scales(spec: SvmSpec | NearestSpec, codes: Floats, labels: Integers) -> Floats:
    some = balanced_sample(labels, _MOST_FOR_ALPHA)
    d = math.isqrt(2 * codes.shape[1])
    stein.check_theta(spec.theta, d)
    if spec.adjustment == "none":
        return np.ones(d)
    return stein.learn_alpha(
        unsvec(codes[some], d), labels[some], spec.adjustment, spec.criterion, spec.theta
    )


def _scales_and_gram(
    spec: SvmSpec | NearestSpec, products: Iterable[Floats], blocks: list[Block]
) -> tuple[Floats, Floats]:
    """Return a scale for each entry of a code, and the kernel among the scaled training codes.

    The scales make the mean squared distance between training pairs 1. Each block contributes to
    that in proportion to its weight.
    """
    total, squares, gram = sum(block.weight for block in blocks), [], np.zeros(())
    for block, each in zip(blocks, products, strict=True):
        length = each.diagonal().mean(dtype=np.float64)
        # Less spread than this is rounding, which must not be magnified.
        spread = max(2 * (length - each.mean(dtype=np.float64)), 1e-4 * length, 1e-12)
        squares.append(block.weight / total / spread)
        gram = gram + squares[-1] * each
    if spec.kernel == "rbf":
        lengths = gram.diagonal().copy()
        gram = rbf_of_products(gram, lengths, lengths)
    return np.sqrt(squares, dtype=np.float32).repeat([block.length for block in blocks]), gram
