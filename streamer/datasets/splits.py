"""Which items are held out from which."""

import logging
from typing import NamedTuple

import numpy as np

from streamer.datasets.items import Item
from streamer.labels import UNKNOWN
from streamer.learn.folds import fitting_fold_count, grouped_folds

log = logging.getLogger(__name__)

_FOLDS = 5


class Split(NamedTuple):
    train: list[int]
    test: list[int]


def spread_over_folds(items: list[Item], count: int | None = None) -> list[int]:
    """Number each item's fold, keeping groups whole. By default there are as many as suit them."""
    labels = np.unique([item.label for item in items], return_inverse=True)[1]
    groups = np.unique([item.group for item in items], return_inverse=True)[1]
    count = count or fitting_fold_count(labels, groups, most=_FOLDS)
    return [int(fold) for fold in grouped_folds(labels, groups, count)]


def held_out_splits(items: list[Item], least_classes: int = 2, quiet: bool = False) -> list[Split]:
    """Hold items out by `split`, or else by `fold`, or else in whole groups.

    Among items that have folds, one that has none is always learned from. An item is not tested if
    holding it out leaves its class untaught. Unless `quiet`, that is logged.
    """
    if any(item.is_test for item in items):
        tests = [[bool(item.is_test) for item in items]]
    else:
        folds = [item.fold for item in items]
        if len(set(folds) - {None}) < 2:
            folds = [str(fold) for fold in spread_over_folds(items)]
        tests = [[fold == held for fold in folds] for held in sorted({f for f in folds if f})]

    splits, untested = [], set()
    for is_test in tests:
        train = [number for number, held in enumerate(is_test) if not held]
        taught = {items[number].label for number in train} - {UNKNOWN}
        testable = taught | {UNKNOWN} if len(taught) >= least_classes else set()
        held = [number for number, held in enumerate(is_test) if held]
        untested |= {items[number].label for number in held} - testable
        if test := [number for number in held if items[number].label in testable]:
            splits.append(Split(train, test))
    if untested and not quiet:
        log.warning(
            "Some clips of %s cannot be tested: held out, they leave too little to learn from. "
            "Each class needs clips from at least two files or groups.",
            ", ".join(sorted(untested)),
        )
    return splits
