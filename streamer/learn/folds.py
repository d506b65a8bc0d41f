"""Splitting examples for cross-validation, never parting those of one group."""

import numpy as np

from streamer.arrays import Integers


def grouped_folds(labels: Integers, groups: Integers, n_folds: int, seed: int = 0) -> Integers:
    """Give each example a fold, such that each class is spread as evenly as its groups allow."""
    _, groups = np.unique(groups, return_inverse=True)
    shares = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(shares, (groups, labels), 1 / np.bincount(labels)[labels])
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    loads = np.zeros((n_folds, shares.shape[1]))
    fold_of_group = np.empty(len(shares), np.intp)
    for group in shuffled[np.argsort(-shares[shuffled].max(axis=1).round(9), kind="stable")]:
        fold = np.lexsort([loads.sum(axis=1), loads @ shares[group]])[0]
        fold_of_group[group] = fold
        loads[fold] += shares[group]
    return np.unique(fold_of_group, return_inverse=True)[1][groups]


def groups_per_class(labels: Integers, groups: Integers) -> Integers:
    """Count the groups in which each class appears, for the classes that are present."""
    counts = np.bincount(np.unique(np.stack([labels, groups]), axis=1)[0])
    return counts[counts > 0]


def fitting_fold_count(labels: Integers, groups: Integers, most: int) -> int:
    """Return as many folds as a typical class can be present in, from 2 up to `most`."""
    return int(np.clip(np.median(groups_per_class(labels, groups)), 2, most))
