"""Numbering the classes and groups of some items, as classifiers want them."""

from collections.abc import Iterable

import numpy as np

from streamer.datasets.items import Item
from streamer.labels import UNKNOWN
from streamer.learn.ridge import Examples


def class_numbers(labels: Iterable[str]) -> dict[str, int]:
    """Number a classifier's outputs: the classes in order, and then `unknown`."""
    return {
        label: number for number, label in enumerate([*sorted(set(labels) - {UNKNOWN}), UNKNOWN])
    }


def examples_of(items: list[Item], window_counts: list[int]) -> tuple[list[str], Examples]:
    """Give the classes, and an example for each window."""
    numbers = class_numbers(item.label for item in items)
    owners = np.repeat(np.arange(len(items)), window_counts)
    labels = np.array([numbers[item.label] for item in items])
    groups = np.unique([item.group for item in items], return_inverse=True)[1]
    return list(numbers)[:-1], Examples(labels[owners], owners, groups[owners])
